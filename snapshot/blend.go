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
	part, current := 0.0, from
	if t > 0 { // and not NaN
		part = float64(min(t, maxBlend))
	}
	if t >= 1 {
		current = to
	}
	exact := false
	for i := range p.words {
		if w := &p.words[i]; w.OnGrid {
			w.Blend(values[w.offset:], from[w.cell+first:], to[w.cell+first:], rows, part)
		} else {
			w.Restore(values[w.offset:], current[w.cell+first:], rows)
			exact = exact || w.Flip != 0
		}
	}
	between := part != 0 && part != 1
	for i := range p.others {
		switch s := &p.others[i]; {
		case s.kind == kindEntity:
		case between && (s.kind == kindGrid || s.kind == kindAngle || s.kind == kindQuat):
			p.blendSlot(s, values, from, to, first, rows, part)
		default:
			p.restoreSlot(s, values, current, first, rows, nil)
			exact = exact || s.kind == kindFloat
		}
	}
	for i := 0; exact && between && i < len(p.slots); i++ {
		if s := &p.slots[i]; s.kind == kindFloat {
			p.blendExact(s, values, from, to, first, rows, part)
		}
	}
}

func lerp(a, b, t float64) float64 { return a + float64((b-a)*t) }

// blendExact leaves a value as it is where there is no line, as from or to an infinity.
func (p *Plan) blendExact(s *slot, values []byte, from, to []uint32, first int, rows uint64, t float64) {
	field, size := values[s.offset:], p.size
	from, to = from[s.lane*Rows+first:], to[s.lane*Rows+first:]
	if s.width == 4 {
		for ; rows != 0; rows &= rows - 1 {
			row := bits.TrailingZeros64(rows)
			a, b := math.Float32frombits(order32(from[row])), math.Float32frombits(order32(to[row]))
			if x := a + float32((b-a)*float32(t)); x*0 == 0 {
				native.PutUint32(field[row*size:], math.Float32bits(x))
			}
		}
		return
	}
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows)
		a := math.Float64frombits(uint64(from[row]) | uint64(order32(from[row+Rows]))<<32)
		b := math.Float64frombits(uint64(to[row]) | uint64(order32(to[row+Rows]))<<32)
		if x := lerp(a, b, t); x*0 == 0 {
			native.PutUint64(field[row*size:], math.Float64bits(x))
		}
	}
}

func (p *Plan) blendSlot(s *slot, values []byte, from, to []uint32, first int, rows uint64, t float64) {
	field, size, cell := values[s.offset:], p.size, s.lane*Rows+first
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows)
		switch a, b := int32(from[cell+row]), int32(to[cell+row]); s.kind {
		case kindGrid:
			s.storeFloat(field[row*size:], s.clamp(lerp(float64(a), float64(b), t)/s.perStep+s.origin))
		case kindAngle:
			s.storeFloat(field[row*size:], s.blendAngle(a, b, t))
		default:
			s.storeQuat(field[row*size:], blendQuat(s.quat(s.get(from, first+row)), s.quat(s.get(to, first+row)), t))
		}
	}
}

func (g *grid) blendAngle(from, to int32, t float64) float64 {
	turn := float64(g.turn)
	x := float64(g.wrap(int64(from))) + float64(float64(g.wrap(int64(to)-int64(from)))*t)
	if math.Abs(x) > turn/2 {
		x -= float64(math.RoundToEven(x/turn) * turn)
	}
	return x / g.perStep
}

func blendQuat(a, b quat, t float64) (q quat) {
	if a.dot(&b) < 0 {
		b.scale(-1)
	}
	for i := range q {
		q[i] = lerp(a[i], b[i], t)
	}
	if norm := q.dot(&q); norm > 0 {
		q.scale(1 / math.Sqrt(norm))
	}
	return q
}
