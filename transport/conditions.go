package transport

import (
	"fmt"
	"time"
)

const (
	// maxShaped bounds the packets that conditions hold back in each direction.
	maxShaped = 8192
	// maxShapedDelay is the most delay, and the most jitter, that can be asked for.
	maxShapedDelay = time.Minute
)

// Conditions makes a network worse, to try a game on. Each applies both to what
// is sent and to what is received, so the round trip grows by twice Delay.
type Conditions struct {
	Delay  time.Duration
	Jitter time.Duration // a further delay, from zero up to this
	Loss   float64       // from 0 to 1
}

// SetConditions applies conditions from now on. The zero value lifts them.
func (e *Endpoint) SetConditions(conditions Conditions) error {
	c := conditions
	if min(c.Delay, c.Jitter) < 0 || max(c.Delay, c.Jitter) > maxShapedDelay || c.Loss != min(max(c.Loss, 0), 1) {
		return fmt.Errorf("%w: delay and jitter run from 0 to %v, and loss from 0 to 1", ErrConfig, maxShapedDelay)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.shaper.Conditions = c
	return nil
}

// shaper holds packets back, in order.
type shaper struct {
	Conditions
	in, out []shaped
}

type shaped struct {
	at    time.Duration
	route route
	ttl   int
	data  []byte
}

func (s *shaper) active() bool { return s.Conditions != Conditions{} }

func (s *shaper) due() time.Duration {
	due := never
	for _, queue := range [...][]shaped{s.in, s.out} {
		if len(queue) > 0 {
			due = min(due, queue[0].at)
		}
	}
	return due
}

func (e *Endpoint) shape(queue *[]shaped, r route, packet []byte, ttl int) {
	s := &e.shaper
	if e.random.Float64() < s.Loss || len(*queue) >= maxShaped {
		return
	}
	at := e.now + s.Delay + time.Duration(e.random.Int64N(int64(s.Jitter)+1))
	*queue = append(*queue, shaped{at, r, ttl, append([]byte(nil), packet...)})
	e.wake(at)
}

func (e *Endpoint) releaseShaped(until time.Duration) {
	s := &e.shaper
	for ; len(s.in) > 0 && s.in[0].at <= e.now; s.in = s.in[1:] {
		e.dispatch(s.in[0].route, s.in[0].data)
	}
	for ; len(s.out) > 0 && s.out[0].at <= until; s.out = s.out[1:] {
		e.write(s.out[0].route, s.out[0].data, s.out[0].ttl)
	}
}
