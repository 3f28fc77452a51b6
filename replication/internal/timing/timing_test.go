package timing

import (
	"math"
	"math/rand/v2"
	"testing"
)

// A peer whose ticks start just short of wrapping, and run half a percent fast or slow.
func TestBothFollowADriftingPeerThroughJitterAndAWrap(t *testing.T) {
	const start, delay = math.MaxUint32 - 2000, 5
	for _, rate := range []float64{0.995, 1.005} {
		random := rand.New(rand.NewPCG(1, 2))
		var clock Clock
		var head Playhead
		var newest, view, now float64
		for local := 100.0; local < 10000; local++ {
			truth := start + local*rate
			newest = max(newest, math.Floor(truth-delay-2*random.Float64()))
			clock.Advance(local, uint32(int64(newest)), delay+1.5)
			head.Advance(local, uint32(int64(newest)))
			viewStep, clockStep := local-head.Lag()-view, local-clock.Lag()-now
			view, now = view+viewStep, now+clockStep
			if local < 400 {
				continue
			}
			if math.Abs(viewStep-1) > 0.031 || math.Abs(clockStep-1) > 0.021 {
				t.Fatalf("at rate %v the playhead moved by %v and the clock by %v", rate, viewStep, clockStep)
			}
			if math.Abs(now-truth) > 1.5 || view > newest+1 || view < newest-8 {
				t.Fatalf("at rate %v the clock is %v off, and the playhead %v from the newest tick", rate, now-truth, view-newest)
			}
		}
	}
}

func TestBothLeapAfterAPeerHasStalled(t *testing.T) {
	var clock Clock
	var head Playhead
	for local := 0.0; local < 1000; local++ {
		tick := uint32(min(local, 300) + max(local-900, 0))
		clock.Advance(local, tick, 0)
		head.Advance(local, tick)
	}
	if clock.Lag() != 600 || head.Lag() != 601 {
		t.Errorf("lags of %v and %v, want 600 and 601", clock.Lag(), head.Lag())
	}
}
