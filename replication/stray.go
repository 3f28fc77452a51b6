package replication

import (
	"errors"
	"fmt"
	"math/bits"
)

// ErrWriteUndone warns, once for each type, of a write to what is not this peer's.
var ErrWriteUndone = errors.New("tandem: a write was undone")

// noteStrayLanes looks at a chunk in which the game has touched others' values. One
// row is enough to find a system that writes where it shouldn't, and keeps the
// cost low for one that rightly writes fields that are not replicated.
func (e *Engine) noteStrayLanes(t *table, part *part, chunk int, touched uint64) {
	if touched &^= t.chunks[chunk].forced; touched == 0 || part.strayed {
		return
	}
	row := chunk*rows + bits.TrailingZeros64(touched)
	ent := t.entities[row]
	if !t.fits(ent) {
		return
	}
	const now, before = 0, 1
	sent := ent.home.values.Column(part.pageColumn())
	part.Plan.Restore(part.value, sent, int(ent.row), 1, &e.refs)
	part.Plan.Quantise(part.column, now, t.Columns[part.id][row*part.size:], 1, &e.refs)
	part.Plan.Quantise(part.column, before, part.value, 1, &e.refs)
	// Restoring can change the lanes, as with a reference to what is not here.
	if !sameRow(part.column, now, part.column, before) && !sameRow(part.column, now, sent, ent.row) {
		e.warnOfStray(ent, part)
	}
}

// noteStrayBlob takes a blob that differs from the world's value.
func (e *Engine) noteStrayBlob(t *table, part *part, row int) {
	// A reference also differs when its target has come or gone.
	if !part.strayed && t.chunks[row/rows].forced>>(row%rows)&1 == 0 && (!e.refs.unpatched || !part.Plan.HasRefs()) {
		e.warnOfStray(t.entities[row], part)
	}
}

func (e *Engine) warnOfStray(ent *entity, part *part) {
	// A step function is the same on every peer, and on a guest it only guesses.
	if ent.home.foreseen || ent.lingers {
		return
	}
	part.strayed = true
	advice := "query with Mine, and send the host a message instead"
	switch {
	case part.Resource:
		e.warn(fmt.Errorf("%w: only the host writes the resource %s; check IsHost, and send the host a message instead", ErrWriteUndone, part.Plan.Name()))
		return
	case ent.claim.Away && !ent.claim.HostWrites:
		advice = "query with Mine, or make it RunByHost while its owner is away"
	case e.hosting:
		advice = "query with Mine, and send a message ToOwner instead, or use WithHostAuthority"
	case ent.claim.Owner != "" && !ent.claim.HostWrites:
		advice = "query with Mine, and send a message ToOwner instead"
	}
	e.warn(fmt.Errorf("%w: the game wrote to the %s of an entity that is not Mine; %s", ErrWriteUndone, part.Plan.Name(), advice))
}
