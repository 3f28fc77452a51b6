package delta

import (
	"math/bits"

	"github.com/tandem/tandem/internal/bitio"
)

// The packed form of a column, in bits:
//
//	column = 0                          as the baseline
//	       | 1 0 set values             steps: what each row of the set has gained
//	       | 1 1 (0 | 1 set) low far values
//	                                    a line through two baselines. Its rows are those that
//	                                    moved between them, and the set's
//	set    = 0 (row:6 more:1)...  |  1 0 last:6  |  1 1 bitmap:64
//	low    = for each lane: 0 | 1 plane plane     two signed bits of each row's residual
//	far    = a bit for each row                   whose residual has more
//	values = for each lane: width:5, then that many zigzag bits a row; none without rows

const (
	// slopeBits is the number of fractional bits in a slope.
	slopeBits = 8
	// widthBits is the size of a width. The largest, 31, stands for 32.
	widthBits = 5
	// maxListed is the largest set that is shorter as a list than as a bitmap.
	maxListed = 9
)

// Slope returns the factor that extends the change between two baselines, span
// ticks apart, by another age ticks.
func Slope(age, span int) uint32 {
	if age == span { // the usual case, and dividing is slow
		return 1 << slopeBits
	}
	return uint32((age<<slopeBits + span/2) / span)
}

// MaxPacked returns a bound on the bytes that Pack or PackWhole writes for a
// column of that many lanes.
func MaxPacked(lanes int) int { return 20 + lanes*(Rows*4+24) }

func extend(base, older, slope uint32) uint32 {
	return base + uint32(int32((base-older)*slope+1<<(slopeBits-1))>>slopeBits)
}

// glides guesses whether a line beats steps: it does if most of the rows that
// moved before have moved again.
func glides(changed, moved uint64) bool { return 2*count(changed&moved) > count(moved) }

func packGo(w *bitio.Writer, now, base, older []uint32, slope uint32) {
	changed := diffGo(now, base)
	if changed == 0 {
		w.Write(0, 1)
		return
	}
	moved := diffGo(base, older)
	if !glides(changed, moved) {
		w.Write(0b01, 2)
		writeSet(w, changed)
		for i := 0; i < len(now); i += Rows {
			writeValues(w, changed, lane(now, i), lane(base, i), lane(base, i), 0, 0)
		}
		return
	}
	others := changed &^ moved
	w.Write(0b11|bit(others != 0)<<2, 3)
	if others != 0 {
		writeSet(w, others)
	}
	rows := moved | others
	n := count(rows)
	var far, farPlane uint64
	for i := 0; i < len(now); i += Rows {
		x, a, b := lane(now, i), lane(base, i), lane(older, i)
		var ones, twos uint64
		for m, k := rows, 0; m != 0; m, k = m&(m-1), (k+1)&(Rows-1) {
			r := first(m)
			residual := x[r] - extend(a[r], b[r], slope)
			ones |= uint64(residual&1) << k
			twos |= uint64(residual>>1&1) << k
			isFar := bit(residual+2 > 3)
			far |= isFar << r
			farPlane |= isFar << k
		}
		w.Write(bit(ones|twos != 0), 1)
		if ones|twos != 0 {
			w.WriteWide(ones, n)
			w.WriteWide(twos, n)
		}
	}
	w.WriteWide(farPlane, n)
	for i := 0; far != 0 && i < len(now); i += Rows {
		writeValues(w, far, lane(now, i), lane(base, i), lane(older, i), slope, 2)
	}
}

// writeValues writes the rows' residuals, without the low bits (0 or 2 of them)
// that have been written already.
func writeValues(w *bitio.Writer, rows uint64, now, base, older *[Rows]uint32, slope, low uint32) {
	var values [Rows]uint32
	var all uint32
	n := 0
	for ; rows != 0; rows &= rows - 1 {
		r := first(rows)
		z := zigzag(uint32(int32(now[r]-extend(base[r], older[r], slope)+low) >> (low & 31)))
		values[n&(Rows-1)] = z
		all |= z
		n++
	}
	width := writeWidth(w, all)
	for _, z := range values[:n] {
		w.Write(uint64(z), width)
	}
}

func unpackGo(r *bitio.Reader, now, base, older []uint32, slope uint32) {
	copy(now, base)
	if r.Read(1) == 0 {
		readValues(r, readSet(r), now, 0)
		return
	}
	rows := diffGo(base, older)
	if r.Read(1) != 0 {
		rows |= readSet(r)
	}
	n := count(rows)
	for i := 0; i < len(now); i += Rows {
		x, a, b := lane(now, i), lane(base, i), lane(older, i)
		var ones, twos uint64
		if r.Read(1) != 0 {
			ones, twos = r.ReadWide(n), r.ReadWide(n)
		}
		for m := rows; m != 0; m, ones, twos = m&(m-1), ones>>1, twos>>1 {
			row := first(m)
			x[row] = extend(a[row], b[row], slope) + uint32(ones&1) - uint32(twos&1)*2
		}
	}
	var far uint64
	for m, plane := rows, r.ReadWide(n); plane != 0; m, plane = m&(m-1), plane>>1 {
		far |= m & -m & -(plane & 1)
	}
	readValues(r, far, now, 2)
}

func readValues(r *bitio.Reader, rows uint64, now []uint32, low uint) {
	for i := 0; rows != 0 && i < len(now); i += Rows {
		x, width := lane(now, i), readWidth(r)
		for m := rows; m != 0; m &= m - 1 {
			x[first(m)] += unzigzag(uint32(r.Read(width))) << (low & 31)
		}
	}
}

// writeWidth writes and returns the number of bits that hold largest.
func writeWidth(w *bitio.Writer, largest uint32) uint {
	code := min(uint(bits.Len32(largest)), 31)
	w.Write(uint64(code), widthBits)
	return widen(code)
}

func readWidth(r *bitio.Reader) uint { return widen(uint(r.Read(widthBits))) }

// widen returns the least width that can be written, and is not under this one.
func widen(width uint) uint { return min(width+(width+1)>>widthBits, 32) }

// writeSet writes a set of rows that is not empty.
func writeSet(w *bitio.Writer, rows uint64) {
	switch {
	case rows&(rows+1) == 0:
		w.Write(0b01|uint64(count(rows)-1)<<2, 2+rowBits)
	case count(rows) > maxListed:
		w.Write(0b11, 2)
		w.WriteWide(rows, Rows)
	default:
		w.Write(0, 1)
		for rows != 0 {
			r := first(rows)
			rows &= rows - 1
			w.Write(uint64(r)|bit(rows != 0)<<rowBits, rowBits+1)
		}
	}
}

func readSet(r *bitio.Reader) (rows uint64) {
	if r.Read(1) == 0 {
		for {
			v := r.Read(rowBits + 1)
			rows |= 1 << (v & (Rows - 1))
			if v < Rows {
				return rows
			}
		}
	}
	if r.Read(1) == 0 {
		return 2<<r.Read(rowBits) - 1
	}
	return r.ReadWide(Rows)
}
