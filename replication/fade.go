package replication

import "math/bits"

// fadeTicks is how long an entity that has been put right takes to be drawn right.
const fadeTicks = 12

// fade holds the errors that are still drawn, in a page of entities that are
// drawn as they are now. Its frames have the page's interpolated parts.
type fade struct {
	rows  uint64
	start [rows]float64
	// A row's error is wrong less right.
	wrong, right   []uint32
	present, ghost []uint32 // scratch
}

func (p *page) fading() *fade {
	if p.past.fade == nil {
		frame := func() []uint32 { return make([]uint32, p.shape.drawnLanes) }
		p.past.fade = &fade{wrong: frame(), right: frame(), present: frame(), ghost: frame()}
	}
	return p.past.fade
}

// begin starts to fade a row whose wrong and right have been set. shown is the
// time of the last frame, in which it was drawn wrong.
func (f *fade) begin(row uint8, shown float64) { f.rows, f.start[row] = f.rows|1<<row, shown }

// lasts reports whether some of a row's error is left. f may be nil.
func (f *fade) lasts(row uint8, at float64) bool {
	return f != nil && f.rows>>row&1 != 0 && at >= f.start[row] && at < f.start[row]+fadeTicks
}

// apply writes rows of present, with what is left of their errors, to the part's
// scratch values. The rows must have begun to fade at the same time.
func (f *fade) apply(part timedPart, present []uint32, mask uint64, at float64) {
	// Blending is all that can be done with any kind of field. Two blends make
	// present + wrong - right, as the fourth corner of a parallelogram.
	ghost := part.in(f.ghost)
	part.blendLanes(ghost, part.in(f.wrong), present, mask, 0.5)
	part.blendLanes(ghost, part.in(f.right), ghost, mask, 2)
	// Below 1, fields that can't be blended are the present's.
	left := min(1-(at-f.start[bits.TrailingZeros64(mask)])/fadeTicks, 0.999)
	part.blend(part.scratch, present, ghost, mask, float32(left))
}

// fold sets wrong to where some rows, which are fading already, were drawn at a time.
func (f *fade) fold(part timedPart, present []uint32, mask uint64, at float64) {
	for mask != 0 {
		start, group := f.start[bits.TrailingZeros64(mask)], uint64(0)
		for row := range each(mask) {
			if f.start[row] == start {
				group |= 1 << row
			}
		}
		f.apply(part, present, group, at)
		part.Plan.Quantise(part.in(f.wrong), 0, part.scratch, group, nil)
		mask &^= group
	}
}

// fadeIn eases an entity that this peer has taken over from the past, where it
// was drawn, to the present.
func (e *Engine) fadeIn(ent *entity, old *page, oldRow uint8) {
	p := ent.home
	if p.shape != old.shape || !old.lagsBehind() || p.lagsBehind() {
		return
	}
	for i, part := range p.shape.drawn {
		pic := e.picture(old, i)
		if pic.rows>>oldRow&1 == 0 {
			return
		}
		f := p.fading()
		part.Plan.Quantise(part.in(f.wrong), int(ent.row), pic.values[int(oldRow)*part.size:], 1, nil)
		copyRow(part.in(f.right), ent.row, old.values.Column(part.pageColumn()), oldRow)
		f.begin(ent.row, e.time.view)
	}
}
