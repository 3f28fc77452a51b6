package delta

import (
	"math"

	"github.com/tandem/tandem/internal/bitio"
)

// A column with no baseline, in bits:
//
//	column = 0                  all zero
//	       | 1 set lane...      the rows that are not all zero
//	lane   = width:5 least, width:5, then each row's excess over the least
//
// The least value is taken as signed, and written in zigzag form.

// PackWhole writes a column by itself. w must have room for MaxPacked bytes.
// UnpackSame tells whether it was all zero; if not, UnpackWhole reads it.
func PackWhole(w *bitio.Writer, column []uint32) {
	rows := Diff(column, Zero(len(column)/Rows))
	w.Write(bit(rows != 0), 1)
	if rows == 0 {
		return
	}
	writeSet(w, rows)
	for i := 0; i < len(column); i += Rows {
		x := lane(column, i)
		least, most := int32(math.MaxInt32), int32(math.MinInt32)
		for m := rows; m != 0; m &= m - 1 {
			v := int32(x[first(m)])
			least, most = min(least, v), max(most, v)
		}
		z := zigzag(uint32(least))
		w.Write(uint64(z), writeWidth(w, z))
		width := writeWidth(w, uint32(most-least))
		for m := rows; width != 0 && m != 0; m &= m - 1 {
			w.Write(uint64(x[first(m)]-uint32(least)), width)
		}
	}
}

// UnpackWhole fills column with what PackWhole wrote.
func UnpackWhole(r *bitio.Reader, column []uint32) {
	clear(column)
	rows := readSet(r)
	for i := 0; i < len(column); i += Rows {
		x := lane(column, i)
		least := unzigzag(uint32(r.Read(readWidth(r))))
		width := readWidth(r)
		for m := rows; m != 0; m &= m - 1 {
			x[first(m)] = least + uint32(r.Read(width))
		}
	}
}

var zeros [MaxLanes * Rows]uint32

// Zero returns a column of zeros that is shared, and must not be written.
func Zero(lanes int) []uint32 { return zeros[: lanes*Rows : lanes*Rows] }

// IsZero reports whether column came from Zero, or has no lanes.
func IsZero(column []uint32) bool { return len(column) == 0 || &column[0] == &zeros[0] }
