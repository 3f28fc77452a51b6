// Package kernel holds the loops that a tick spends its time in: finding
// changes, and converting 32-bit fields to lanes and back. Each is written in
// Go, and again for AVX2 by the generator in gen. The two agree to the bit.
// The build tag purego leaves the assembly out.
package kernel

//go:generate env GOWORK=off go run -C gen . -out ../avx2_amd64.s -stubs ../avx2_amd64.go -pkg kernel

import (
	"math"
	"math/bits"
	"unsafe"
)

// The unsafe code here reads and writes 4 bytes at a time, at offsets that
// Field.check has found to be inside the slices. Those bytes hold no pointers.

// Rows is the distance from a lane to the next.
const Rows = 64

// The indices of Field.Grid.
const (
	Step = iota
	PerStep
	Origin
	Min
	Max
)

// A Field is a 32-bit word of each value, and how it becomes a lane.
//
// In its methods bit i of rows selects the word at values[i*Stride], and
// lanes[i]. rows must not be 0. Unselected rows keep their contents, but may be
// read and written back.
type Field struct {
	Stride int  // bytes in a value
	Pair   bool // a value is two such words and no more; the second has the next lane
	// Flip is the bits to invert in a negative word, unless OnGrid.
	Flip uint32
	// OnGrid says that the word is a float32, and its lane counts steps from the
	// origin. Min and Max are float32 values.
	OnGrid bool
	Grid   [5]float64
}

// check panics unless the slices hold the rows, and returns the words in a row.
func (f *Field) check(lanes []uint32, values []byte, rows uint64) (words int) {
	last, extra := bits.Len64(rows)-1, 0
	if f.Pair {
		extra = 1
	}
	_, _ = lanes[last+extra*Rows], values[last*f.Stride+extra*4+3]
	return 1 + extra
}

func word(values []byte, offset int) *uint32 {
	return (*uint32)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(values)), offset))
}

func cell(lanes []uint32, i int) *uint32 {
	return (*uint32)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(lanes)), 4*i))
}

func flip(w, mask uint32) uint32 { return w ^ uint32(int32(w)>>31)&mask }

// Nearest rounds x, which is within ±2^31, to an integer, ties to even. Adding
// the constant pushes the fraction out of the mantissa.
func Nearest(x float64) int32 { return int32(math.Float64bits(x + 3<<51)) }

// nonZero is 1 or 0, with no branch to mispredict.
func nonZero(w uint32) uint64 { return (uint64(w) + math.MaxUint32) >> 32 }

// Quantise writes the rows' lanes and returns those that changed. It leaves to
// the caller the rows in skipped, which include every one with a float that is
// not strictly within range.
func (f *Field) Quantise(lanes []uint32, values []byte, rows uint64) (changed, skipped uint64) {
	f.check(lanes, values, rows)
	if worthVectors(rows) {
		return f.quantiseVectors(lanes, values, rows)
	}
	if !f.OnGrid {
		for ; rows != 0; rows &= rows - 1 {
			i := bits.TrailingZeros64(rows)
			x, lane := flip(*word(values, i*f.Stride), f.Flip), cell(lanes, i)
			diff := x ^ *lane
			if *lane = x; f.Pair {
				y, lane := flip(*word(values, i*8+4), f.Flip), cell(lanes, i+Rows)
				diff |= y ^ *lane
				*lane = y
			}
			changed |= nonZero(diff) << (i & 63)
		}
		return changed, 0
	}
	perStep, origin, lo, hi := f.Grid[PerStep], f.Grid[Origin], f.Grid[Min], f.Grid[Max]
	for ; rows != 0; rows &= rows - 1 {
		i := bits.TrailingZeros64(rows)
		x := float64(math.Float32frombits(*word(values, i*f.Stride)))
		if inside := x > lo && x < hi; !inside {
			skipped |= rows & -rows
			continue
		}
		var diff uint32
		if f.Pair {
			y := float64(math.Float32frombits(*word(values, i*8+4)))
			if inside := y > lo && y < hi; !inside {
				skipped |= rows & -rows
				continue
			}
			q, lane := uint32(Nearest(float64((y-origin)*perStep))), cell(lanes, i+Rows)
			diff, *lane = q^*lane, q
		}
		q, lane := uint32(Nearest(float64((x-origin)*perStep))), cell(lanes, i)
		changed |= nonZero(diff|(q^*lane)) << (i & 63)
		*lane = q
	}
	return changed, skipped
}

// at returns the bits of the float32 that lies the given steps from the origin.
func (f *Field) at(steps float64) uint32 {
	x := float64(steps*f.Grid[Step]) + f.Grid[Origin]
	if x > f.Grid[Max] {
		return math.Float32bits(float32(f.Grid[Max]))
	}
	if x < f.Grid[Min] {
		return math.Float32bits(float32(f.Grid[Min]))
	}
	return math.Float32bits(float32(x))
}

// Restore writes the rows' words.
func (f *Field) Restore(values []byte, lanes []uint32, rows uint64) {
	f.check(lanes, values, rows)
	switch {
	case worthVectors(rows) && (f.OnGrid || f.Pair || f.Stride == 4):
		f.restoreVectors(values, lanes, nil, rows, 0)
	case f.OnGrid:
		for ; rows != 0; rows &= rows - 1 {
			i := bits.TrailingZeros64(rows)
			if *word(values, i*f.Stride) = f.at(float64(int32(*cell(lanes, i)))); f.Pair {
				*word(values, i*8+4) = f.at(float64(int32(*cell(lanes, i+Rows))))
			}
		}
	default:
		for ; rows != 0; rows &= rows - 1 {
			i := bits.TrailingZeros64(rows)
			if *word(values, i*f.Stride) = flip(*cell(lanes, i), f.Flip); f.Pair {
				*word(values, i*8+4) = flip(*cell(lanes, i+Rows), f.Flip)
			}
		}
	}
}

// Blend writes the floats that are t of the way between two sets of lanes. The
// field must be OnGrid, and t finite.
func (f *Field) Blend(values []byte, from, to []uint32, rows uint64, t float64) {
	words := f.check(from, values, rows)
	f.check(to, values, rows)
	if worthVectors(rows) {
		f.restoreVectors(values, from, to, rows, t)
		return
	}
	for ; rows != 0; rows &= rows - 1 {
		i := bits.TrailingZeros64(rows)
		for w := range words {
			a, b := float64(int32(*cell(from, i+w*Rows))), float64(int32(*cell(to, i+w*Rows)))
			*word(values, i*f.Stride+4*w) = f.at(a + float64((b-a)*t))
		}
	}
}
