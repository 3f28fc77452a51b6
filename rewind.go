package tandem

import (
	"fmt"
	"time"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication"
)

// WithRewind makes the host keep the past of [Interpolated] components for
// [View.SeenBy], up to an age of at most 2 s. A player needs about their round
// trip plus 350 ms. One who is further behind is judged at the limit.
func WithRewind(limit time.Duration) Option {
	return Option{func(s *settings) error {
		if limit <= 0 || limit > replication.MaxRewind {
			return fmt.Errorf("%w: a rewind of %v; give one above zero, up to %v", ErrConfig, limit, replication.MaxRewind)
		}
		s.engine.Rewind = limit
		return nil
	}}
}

// SeenBy returns, on the host, what [View.Get] returned to a user as they gave the
// input that [Controls.Step] ran last. Judge their shots by it. On a guest it is
// Get, so a step function can use it on both. Without [WithRewind] the host has
// no past, and returns the true value.
func (v *View[T, E]) SeenBy(user UserID, entity E) T {
	return valueOf[T](v.engine.SeenBy(user, ecs.Untyped(entity), v.component))
}
