package replication

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication/internal/stream"
	"github.com/tandem/tandem/snapshot"
)

// loader turns a saved world into today's schema, without touching the world.
type loader struct {
	engine     *Engine
	components []loadedComponent // by savedPart.Component
	dropped    []string
	// ids holds a mask for each 64 IDs.
	ids    map[ID]uint64
	column []uint32
}

// loadedComponent has no migration if today's schema lacks the component.
type loadedComponent struct {
	id        ecs.Component
	migration *snapshot.Migration
}

type loadedPage struct {
	shape  *shape
	ids    []ID
	claims []savedClaims
	// These are indexed by part, and then by lane and row, or by row.
	columns [][]uint32
	blobs   [][][]byte
	targets [][]ID
}

// Load adds a saved world to the host's, and names the components and fields
// that today's schema has no place for. After an error the world is untouched.
func (e *Engine) Load(data []byte) (dropped []string, err error) {
	decoder := msgpack.NewDecoder(bytes.NewReader(data))
	version, err := decoder.DecodeInt()
	if err == nil && version > saveVersion {
		return nil, snapshot.ErrSaveVersion
	}
	var world savedWorld
	if err != nil || version != saveVersion || !wellFormed(data) || decoder.Decode(&world) != nil {
		return nil, snapshot.ErrSaveCorrupt
	}
	l := loader{engine: e, ids: map[ID]uint64{}}
	pages, err := l.convert(&world)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", snapshot.ErrSaveCorrupt, err)
	}
	if e.world.Locked() {
		return nil, ErrQueryOpen
	}
	e.placed.novel = l.novel()
	e.install(&world, pages)
	return l.dropped, nil
}

func (l *loader) convert(world *savedWorld) (pages []loadedPage, err error) {
	descriptions, err := snapshot.ParseDescriptions(world.Schema)
	if err != nil {
		return nil, err
	}
	for _, d := range descriptions {
		if err := l.match(d); err != nil {
			return nil, err
		}
	}
	for i := range world.Pages {
		page, err := l.convertPage(&world.Pages[i])
		if err != nil {
			return nil, err
		}
		if page.shape != nil {
			pages = append(pages, page)
		}
	}
	return pages, nil
}

// match finds today's component for a saved one.
func (l *loader) match(saved snapshot.Description) error {
	components := l.engine.components
	i := slices.IndexFunc(components[synced:], func(c component) bool {
		return c.Plan.Name() == saved.Name && c.Resource == describesResource(saved)
	})
	if i < 0 {
		l.components, l.dropped = append(l.components, loadedComponent{}), append(l.dropped, saved.Name)
		return nil
	}
	c := &components[int(synced)+i]
	migration, err := snapshot.NewMigration(saved, c.Plan)
	if err != nil {
		return err
	}
	l.components, l.dropped = append(l.components, loadedComponent{c.id, migration}), append(l.dropped, migration.Dropped()...)
	return nil
}

// novel returns the components that the game has added since the save.
func (l *loader) novel() (set ecs.Set) {
	for _, c := range l.engine.components[builtIns:] {
		if !slices.ContainsFunc(l.components, func(saved loadedComponent) bool { return saved.id == c.id }) {
			set.Add(c.id)
		}
	}
	return set
}

func parseIDs(data []byte) []ID {
	ids := make([]ID, len(data)/8)
	for i := range ids {
		ids[i] = ID(binary.LittleEndian.Uint64(data[8*i:]))
	}
	return ids
}

// convertPage returns a page with no shape for a resource that the game no longer has.
func (l *loader) convertPage(saved *savedPage) (loadedPage, error) {
	e := l.engine
	page := loadedPage{ids: parseIDs(saved.IDs), claims: saved.Claims}
	var set ecs.Set
	for _, part := range saved.Parts {
		if part.Component < 0 || part.Component >= len(l.components) {
			return page, snapshot.ErrMalformed
		}
		if c := l.components[part.Component]; c.migration != nil {
			set.Add(c.id)
		}
	}
	if !l.plausible(&page) || !e.possibleShape(set) {
		return page, snapshot.ErrMalformed
	}
	if len(page.ids) == 0 || slices.ContainsFunc(l.dropped, func(name string) bool { return placedID(resourceKey(name)) == page.ids[0] }) {
		return page, nil
	}
	page.shape = e.shapeOf(set)
	n := len(page.shape.parts)
	page.columns, page.blobs, page.targets = make([][]uint32, n), make([][][]byte, n), make([][]ID, n)
	if page.shape.resource && (len(page.ids) != 1 || page.ids[0] != e.resourceID(page.shape)) {
		return page, snapshot.ErrMalformed
	}
	for i := range saved.Parts {
		if err := l.convertPart(&page, &saved.Parts[i]); err != nil {
			return page, err
		}
	}
	return page, nil
}

