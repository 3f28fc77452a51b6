package ecs

import (
	"iter"
	"math/bits"
)

// Component is a component type's place in the list given to [World.Use].
type Component uint8

// Set is a set of components. Sets can be compared with ==.
type Set [4]uint64

// SetOf returns the set of the given components.
func SetOf(components ...Component) Set {
	var s Set
	for _, c := range components {
		s.Add(c)
	}
	return s
}

// Add puts c into the set.
func (s *Set) Add(c Component) { s[c/64] |= 1 << (c % 64) }

// Has reports whether c is in the set.
func (s *Set) Has(c Component) bool { return s[c/64]>>(c%64)&1 != 0 }

// Union returns the components that are in either set.
func (s *Set) Union(t Set) Set {
	return Set{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

// Without returns the components that are not in t.
func (s *Set) Without(t Set) Set {
	return Set{s[0] &^ t[0], s[1] &^ t[1], s[2] &^ t[2], s[3] &^ t[3]}
}

// All yields the components in rising order.
func (s *Set) All() iter.Seq[Component] {
	return func(yield func(Component) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Component(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}
