package replication

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication/internal/stream"
)

const rows = stream.Rows

// An empty page waits this many ticks for a new entity, so that a gun firing
// single bullets doesn't open and close one for each.
const emptyPageTicks = 120

// pageKey says which entities can share a page.
type pageKey struct {
	shape *shape
	// writer is the guest that writes the entities, and so is not sent them.
	writer ecs.UserID
	// restricted pages are sent to nobody: each peer that may see one of their
	// entities is sent a copy of it.
	restricted bool
	// reader is set on a page of such copies.
	reader *link
	weight int
	// foreseen is set on a guest's page of the entities that it predicts.
	foreseen bool
}

// page holds the values of up to 64 entities.
type page struct {
	pageKey
	values   *stream.Page
	used     uint64
	capacity int
	// fresh holds, for each column, the rows that the world doesn't have yet.
	fresh []uint64
	// touched holds, for each column, the rows that the copies don't have yet.
	touched   []uint64
	isTouched bool
	// seeding is set in the tick in which the page is sent whole.
	seeding bool
	// unsent is set until the end of the first Send that has the page.
	unsent  bool
	emptied stream.Tick
	// watched is set while it is in the list of empty pages.
	watched bool
	// past is set if the shape has marks, and the page is not one of copies.
	past *past
	// edited is the tick in which, or after which, its values last changed.
	edited stream.Tick
	// entities come last, so that what a tick reads shares cache lines.
	entities [rows]*entity
}

type pageSet struct {
	source *stream.Source
	all    []*page
	tick   stream.Tick
	// open holds the pages that have a free row.
	open                  map[pageKey][]*page
	unsent, empty, copied []*page
	// latest saves a look-up in open for each of many entities that come together.
	latest *page
}

func newPageSet() pageSet {
	return pageSet{source: stream.NewSource(), open: map[pageKey][]*page{}}
}

// each yields the numbers of a mask's set bits.
func each(mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; mask != 0 && yield(bits.TrailingZeros64(mask)); mask &= mask - 1 {
		}
	}
}

// take gives an entity a row in a page with the given key.
func (ps *pageSet) take(key pageKey, ent *entity) (*page, uint8) {
	p := ps.latest
	if p == nil || p.pageKey != key || p.full() || p.values == nil {
		p = ps.openPage(key)
		ps.latest = p
	}
	row := bits.TrailingZeros64(^p.used)
	p.used |= 1 << row
	p.entities[row] = ent
	p.restamp(uint8(row)) // a peer may still take the row for its last entity's
	if p.full() {
		open := ps.open[key]
		i := len(open) - 1
		for open[i] != p { // it is the last, unless rows have been freed since it was opened
			i--
		}
		ps.open[key] = slices.Delete(open, i, i+1)
	}
	return p, uint8(row)
}

// openPage returns a page with a free row.
func (ps *pageSet) openPage(key pageKey) *page {
	open := ps.open[key]
	if len(open) == 0 {
		widths := key.shape.widths
		p := &page{
			pageKey: key, values: ps.source.NewPage(widths, key.weight), capacity: stream.Capacity(widths),
			fresh: make([]uint64, len(widths)), touched: make([]uint64, len(widths)), unsent: true,
		}
		ps.all, ps.unsent, open = append(ps.all, p), append(ps.unsent, p), append(open, p)
		ps.open[key] = open
	}
	return open[len(open)-1]
}

func (p *page) full() bool { return bits.OnesCount64(p.used) == p.capacity }

// release frees a row. Its values stay, which costs no bytes.
func (e *Engine) release(p *page, row uint8) {
	ps := &e.pages
	if p.full() {
		ps.open[p.pageKey] = append(ps.open[p.pageKey], p)
	}
	p.entities[row] = nil
	for c := range p.fresh {
		p.fresh[c] &^= 1 << row
	}
	if p.used &^= 1 << row; p.used == 0 {
		if p.emptied = e.tick; !p.watched {
			ps.empty, p.watched = append(ps.empty, p), true
		}
	}
}

// restamp makes peers ignore a row until a record has told them the new stamp.
func (p *page) restamp(row uint8) { p.values.Edit(stampColumn)[row]++ }

