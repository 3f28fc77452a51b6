package tandem

import (
	"fmt"
	"iter"
	"math/bits"
	"reflect"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication"
	"github.com/tandem/tandem/snapshot"
)

// Interpolated keeps a component's recent states, so that a [View] can draw
// others' entities between them. Floats move in a straight line, and those tagged
// angle or quat turn the short way. Other fields change in one step. The
// component can hold no string, slice, map or entity.
func Interpolated() TypeOption {
	return TypeOption{func(o *typeOptions) { o.interpolated = true }}
}

// InterpolatedBy is [Interpolated] with the game's own function, which returns
// the value that is t of the way from one to another. t may be over 1.
func InterpolatedBy[T any](blend func(from, to T, t float32) T) TypeOption {
	if blend == nil {
		return nilFunction("InterpolatedBy")
	}
	return TypeOption{func(o *typeOptions) {
		o.interpolated, o.blended = true, reflect.TypeFor[T]()
		o.blend = func(value, to []byte, t float32) {
			from := snapshot.Value[T](value)
			*from = blend(*from, *snapshot.Value[T](to), t)
		}
	}}
}

// latencyProblem says why a component can't be interpolated or predicted as asked.
func (o *typeOptions) latencyProblem(plan *snapshot.Plan, resource bool) string {
	switch {
	case !o.interpolated && !o.predicted:
	case resource:
		return "a resource can't be Interpolated or Predicted"
	case o.timed:
		return "Interpolated and Predicted go with none of AtSpawnOnly, EveryChange and EveryNthTick"
	case o.blended != nil && o.blended != plan.Type():
		return fmt.Sprintf("its InterpolatedBy function is for the component %v", o.blended)
	case plan.Lanes() == 0 || plan.HasBlob():
		return "Interpolated and Predicted need fields of fixed size; move strings, slices and maps to another component"
	case o.interpolated && plan.HasRefs():
		return "an entity can't be interpolated; move that field to another component"
	}
	return ""
}

// View reads the values to draw for an [Interpolated] component. The component
// itself stays true: it holds the newest value that has arrived.
type View[T any, E comparable] struct {
	engine    *replication.Engine
	component ecs.Component
}

// NewView returns the view of a component that is registered as [Interpolated].
func NewView[T any, E comparable](s *Session[E]) (*View[T, E], error) {
	c, ok := s.schema.Component(reflect.TypeFor[T]())
	if ok && !s.engine.Interpolated(c) {
		return nil, fmt.Errorf("%w as Interpolated: %v, which a view reads; add Interpolated() to its Replicate", ErrNotRegistered, reflect.TypeFor[T]())
	}
	if !ok {
		return nil, fmt.Errorf("%w: %v, which a view reads; pass that type to Replicate, with Interpolated", ErrNotRegistered, reflect.TypeFor[T]())
	}
	return &View[T, E]{s.engine, c}, nil
}

// Get returns the value to draw, or the zero value if the entity has no T.
//
// For a [Synced] entity that another peer writes, that is its value a moment ago,
// between two states that have arrived. For any other, it is the present value,
// plus the fading remains of a wrong prediction or a change of owner. Fields that
// are not replicated may be zero.
func (v *View[T, E]) Get(entity E) T {
	return valueOf[T](v.engine.Drawn(ecs.Untyped(entity), v.component))
}

func valueOf[T any](memory []byte) (value T) {
	if memory != nil {
		value = *snapshot.Value[T](memory)
	}
	return value
}

// All yields every replicated entity that has a T, with what Get would return.
// For thousands of entities it is several times as fast.
func (v *View[T, E]) All() iter.Seq2[E, T] {
	return func(yield func(E, T) bool) {
		for page := range v.engine.Pages() {
			picture := v.engine.Picture(v.component, page)
			if picture.Ready != 0 {
				values := snapshot.Value[[snapshot.Rows]T](picture.Values)
				for rows := picture.Ready; rows != 0; rows &= rows - 1 {
					row := bits.TrailingZeros64(rows) % snapshot.Rows
					if !yield(ecs.Typed[E](picture.Entities[row]), values[row]) {
						return
					}
				}
			}
			for rows := picture.Others; rows != 0; rows &= rows - 1 {
				entity := v.engine.EntityAt(page, bits.TrailingZeros64(rows))
				if value := v.engine.Drawn(entity, v.component); value != nil && !yield(ecs.Typed[E](entity), *snapshot.Value[T](value)) {
					return
				}
			}
		}
	}
}

// Redraw moves every [View] on to this instant. Receive does that too, so it is
// only for a game that draws more often than it ticks: call it before each frame.
func (s *Session[E]) Redraw() { s.engine.Redraw(s.now()) }

// Teleport says that an entity's change in this tick is a jump, so that nobody
// draws it on the way. It does nothing on a peer that doesn't write the entity.
func (s *Session[E]) Teleport(entity E) error {
	return s.whileOpen(func() error { return s.engine.Teleport(ecs.Untyped(entity)) })
}
