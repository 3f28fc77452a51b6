package replication

import (
	"math/bits"

	"github.com/tandem/tandem/replication/internal/stream"
)

// run is a stretch of rows that lie side by side both in a source of values and
// in a page, so that one call moves them all.
type run struct {
	page *page
	// from is the first row in the source, and to the first in the page.
	from, to uint8
	length   uint8
}

// mask has a bit for each of the run's rows, counted from its start.
func (r *run) mask() uint64 { return ^uint64(0) >> (-r.length % rows) }

// appendRun adds an entity, found in the given row of a source, to that
// source's runs.
func appendRun(runs []run, row int, ent *entity) []run {
	if n := len(runs); n > 0 {
		last := &runs[n-1]
		if last.page == ent.home && int(last.from+last.length) == row && last.to+last.length == ent.row {
			last.length++
			return runs
		}
	}
	return append(runs, run{ent.home, uint8(row), ent.row, 1})
}

const (
	// Spawns and despawns shuffle a table against its pages. From scatterRuns runs
	// in a chunk on, it is quicker to convert it whole, in a scratch column of up
	// to scatterLanes, and to move the rows one by one.
	scatterRuns  = 8
	scatterLanes = 8
)

// scattered reports whether the rows of mask should go through a scratch column.
func scattered(runs []run, part *part, mask uint64) bool {
	return len(runs) >= scatterRuns && part.lanes <= scatterLanes && bits.OnesCount64(mask) >= scatterRuns/2
}

// runIndex finds the runs that some rows lie in, without looking at the others.
type runIndex struct{ starts, covered uint64 }

func indexRuns(runs []run) (x runIndex) {
	for i := range runs {
		x.starts |= 1 << runs[i].from
		x.covered |= runs[i].mask() << runs[i].from
	}
	return x
}

// of returns the number of the run that a covered row lies in.
func (x runIndex) of(row int) int { return bits.OnesCount64(x.starts<<(^row&(rows-1))) - 1 }

// next returns the run of the first of some covered rows, and its share of them,
// counted from its start.
func (x runIndex) next(runs []run, mask uint64) (r *run, dirty uint64) {
	r = &runs[x.of(bits.TrailingZeros64(mask))]
	return r, mask >> (r.from % rows) & r.mask()
}

// chunk is 64 rows of a table.
type chunk struct {
	runs  []run
	index runIndex
	// forced holds the rows whose shadows mean nothing, as their entities are new there.
	forced uint64
	// touched gathers the rows to force, while findStrayWrites looks at the table.
	touched uint64
	// stale is set if the runs must be made again.
	stale bool
}

func (t *table) force(row int) {
	c := &t.chunks[row/rows]
	c.forced |= 1 << (row % rows)
	c.stale, t.unsettled = true, true
}

// runs returns the runs of a chunk.
func (t *table) runs(i int) []run {
	c := &t.chunks[i]
	if c.stale {
		t.findRuns(i)
	}
	return c.runs
}

func (t *table) findRuns(i int) {
	c := &t.chunks[i]
	c.stale, c.runs = false, c.runs[:0]
	for row, ent := range t.entities[i*rows : min((i+1)*rows, len(t.entities))] {
		if t.fits(ent) {
			c.runs = appendRun(c.runs, row, ent)
		}
	}
	c.index = indexRuns(c.runs)
}

// settle notes that every forced row has been captured or restored.
func (t *table) settle() {
	if t.unsettled {
		t.unsettled = false
		for i := range t.chunks {
			t.chunks[i].forced = 0
		}
	}
}

// homeMoved voids the runs that lead to an entity's old row.
func (e *Engine) homeMoved(ent *entity) {
	if t, row := ent.table, int(ent.tableRow); t != nil && row < len(t.entities) && t.entities[row] == ent {
		t.force(row)
	}
	if ent.source != nil {
		ent.source.stale = true
	}
}

// inbound says which entities the rows of a peer's page belong to.
type inbound struct {
	link  *link
	id    pageID
	shape *shape
	bound uint64
	// live holds the rows whose stamps were right when they were last pulled.
	live uint64
	// stale is set if runs and live must be made again.
	stale bool
	runs  []run
	index runIndex
	// mirror is the page, once its widths are known to be the shape's.
	mirror *stream.Mirror
	// next is the one that changed after it last time, which saves a map look-up.
	next     *inbound
	entities [rows]*entity
}

// bind makes a row of a peer's page the source of an entity's values.
func (in *inbound) bind(ent *entity, row uint8, stamp uint32) {
	ent.unbind()
	if old := in.entities[row]; old != nil {
		old.unbind()
	}
	ent.source, ent.sourceRow, ent.stamp = in, row, stamp
	in.entities[row] = ent
	in.bound |= 1 << row
	in.stale = true
	if n := len(in.link.rebound); n == 0 || in.link.rebound[n-1] != in {
		in.link.rebound = append(in.link.rebound, in)
	}
}

func (ent *entity) unbind() {
	if in := ent.source; in != nil {
		in.entities[ent.sourceRow] = nil
		in.bound &^= 1 << ent.sourceRow
		in.live &^= 1 << ent.sourceRow
		ent.source = nil
	}
}

func (in *inbound) unbindAll() {
	for row := range each(in.bound) {
		in.entities[row].unbind()
	}
}

// refresh makes the runs again, and returns the rows that have come to life.
func (in *inbound) refresh(stamps []uint32) (woken uint64) {
	was := in.live
	in.stale, in.live, in.runs = false, 0, in.runs[:0]
	for row := range each(in.bound) {
		if ent := in.entities[row]; ent.stamp == stamps[row] && ent.home.shape == in.shape {
			in.live |= 1 << row
			in.runs = appendRun(in.runs, row, ent)
		}
	}
	in.index = indexRuns(in.runs)
	return in.live &^ was
}