// wipe clears a row that peers must no longer be sent.
func (p *page) wipe(row uint8) {
	p.restamp(row)
	for i := range p.shape.parts {
		part := &p.shape.parts[i]
		column := p.values.Edit(part.pageColumn())
		for lane := range part.lanes {
			column[lane*rows+int(row)] = 0
		}
	}
}

// touch notes rows that changed, if they have copies to keep up.
func (ps *pageSet) touch(p *page, column int, changed uint64) {
	if changed == 0 {
		return
	}
	p.values.Differs(column)
	if p.edited = ps.tick; !p.restricted {
		return
	}
	p.touched[column] |= changed
	if !p.isTouched {
		p.isTouched = true
		ps.copied = append(ps.copied, p)
	}
}

// copyRow copies one row of a column to a row of another.
func copyRow(dst []uint32, to uint8, src []uint32, from uint8) {
	for lane := 0; lane < len(src); lane += rows {
		dst[lane+int(to)] = src[lane+int(from)]
	}
}

func sameRow(a []uint32, i uint8, b []uint32, j uint8) bool {
	for lane := 0; lane < len(a); lane += rows {
		if a[lane+int(i)] != b[lane+int(j)] {
			return false
		}
	}
	return true
}

// homeKey returns the key of the page in which an entity belongs.
func (e *Engine) homeKey(ent *entity) pageKey {
	key := pageKey{shape: ent.shape, weight: 1}
	switch {
	case e.hosting:
		key.writer = e.writer(ent)
		key.restricted = ent.shape.hasSecrets || ent.shape.locator != nil || e.audience.rules[ent.local] != nil
	case !ent.mine:
		key.writer, key.foreseen = elsewhere, e.foresees(ent)
		return key
	}
	if ent.shape.set.Has(priority) {
		if value := e.world.Get(ent.local, priority); value != nil {
			key.weight = 1 << (max(bits.Len8(value[0]), 1) - 1)
		}
	}
	return key
}

// elsewhere is the writer of the pages in which a guest keeps others' entities.
const elsewhere ecs.UserID = "\x00"

// rehome moves an entity to a page that suits it, if its own no longer does.
// The values of the components that it keeps move with it.
func (e *Engine) rehome(ent *entity) {
	key, old, oldRow := e.homeKey(ent), ent.home, ent.row
	if old != nil && old.pageKey == key {
		return
	}
	ent.home, ent.row = e.pages.take(key, ent)
	e.settleIn(ent, old, oldRow)
	if old == nil {
		return
	}
	for i := range key.shape.parts {
		part := &key.shape.parts[i]
		if was := old.shape.part(part.id); was != nil {
			copyRow(ent.home.values.Edit(part.pageColumn()), ent.row, old.values.Column(was.pageColumn()), oldRow)
		}
	}
	ent.home.edited = e.pages.tick
	if key.restricted && !old.restricted {
		old.wipe(oldRow)
	}
	e.release(old, oldRow)
	e.homeMoved(ent)
}

// closeEmptyPages tells peers to forget the pages that have stayed empty.
func (e *Engine) closeEmptyPages() {
	ps := &e.pages
	var closed map[pageKey]bool
	ps.empty = slices.DeleteFunc(ps.empty, func(p *page) bool {
		if p.used != 0 || e.tick-p.emptied < emptyPageTicks {
			p.watched = p.used == 0
			return !p.watched
		}
		for _, l := range e.links {
			l.dropPage(p)
		}
		if closed == nil {
			closed = map[pageKey]bool{}
		}
		p.values.Close()
		p.values, closed[p.pageKey] = nil, true
		return true
	})
	if closed == nil {
		return
	}
	isClosed := func(p *page) bool { return p.values == nil }
	ps.all = slices.DeleteFunc(ps.all, isClosed)
	for key := range closed {
		if ps.open[key] = slices.DeleteFunc(ps.open[key], isClosed); len(ps.open[key]) == 0 {
			delete(ps.open, key)
		}
	}
}

// everyEntity returns the entities that have a home, in an order that depends
// on nothing random.
func (e *Engine) everyEntity() []*entity {
	all := make([]*entity, 0, e.entities.count)
	for _, p := range e.pages.all {
		if p.reader == nil {
			for row := range each(p.used) {
				all = append(all, p.entities[row])
			}
		}
	}
	return all
}
