//go:build !purego

package kernel

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// The assembly checks no bounds. It touches only what lies between the first
// and the last selected row, which the callers in Go have checked.

// vectors is a variable so that tests can compare the two ways.
var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// group is the rows in a vector, and the fewest that the assembly can take.
const group = 8

func worthVectors(rows uint64) bool {
	return rows&(rows-1) != 0 && bits.OnesCount64(rows) >= group && vectors
}

// window is the bytes that changesAVX2 compares at once.
const window = 64

// windows says, for each size of value, how many fit in a window, and has the
// bit of each one's last byte.
var windows = func() (w [window + 1]struct {
	count int
	tops  uint64
}) {
	for size := 1; size <= window; size++ {
		for end := size; end <= window; end += size {
			w[size].count++
			w[size].tops |= 1 << (end - 1)
		}
	}
	return w
}()

func changesVectors(masks []uint64, values, shadow []byte, size int) (found, ok bool) {
	if !vectors || size < 1 || size > window || len(values) < window || len(values)/size > len(masks)*Rows || len(values)%size != 0 {
		return false, false
	}
	w := &windows[size]
	return changesAVX2(&masks[0], &values[0], &shadow[0], len(values), Rows*size, w.count*size, w.count, w.tops) != 0, true
}

func (f *Field) quantiseVectors(lanes []uint32, values []byte, rows uint64) (changed, skipped uint64) {
	first := bits.TrailingZeros64(rows) & 63
	rows >>= first
	l, v, n := &lanes[first], &values[first*f.Stride], bits.Len64(rows)
	switch {
	case f.OnGrid && f.Pair:
		changed, skipped = quantiseGridPair(l, v, 8, n, rows, &f.Grid)
	case f.OnGrid && f.Stride == 4:
		changed, skipped = quantiseGridSingle(l, v, 4, n, rows, &f.Grid)
	case f.OnGrid:
		changed, skipped = quantiseGridStrided(l, v, f.Stride, n, rows, &f.Grid)
	case f.Pair:
		changed = quantiseBitsPair(l, v, 8, n, rows, f.Flip)
	case f.Stride == 4:
		changed = quantiseBitsSingle(l, v, 4, n, rows, f.Flip)
	default:
		changed = quantiseBitsStrided(l, v, f.Stride, n, rows, f.Flip)
	}
	return changed << first, skipped & rows << first
}

// restoreVectors blends if to is not nil.
func (f *Field) restoreVectors(values []byte, lanes, to []uint32, rows uint64, t float64) {
	if !f.Pair && f.Stride != 4 {
		f.scatter(values, lanes, to, rows, t)
		return
	}
	first := bits.TrailingZeros64(rows) & 63
	rows >>= first
	l, v, n := &lanes[first], &values[first*f.Stride], bits.Len64(rows)
	switch {
	case to != nil && f.Pair:
		blendGridPair(v, l, &to[first], n, rows, &f.Grid, t)
	case to != nil:
		blendGridSingle(v, l, &to[first], n, rows, &f.Grid, t)
	case f.OnGrid && f.Pair:
		restoreGridPair(v, l, n, rows, &f.Grid)
	case f.OnGrid:
		restoreGridSingle(v, l, n, rows, &f.Grid)
	case f.Pair:
		restoreBitsPair(v, l, n, rows, f.Flip)
	default:
		restoreBitsSingle(v, l, n, rows, f.Flip)
	}
}

// scatter converts floats side by side and then puts each in its value, since
// AVX2 has no instruction for that.
func (f *Field) scatter(values []byte, lanes, to []uint32, rows uint64, t float64) {
	var floats [Rows]uint32
	v, n := (*byte)(unsafe.Pointer(&floats)), bits.Len64(rows)
	if to != nil {
		blendGridSingle(v, &lanes[0], &to[0], n, rows, &f.Grid, t)
	} else {
		restoreGridSingle(v, &lanes[0], n, rows, &f.Grid)
	}
	stride := f.Stride
	if rows&(rows+1) == 0 {
		for i, w := range floats[:n] {
			*word(values, i*stride) = w
		}
		return
	}
	for ; rows != 0; rows &= rows - 1 {
		i := bits.TrailingZeros64(rows) & 63
		*word(values, i*stride) = floats[i]
	}
}
