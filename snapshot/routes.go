package snapshot

import (
	"math"

	"github.com/tandem/tandem/snapshot/internal/kernel"
)

// routes sends each lane of a plan the fastest way that gives the same result
// as its scalar's own methods.
type routes struct {
	words  []word // through the kernels
	others []slot // one value at a time
}

// A word is 32 bits of a value, or all 64 if Pair is set.
type word struct {
	kernel.Field
	offset int    // within the value
	cell   int    // where its lane starts in a column
	slots  []slot // the floats on a grid, for the rows that the kernel skips
}

func newRoutes(slots []slot, size int) routes {
	var r routes
	for i, s := range slots {
		w := word{Field: kernel.Field{Stride: size}, offset: s.offset, cell: s.lane * Rows}
		plain := s.kind == kindFloat || (s.kind == kindInt || s.kind == kindUint) && !s.format.ranged()
		if s.kind == kindFloat {
			w.Flip = math.MaxInt32
		}
		switch {
		case size%4 != 0:
			r.others = append(r.others, s)
		case s.kind == kindGrid && s.width == 4:
			w.OnGrid, w.slots = true, slots[i:i+1:i+1]
			w.Grid = [...]float64{kernel.Step: s.step, kernel.PerStep: s.perStep, kernel.Origin: s.origin, kernel.Min: s.min, kernel.Max: s.max}
			r.words = append(r.words, w)
		case plain && s.width == 4:
			r.words = append(r.words, w)
		case plain && s.memory == 8 && littleEndian:
			low := w
			low.Flip, w.offset, w.cell = 0, w.offset+4, w.cell+Rows
			r.words = append(r.words, low, w)
		default:
			r.others = append(r.others, s)
		}
	}
	if w := r.words; size == 8 && len(w) == 2 && w[0].Field == w[1].Field {
		w[0].Pair, w[0].slots = true, append(w[0].slots, w[1].slots...)
		r.words = w[:1]
	}
	return r
}
