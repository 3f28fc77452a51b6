package snapshot

import (
	"fmt"
	"math"
)

// A unit quaternion travels as three of its parts: the fourth follows from
// them, and is made positive since q and -q are one rotation. Its lanes:
//
//	0     which part is left out: 1 the last, up to 4 the first; 0 for the zero value
//	1..3  parts 0 to 2, in steps; the last part stands in for the one left out
//
// The step is that of "smallest three" at the same number of bits. But rather
// than the largest part, the last one that is large enough is left out. That
// keeps the same bound on the error, and the lanes stay smooth where two parts
// tie for the largest, as they do for any box that lies on its side.

const (
	defaultQuatBits = 10
	minQuatBits     = 6
	maxQuatBits     = 15 // a part fits 16 bits of a code

	// largeEnough is a little under the 0.5 that some part always reaches, so
	// that the common rotations whose parts are all 0.5 are not on the edge.
	largeEnough = 0.48
	// leastImplied is below anything that rounding makes of largeEnough.
	leastImplied = 0.4
)

type quat [4]float64

func newQuat(width int, parts string, f format) (scalar, error) {
	if f.bits == 0 {
		f.bits = defaultQuatBits
	}
	if f.bits < minQuatBits || f.bits > maxQuatBits {
		return scalar{}, fmt.Errorf("a quaternion takes %d to %d bits a part", minQuatBits, maxQuatBits)
	}
	perStep := float64(int(1)<<(f.bits-1)-1) * math.Sqrt2
	return scalar{
		kind: kindQuat, width: width, memory: width, format: f, parts: parts,
		grid: grid{step: 1 / perStep, perStep: perStep},
	}, nil
}

func (q *quat) dot(r *quat) float64 {
	return float64(q[0]*r[0]) + float64(q[1]*r[1]) + float64(q[2]*r[2]) + float64(q[3]*r[3])
}

func (q *quat) scale(by float64) {
	for i := range q {
		q[i] *= by
	}
}

// quantiseQuat is stable under restoring: rounding can carry a part across
// largeEnough, so a value that is exactly some code's is given that code, and
// any other value is given the code of the one that it rounds to.
func (s *scalar) quantiseQuat(q quat) (code uint64, clamped bool) {
	norm := q.dot(&q)
	if usable := norm > 1e-30 && norm < 1e30; !usable {
		return 0, q != quat{}
	}
	if code, ok := s.exactQuat(&q); ok {
		return code, false
	}
	q.scale(1 / math.Sqrt(norm))
	out := 3
	for out > 0 && math.Abs(q[out]) < largeEnough {
		out--
	}
	if q[out] < 0 {
		q.scale(-1)
	}
	code = s.quatCode(&q, out)
	q = s.quat(code)
	if s.onGrid(q[out]) { // only then can a second code have the same value
		code, _ = s.exactQuat(&q)
	}
	return code, false
}

func (s *scalar) onGrid(x float64) bool { return s.narrow(float64(s.steps(x))*s.step) == x }

// exactQuat returns the first code that restores to exactly q.
func (s *scalar) exactQuat(q *quat) (code uint64, ok bool) {
	if !s.onGrid(q[0]) && !s.onGrid(q[1]) {
		return 0, false
	}
	for out := 3; out >= 0; out-- {
		if q[out] >= leastImplied {
			if code = s.quatCode(q, out); s.quat(code) == *q {
				return code, true
			}
		}
	}
	return 0, false
}

func (s *scalar) quatCode(q *quat, out int) uint64 {
	code := uint64(4 - out)
	for i := range 3 {
		part := q[i]
		if i == out {
			part = q[3]
		}
		code |= uint64(uint16(s.steps(part))) << (16 + 16*i)
	}
	return code
}

// quat returns the value of any code: a unit quaternion, or zero.
func (s *scalar) quat(code uint64) (q quat) {
	if uint16(code) == 0 {
		return q
	}
	for i := range 3 {
		q[i] = float64(int16(code>>(16+16*i))) * s.step
	}
	if norm := q.dot(&q); norm <= 1 {
		q[3] = math.Sqrt(1 - norm)
	} else {
		q.scale(1 / math.Sqrt(norm))
	}
	out := -code & 3
	q[out], q[3] = q[3], q[out]
	for i := range q {
		q[i] = s.narrow(q[i])
	}
	return q
}

func (s *scalar) loadQuat(b []byte) (q quat) {
	for i := range q {
		q[i] = s.loadFloat(b[i*s.width:])
	}
	return q
}

func (s *scalar) storeQuat(b []byte, q quat) {
	for i, part := range q {
		s.storeFloat(b[i*s.width:], part)
	}
}
