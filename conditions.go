package tandem

import (
	"time"

	"github.com/tandem/tandem/transport"
)

// Conditions makes a real network worse, to try a game on. Each applies both to
// what this peer sends and to what it receives: a Delay of 75 ms on one peer adds
// 150 ms to its round trips.
type Conditions struct {
	Delay time.Duration
	// Jitter is a further delay, from zero up to this.
	Jitter time.Duration
	// Loss is the share of datagrams that are lost, from 0 to 1.
	Loss float64
}

// WithConditions starts the session under these conditions.
func WithConditions(c Conditions) Option {
	return option(func(s *settings) { s.conditions = c })
}

// SetConditions changes the conditions from now on. The zero value lifts them.
func (s *Session[E]) SetConditions(c Conditions) error {
	return s.endpoint.SetConditions(transport.Conditions(c))
}
