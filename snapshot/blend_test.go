package snapshot

import (
	"math"
	"testing"
)

// blended returns a page of values that are part of the way from a to b, of
// which only the odd ones were asked for.
func blended[T any](t *testing.T, p *Plan, a, b, before T, part float32) T {
	t.Helper()
	from, to, values := newColumn(p), newColumn(p), make([]T, 40)
	for i := range values {
		p.Quantise(from, 3+i, Bytes(&a), 1, refs)
		p.Quantise(to, 3+i, Bytes(&b), 1, refs)
		values[i] = before
	}
	p.Blend(bytesOf(values), from, to, 3, 0xaa_aaaa_aaaa, part)
	alone := before
	p.Blend(Bytes(&alone), from, to, 3, 1, part)
	for i, v := range values {
		equal(t, v, []T{before, alone}[i%2])
	}
	return alone
}

func TestFloatsBlendInALineAndTheRestSteps(t *testing.T) {
	type body struct {
		Pos    vec     `tandem:"step=0.5"`
		Fuel   float64 `tandem:"min=0,max=10,step=1"`
		Exact  float32
		Double float64
		HP     int
		Alive  bool
		Target entity
		Name   string
	}
	p, before := planOf[body](t), body{Target: entity{id: 5}, Name: "kept"}
	a, b := body{vec{0, 8}, 8, -1, 100, 3, true, entity{id: 1}, ""}, body{vec{1, -8}, 0, 3, 200, 0, false, entity{id: 2}, ""}
	for part, want := range map[float32]body{
		float32(math.NaN()): {vec{0, 8}, 8, -1, 100, 3, true, before.Target, "kept"},
		0:                   {vec{0, 8}, 8, -1, 100, 3, true, before.Target, "kept"},
		0.25:                {vec{0.25, 4}, 6, 0, 125, 3, true, before.Target, "kept"},
		1:                   {vec{1, -8}, 0, 3, 200, 0, false, before.Target, "kept"},
		1.25:                {vec{1.25, -12}, 0, 4, 225, 0, false, before.Target, "kept"},
	} {
		equal(t, blended(t, p, a, b, before, part), want)
	}
	equal(t, blended(t, planOf[position](t), position{1, 2}, position{2, 4}, position{}, 0.5), position{1.5, 3})
	equal(t, blended(t, planOf[vec](t), vec{1, 2}, vec{2, 4}, vec{}, 0.5), vec{1.5, 3})
}

func TestInfinityStepsRatherThanBlends(t *testing.T) {
	inf := float32(math.Inf(1))
	equal(t, blended(t, planOf[vec](t), vec{1, inf}, vec{inf, 1}, vec{}, 0.5), vec{1, inf})
	equal(t, blended(t, planOf[vec](t), vec{1, inf}, vec{inf, 1}, vec{}, 1.5), vec{inf, 1})
	equal(t, blended(t, planOf[float64](t), 1, math.Inf(1), 0, 0.5), 1)
}

func TestAnglesBlendTheShortWay(t *testing.T) {
	p := planOf[float32](t, "angle,degrees,step=1")
	equal(t, blended[float32](t, p, 170, -170, 0, 0.25), 175)
	equal(t, blended[float32](t, p, 170, -170, 0, 0.75), -175)
	equal(t, blended[float32](t, p, 10, -10, 0, 0.75), -5)
}

func TestQuaternionsBlendTheShortWayAndStayUnit(t *testing.T) {
	yaw := func(degrees float64) quat {
		sin, cos := math.Sincos(degrees * math.Pi / 360)
		return quat{0, sin, 0, cos}
	}
	p := planOf[quat](t, "quat,bits=12")
	for from := 0.0; from < 360; from += 15 {
		got := blended(t, p, yaw(from), yaw(from+40), quat{}, 0.5)
		if degreesBetween(got, yaw(from+20)) > 0.1 || math.Abs(got.dot(got)-1) > 1e-9 {
			t.Errorf("from %v degrees: %v", from, got)
		}
	}
}
