package snapshot

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

var negativeZero = math.Copysign(0, -1)

func TestEdgesOfARangeAreExactAndBeyondIsClamped(t *testing.T) {
	for _, c := range []struct {
		tag            string
		min, max, zero float64
	}{
		{"min=-1,max=1,bits=8", -1, 1, 0},
		{"min=-3,max=10,bits=5", -3, 10, 0},
		{"min=0,max=0.07,step=0.01", 0, 0.07, 0},
		{"min=-0.004,max=1.004,step=0.01", -0.004, 1.004, 0},
		{"min=10.5,max=20,step=2", 10.5, 20, 10.5},
		{"min=-20,max=-0.1,bits=30", -20, -0.1, -0.1},
	} {
		t.Run(c.tag, func(t *testing.T) {
			checkEdges(t, c.tag, float32(c.min), float32(c.max), float32(c.zero))
			checkEdges(t, c.tag, c.min, c.max, c.zero)
		})
	}
}

func checkEdges[F float32 | float64](t *testing.T, tag string, lo, hi, zero F) {
	p := planOf[F](t, tag)
	for _, c := range []struct {
		x, want F
		clamped bool
	}{
		{lo, lo, false}, {hi, hi, false}, {0, zero, zero != 0}, {F(negativeZero), zero, zero != 0},
		{lo - 1, lo, true}, {hi + 1, hi, true}, {F(math.Inf(-1)), lo, true}, {F(math.Inf(1)), hi, true},
		{F(math.NaN()), zero, true},
	} {
		_, clamped := lanesOf(p, c.x)
		if got := sent(t, p, c.x); got != c.want || clamped != c.clamped {
			t.Errorf("%T %v arrives as %v, clamped %v", c.x, c.x, got, clamped)
		}
	}
}

func TestHugeValueSaturatesAndKeepsItsSign(t *testing.T) {
	p := planOf[vec](t, "step=0.01")
	if got := sent(t, p, vec{1e30, -1e30}); got.X < 2.1e7 || got.Y > -2.1e7 {
		t.Errorf("it arrives as %v", got)
	}
}

func TestDecimalsOnTheGridArriveAsWritten(t *testing.T) {
	p32, p64 := planOf[float32](t, "step=0.01"), planOf[float64](t, "step=0.01")
	for i := -3000; i <= 3000; i++ {
		equal(t, sent(t, p32, float32(i)/100), float32(i)/100)
		equal(t, sent(t, p64, float64(i)/100), float64(i)/100)
	}
}

func TestCreepingValueIsFollowedWithinHalfAStep(t *testing.T) {
	p := planOf[float32](t, "step=0.1")
	column, changes := newColumn(p), 0
	var peer float32
	for tick := range 1000 {
		x := float32(tick) / 1000
		if changed, _ := p.Quantise(column, 0, Bytes(&x), 1, nil); changed != 0 {
			p.Restore(Bytes(&peer), column, 0, 1, nil)
			changes++
		}
		if math.Abs(float64(peer-x)) > 0.05001 {
			t.Fatalf("%v is seen as %v", x, peer)
		}
	}
	equal(t, changes, 10)
}

func TestExactFloatsKeepEveryBitAndTheirOrder(t *testing.T) {
	p32, p64 := planOf[float32](t), planOf[float64](t)
	previous := int32(math.MinInt32)
	for _, x := range []float64{math.Inf(-1), -2, -1e-40, negativeZero, 0, 1e-40, 2, math.Inf(1), math.NaN()} {
		equal(t, math.Float64bits(sent(t, p64, x)), math.Float64bits(x))
		equal(t, math.Float32bits(sent(t, p32, float32(x))), math.Float32bits(float32(x)))
		lanes, clamped := lanesOf(p32, float32(x))
		if clamped || int32(lanes[0]) <= previous && !math.IsNaN(x) {
			t.Errorf("%v has the lane %d, after %d", x, int32(lanes[0]), previous)
		}
		previous = int32(lanes[0])
	}
}

func TestSignedLanesAreTwosComplement(t *testing.T) {
	type signed struct {
		A int8
		B int16
		C float32 `tandem:"min=-5,max=5,step=1"`
		D int64
	}
	lanes, _ := lanesOf(planOf[signed](t), signed{-1, -1, -1, -1})
	const minusOne = math.MaxUint32
	equal(t, lanes, []uint32{minusOne, minusOne, minusOne, minusOne, minusOne})
}

func TestRangedIntegersAreClamped(t *testing.T) {
	equal(t, sent(t, planOf[[3]int8](t, "min=-128,max=-1"), [3]int8{-128, 127, -7}), [3]int8{-128, -1, -7})
	equal(t, sent(t, planOf[[2]uint64](t, "min=5"), [2]uint64{1, math.MaxUint64}), [2]uint64{5, math.MaxUint64})
	equal(t, sent(t, planOf[[]uint8](t, "max=9"), []uint8{3, 200}), []uint8{3, 9})
	_, clamped := lanesOf(planOf[int](t, "max=9"), 10)
	equal(t, clamped, true)
}

func TestAnglesWrap(t *testing.T) {
	degrees := planOf[float32](t, "angle,degrees,step=1")
	for x, want := range map[float32]float32{0: 0, 180: 180, -180: 180, 181: -179, 359.8: 0, -7200 + 45: 45} {
		equal(t, sent(t, degrees, x), want)
	}
	radians := planOf[float64](t, "angle,bits=10")
	for x := -50.0; x < 50; x += 0.0137 {
		if got := sent(t, radians, x); math.Abs(got) > math.Pi+1e-9 || math.Abs(math.Remainder(got-x, 2*math.Pi)) > math.Pi/1024+1e-9 {
			t.Fatalf("%v arrives as %v", x, got)
		}
	}
	lanes, clamped := lanesOf(radians, math.Inf(1))
	equal(t, lanes[0] == 0 && clamped, true)
}

