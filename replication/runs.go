package replication

import (
	"math/bits"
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
