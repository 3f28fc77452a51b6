//go:build !amd64 || purego

package kernel

func changesVectors([]uint64, []byte, []byte, int) (found, ok bool) { return false, false }

// Quantise writes the rows' lanes and returns those that changed. It leaves to
// the caller the rows in skipped, which include every one with a float that is
// not strictly within range.
func (f *Field) Quantise(lanes []uint32, values []byte, rows uint64) (changed, skipped uint64) {
	f.check(lanes, values, rows)
	return f.quantise(lanes, values, rows)
}

// Restore writes the rows' fields.
func (f *Field) Restore(values []byte, lanes []uint32, rows uint64) {
	f.check(lanes, values, rows)
	f.restore(values, lanes, rows)
}

// Blend writes the floats that are t of the way between two sets of lanes. An
// Ordered field is taken for a float32. t must be finite, and not negative.
func (f *Field) Blend(values []byte, from, to []uint32, rows uint64, t float32) {
	f.check(from, values, rows)
	f.check(to, values, rows)
	f.blend(values, from, to, rows, t)
}