// checkStable fails unless what a peer restores has the lanes that it was sent.
func checkStable[T any](t *testing.T, p *Plan, v T) (restored T) {
	var first, second [4 * Rows]uint32
	p.Quantise(first[:], 0, Bytes(&v), 1, nil)
	p.Restore(Bytes(&restored), first[:], 0, 1, nil)
	if _, clamped := p.Quantise(second[:], 0, Bytes(&restored), 1, nil); first != second || clamped {
		t.Fatalf("%v: %v is restored as %v, which has other lanes or is clamped", p.Describe().Fields, v, restored)
	}
	return restored
}

func TestRestoredFloatsKeepTheirLanes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	tags := []string{
		"step=0.01", "step=0.001953125", "step=3", "step=1e-18", "step=1e18", "min=0,step=0.1", "max=-7.7,step=0.003",
		"min=1000,max=1001,bits=20", "angle", "angle,bits=20", "angle,degrees,step=0.7", "angle,bits=2",
	}
	for range 40 {
		lo := r.NormFloat64() * 100
		tags = append(tags, fmt.Sprintf("min=%.2f,max=%.2f,bits=%d", lo, lo+50+r.Float64()*200, 2+r.IntN(26)))
	}
	for _, tag := range tags {
		p32, p64 := planOf[float32](t, tag), planOf[float64](t, tag)
		g := p32.slots[0].grid
		for range 1500 {
			x := []float64{
				math.Float64frombits(r.Uint64()),
				float64(math.Float32frombits(r.Uint32())),
				g.Origin + (float64(int32(r.Uint32())>>r.IntN(32))+0.5)*g.Step, // a tie
				g.Min + r.NormFloat64()*g.Step,
				g.Max + r.NormFloat64()*g.Step,
			}[r.IntN(5)]
			checkStable(t, p32, float32(x))
			checkStable(t, p64, x)
		}
	}
}

// randomQuat favours the awkward ones: ties, zeros, and parts at the threshold.
func randomQuat(r *rand.Rand) quat {
	q := [4]float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}
	length := func() float64 { return math.Sqrt(quatOf(&q).dot(quatOf(&q))) }
	switch r.IntN(5) {
	case 0:
		q[r.IntN(4)], q[r.IntN(4)] = 0, 0
	case 1:
		for i := range q {
			q[i] = math.Copysign(0.5, q[i]) + q[i]/50
		}
	case 2:
		i := r.IntN(4)
		q[i] = 0
		q = quatOf(&q).times(math.Sqrt(1-largeEnough*largeEnough) / length()).parts()
		q[i] = largeEnough + r.NormFloat64()/1000
	}
	return quatOf(&q).times(1 / length())
}

func degreesBetween(a, b quat) float64 {
	return 2 * math.Acos(min(1, math.Abs(a.dot(b))/math.Sqrt(a.dot(a)*b.dot(b)))) * 180 / math.Pi
}

func narrowQuat(q quat) [4]float32 {
	return [4]float32{float32(q.x), float32(q.y), float32(q.z), float32(q.w)}
}

func TestQuaternionsAreCloseAndKeepTheirLanes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for bits, rounds := range map[int]int{minQuatBits: 20_000, 9: 100_000, maxQuatBits: 20_000} {
		tag := fmt.Sprint("quat,bits=", bits)
		p32, p64 := planOf[[4]float32](t, tag), planOf[quat](t, tag)
		r, worst := rand.New(rand.NewPCG(uint64(bits), 4)), 0.0
		for range rounds {
			q := randomQuat(r)
			checkStable(t, p32, narrowQuat(q))
			worst = max(worst, degreesBetween(q, checkStable(t, p64, q)))
		}
		if limit := 0.6 * 255 / float64(int(1)<<(bits-1)-1); worst > limit {
			t.Errorf("%d bits give an error of %v degrees, over %v", bits, worst, limit)
		}
	}
	p := planOf[quat](t, "quat")
	for range 10_000 {
		checkStable(t, p, quat{math.Float64frombits(r.Uint64()), r.NormFloat64() * 1e6, 0, r.Float64()})
	}
}

func TestQuaternionsThatAreNoRotation(t *testing.T) {
	p := planOf[quat](t, "quat")
	equal(t, sent(t, p, quat{}), quat{})
	equal(t, sent(t, p, quat{0, 0, 0, -5}), quat{0, 0, 0, 1})
	lanes, clamped := lanesOf(p, quat{math.NaN(), 0, 0, 1})
	equal(t, lanes, make([]uint32, 4))
	equal(t, clamped, true)
}

func TestBoxSpinningOnItsSideHasSmoothLanes(t *testing.T) {
	p, r := planOf[quat](t, "quat,bits=9"), rand.New(rand.NewPCG(5, 6))
	previous, _ := lanesOf(p, quat{1, 0, 0, 1})
	for yaw := 0.0; yaw < math.Pi/2; yaw += 0.01 {
		sin, cos := math.Sincos(yaw / 2)
		lanes, _ := lanesOf(p, quat{cos + r.NormFloat64()/1e4, sin, -sin, cos})
		for l := range lanes {
			if d := int32(lanes[l] - previous[l]); d > 2 || d < -2 || l == 0 && d != 0 {
				t.Fatalf("at yaw %v the lanes jump from %v to %v", yaw, previous, lanes)
			}
		}
		previous = lanes
	}
}
