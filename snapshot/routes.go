package snapshot

import "github.com/tandem/tandem/snapshot/internal/kernel"

// routes sends each lane of a plan the fastest way that gives the same result
// as its scalar's own methods.
type routes struct {
	fast   []route // through the kernels
	others []slot  // one value at a time
}

// A route is a lane that a kernel converts, or a pair of them.
type route struct {
	kernel.Field
	offset int    // within the value
	cell   int    // where its lane starts in a column
	blends bool   // it is a whole float
	slots  []slot // for the rows that the kernel skips
}

func newRoutes(slots []slot, size int) routes {
	var r routes
	for _, s := range slots {
		add := func(form kernel.Form, word int, blends bool) {
			r.fast = append(r.fast, route{
				Field:  kernel.NewField(form, s.Grid, size),
				offset: s.offset + 4*word, cell: (s.lane + word) * Rows, blends: blends, slots: []slot{s},
			})
		}
		form := kernel.Plain
		if s.kind == kindFloat {
			form = kernel.Ordered
		}
		switch plain := s.kind == kindFloat || s.isInteger() && !s.format.ranged(); {
		case s.kind == kindGrid && s.width == 4:
			add(kernel.Grid32, 0, true)
		case s.kind == kindGrid:
			add(kernel.Grid64, 0, true)
		case plain && s.width == 4:
			add(form, 0, s.kind == kindFloat)
		case plain && s.memory == 8 && littleEndian:
			add(kernel.Plain, 0, false)
			add(form, 1, false)
		default:
			r.others = append(r.others, s)
		}
	}
	if f := r.fast; len(f) == 2 && f[0].Pair(&f[1].Field) {
		f[0].slots = append(f[0].slots, f[1].slots...)
		r.fast = f[:1]
	}
	return r
}
