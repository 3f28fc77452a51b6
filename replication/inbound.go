package replication

import (
	"github.com/tandem/tandem/replication/internal/stream"
)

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