// plausible checks a page's IDs and claims.
func (l *loader) plausible(page *loadedPage) bool {
	claimed := 0
	for _, run := range page.claims {
		if run.Rows < 0 || run.Rows > rows || len(run.Claim.Owner) > maxName {
			return false
		}
		claimed += run.Rows
	}
	for _, id := range page.ids {
		if id == 0 || l.ids[id/64]>>(id%64)&1 != 0 {
			return false
		}
		l.ids[id/64] |= 1 << (id % 64)
	}
	return claimed == len(page.ids) && claimed <= rows
}

func (l *loader) convertPart(page *loadedPage, saved *savedPart) error {
	c, n := l.components[saved.Component], len(page.ids)
	if c.migration == nil {
		return nil
	}
	part, lanes := page.shape.part(c.id), c.migration.Lanes()
	if len(saved.Lanes) != 4*lanes*n || c.migration.HasBlob() && len(saved.Blobs) != n {
		return snapshot.ErrMalformed
	}
	l.column = resized(l.column, lanes*rows)
	for i := range lanes * n {
		l.column[i/n*rows+i%n] = binary.LittleEndian.Uint32(saved.Lanes[4*i:])
	}
	column := make([]uint32, part.lanes*rows)
	var blobs [][]byte
	if c.migration.HasBlob() || part.Plan.HasBlob() {
		blobs = make([][]byte, rows)
		copy(blobs, saved.Blobs)
	}
	if err := c.migration.Apply(column, l.column, blobs, ^uint64(0)>>(rows-n)); err != nil {
		return err
	}
	page.columns[part.index], page.targets[part.index] = column, parseIDs(saved.Targets)
	if part.Plan.HasBlob() {
		page.blobs[part.index] = blobs
	}
	return nil
}

// install puts converted pages into the world, as a guest would the host's.
func (e *Engine) install(world *savedWorld, pages []loadedPage) {
	e.tick = stream.Tick(world.Tick)
	e.RemoveLeftovers()
	e.placed.loading = true
	e.scan()
	e.placed.loading = false
	for _, id := range parseIDs(world.Destroyed) {
		if e.placed.unclaimed[id] == nil {
			e.placed.buried[id] = true
		}
		e.destroyPlaced(id)
	}
	total := 0
	for i := range pages {
		total += len(pages[i].ids)
	}
	e.entities.byIndex = slices.Grow(e.entities.byIndex, total+1)
	for i := range pages {
		e.installPage(&pages[i])
	}
	for _, saved := range world.Rules {
		if ent := e.entities.byID(saved.ID); ent != nil {
			e.audience.rules[ent.local] = &saved.Rule
			e.journal.note(ent, newClaim)
		}
	}
	for _, saved := range world.Groups {
		e.audience.groups[saved.User] = saved.Groups
	}
	e.adoptUnclaimed()
	e.scan()
	e.restoreLoaded()
	e.apply()
	// A hidden entity that went before the first Send would leave its values in a
	// page that everyone is sent.
	for _, saved := range world.Rules {
		if ent := e.entities.byID(saved.ID); ent != nil {
			e.rehome(ent)
		}
	}
}

// restoreLoaded gives the world the values of this peer's own crowds.
func (e *Engine) restoreLoaded() {
	for _, t := range e.scanner.tables {
		for i := 0; t.mine && e.current(t) && i < len(t.shape.parts); i++ {
			if part := &t.shape.parts[i]; part.flows && part.lanes > 0 {
				e.restoreLanes(t, part)
			}
		}
	}
}

func (e *Engine) installPage(page *loadedPage) {
	s := &e.incoming
	s.reset(page.shape)
	copy(s.columns, page.columns)
	for _, run := range page.claims {
		s.claim = run.Claim
		if ids := page.ids[s.row:][:run.Rows]; e.plain(s) && e.strangers(ids) {
			crowd := e.enterCrowd(s, ids, (1<<run.Rows-1)<<s.row)
			for _, ent := range crowd[:len(ids)] {
				e.markLoaded(ent)
			}
			s.row += uint8(run.Rows)
			continue
		}
		for range run.Rows {
			s.id = page.ids[s.row]
			for i := range s.shape.parts {
				if s.targets[i] = 0; int(s.row) < len(page.targets[i]) {
					s.targets[i] = page.targets[i][s.row]
				}
				if page.blobs[i] != nil {
					s.blobs[i] = page.blobs[i][s.row]
				}
			}
			if e.entities.byID(s.id) == nil {
				ent := e.enter(s)
				e.refs.gain(ent)
				e.markLoaded(ent)
				e.watchAdded(ent, s.shape.set)
				e.emitSpawned(ent)
			}
			s.row++
		}
	}
}

// markLoaded takes an entity for published. No peer is here to be told, so only
// where it belongs may be news.
func (e *Engine) markLoaded(ent *entity) {
	if ent.markPublished(); ent.home.restricted || ent.shape.set.Has(priority) {
		e.journal.note(ent, newClaim)
	}
}
