package tandem

import "github.com/tandem/tandem/transport"

// Conditions makes a real network worse, to try a game on. Delay, Jitter (a
// further delay, from zero up to that) and Loss (from 0 to 1) each apply both to
// what this peer sends and to what it receives: a Delay of 75 ms on one peer adds
// 150 ms to its round trips.
type Conditions = transport.Conditions

// WithConditions starts the session under these conditions.
func WithConditions(c Conditions) Option { return option(func(s *settings) { s.conditions = c }) }

// SetConditions changes the conditions from now on. The zero value lifts them.
func (s *Session[E]) SetConditions(c Conditions) error { return s.endpoint.SetConditions(c) }
