package snapshot

import "math/bits"

// Quantise writes, for each set bit i of rows, the i-th value of values to row
// first+i of column. changed has the bits of the rows that now differ, and
// clamped reports whether any number was NaN or out of its range.
func (p *Plan) Quantise(column []uint32, first int, values []byte, rows uint64, refs Refs) (changed uint64, clamped bool) {
	for i := range p.slots {
		s := &p.slots[i]
		for left := rows; left != 0; left &= left - 1 {
			row := bits.TrailingZeros64(left)
			code, out := s.quantise(values[row*p.size+s.offset:], refs)
			clamped = clamped || out
			if s.put(column, first+row, code) {
				changed |= 1 << row
			}
		}
	}
	return changed, clamped
}

// Restore writes, for each set bit i of rows, row first+i of column to the i-th
// value of values. Lanes may hold anything. Fields without lanes are untouched.
func (p *Plan) Restore(values []byte, column []uint32, first int, rows uint64, refs Refs) {
	for i := range p.slots {
		s := &p.slots[i]
		for left := rows; left != 0; left &= left - 1 {
			row := bits.TrailingZeros64(left)
			s.restore(values[row*p.size+s.offset:], s.get(column, first+row), refs)
		}
	}
}

// get returns the slot's code in a row.
func (s *slot) get(column []uint32, row int) uint64 {
	c := column[s.lane*Rows+row:]
	switch s.lanes() {
	case 1:
		return uint64(c[0])
	case 2:
		return uint64(c[0]) | uint64(c[Rows])<<32
	}
	return uint64(uint16(c[0])) | uint64(uint16(c[Rows]))<<16 | uint64(uint16(c[2*Rows]))<<32 | uint64(c[3*Rows])<<48
}

// put sets the slot's code in a row, and reports whether that changed it.
func (s *slot) put(column []uint32, row int, code uint64) bool {
	c := column[s.lane*Rows+row:]
	var diff uint32
	set := func(lane int, v uint32) {
		diff |= c[lane*Rows] ^ v
		c[lane*Rows] = v
	}
	switch s.lanes() {
	case 1:
		set(0, uint32(code))
	case 2:
		set(0, uint32(code))
		set(1, uint32(code>>32))
	default:
		for lane := range 4 {
			set(lane, uint32(int16(code>>(16*lane))))
		}
	}
	return diff != 0
}
