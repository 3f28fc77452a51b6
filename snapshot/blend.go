package snapshot

import (
	"math"
	"math/bits"
)

// maxBlend bounds extrapolation, so that no arithmetic below overflows.
const maxBlend = 1 << 10

// Blend is like [Plan.Restore], but writes values that are t of the way from
// one column to another; a t over 1 extrapolates. Floats move in a straight
// line within their range, angles and quaternions the short way round. The rest
// is from's until t reaches 1. Entity references are left untouched.
func (p *Plan) Blend(values []byte, from, to []uint32, first int, rows uint64, t float32) {
	if rows == 0 {
		return
	}
	current := from
	if t >= 1 {
		current, t = to, min(t, maxBlend)
	}
	between := t > 0 && t != 1 // and not NaN
	for i := range p.fast {
		if r := &p.fast[i]; between && r.blends {
			r.Blend(values[r.offset:], from[r.cell+first:], to[r.cell+first:], rows, t)
		} else {
			r.Restore(values[r.offset:], current[r.cell+first:], rows)
		}
	}
	for i := range p.others {
		if s := &p.others[i]; s.kind != kindEntity && (!between || s.kind != kindAngle && s.kind != kindQuat) {
			p.restoreSlot(s, values, current, first, rows, nil)
		}
	}
	for i := 0; between && i < len(p.slots); i++ {
		switch s := &p.slots[i]; {
		case s.kind == kindFloat && s.width == 8:
			s.blendDoubles(values, p.size, from, to, first, rows, float64(t))
		case s.kind == kindAngle:
			s.blendAngles(values, p.size, from, to, first, rows, float64(t))
		case s.kind == kindQuat:
			s.blendQuats(values, p.size, from, to, first, rows, float64(t))
		}
	}
}

func lerp(a, b, t float64) float64 { return a + float64((b-a)*t) }

// blendDoubles leaves a value as it is where there is no line, as from or to an infinity.
func (s *slot) blendDoubles(values []byte, size int, from, to []uint32, first int, rows uint64, t float64) {
	from, to = from[s.lane*Rows+first:], to[s.lane*Rows+first:]
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows)
		a := math.Float64frombits(order64(uint64(from[row]) | uint64(from[row+Rows])<<32))
		b := math.Float64frombits(order64(uint64(to[row]) | uint64(to[row+Rows])<<32))
		if x := lerp(a, b, t); x*0 == 0 {
			native.PutUint64(values[row*size+s.offset:], math.Float64bits(x))
		}
	}
}

func (s *slot) blendAngles(values []byte, size int, from, to []uint32, first int, rows uint64, t float64) {
	turn := float64(s.turn)
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows)
		a, b := int64(int32(from[s.lane*Rows+first+row])), int64(int32(to[s.lane*Rows+first+row]))
		steps := float64(s.wrap(a)) + float64(float64(s.wrap(b-a))*t)
		if math.Abs(steps) > turn/2 {
			steps -= float64(math.RoundToEven(steps/turn) * turn)
		}
		s.storeFloat(values[row*size+s.offset:], s.at(steps))
	}
}

func (s *slot) blendQuats(values []byte, size int, from, to []uint32, first int, rows uint64, t float64) {
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows)
		a, b := s.quat(s.get(from, first+row)), s.quat(s.get(to, first+row))
		b = b.times(math.Copysign(1, a.dot(b)))
		q := quat{lerp(a.x, b.x, t), lerp(a.y, b.y, t), lerp(a.z, b.z, t), lerp(a.w, b.w, t)}
		if norm := q.dot(q); norm > 0 {
			q = q.times(1 / math.Sqrt(norm))
		}
		s.storeQuat(values[row*size+s.offset:], q)
	}
}
