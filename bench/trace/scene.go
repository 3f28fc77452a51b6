package main

import (
	"errors"
	"reflect"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/snapshot"
)

// These tags are all that the codec is told: 512 steps a metre, and 9 bits for
// each of a rotation's three parts.
type (
	flatPlace struct {
		At [2]float64 `tandem:"step=0.001953125"`
	}
	place struct {
		At [3]float64 `tandem:"step=0.001953125"`
	}
	rotation struct {
		Q [4]float64 `tandem:"quat,bits=9"`
	}
)

func newSchema() *tandem.Schema {
	s := tandem.NewSchema("trace")
	tandem.Replicate[flatPlace](s)
	tandem.Replicate[place](s)
	tandem.Replicate[rotation](s)
	return s
}

// scene is a trace's objects in one world.
type scene struct {
	*trace
	world           *ecs.World
	place, rotation ecs.ID
}

func newScene(t *trace, world *ecs.World) scene {
	s := scene{t, world, ecs.ComponentID[flatPlace](world), ecs.ComponentID[rotation](world)}
	if t.solid {
		s.place = ecs.ComponentID[place](world)
	}
	return s
}

func (s scene) spawn() ecs.Entity {
	ids := []ecs.ID{ecs.ComponentID[tandem.Synced](s.world), s.place}
	if s.turned {
		ids = append(ids, s.rotation)
	}
	return s.world.NewEntity(ids...)
}

func (s scene) at(e ecs.Entity) []float64 {
	if s.solid {
		return (*place)(s.world.Get(e, s.place)).At[:]
	}
	return (*flatPlace)(s.world.Get(e, s.place)).At[:]
}

func (s scene) set(e ecs.Entity, p pose) {
	copy(s.at(e), p.place[:])
	if s.turned {
		(*rotation)(s.world.Get(e, s.rotation)).Q = p.turn
	}
}

func (s scene) get(e ecs.Entity) (p pose) {
	copy(p.place[:], s.at(e))
	if s.turned {
		p.turn = (*rotation)(s.world.Get(e, s.rotation)).Q
	}
	return p
}

// rounder says exactly what a client holds when it holds a pose.
type rounder struct {
	place, rotation *snapshot.Plan
	column          [4 * snapshot.Rows]uint32
}

func newRounder() (*rounder, error) {
	p, placeErr := snapshot.Compile(reflect.TypeFor[place](), snapshot.Options{})
	r, rotationErr := snapshot.Compile(reflect.TypeFor[rotation](), snapshot.Options{})
	return &rounder{place: p, rotation: r}, errors.Join(placeErr, rotationErr)
}

func (r *rounder) round(p pose) pose {
	r.through(r.place, snapshot.Bytes(&p.place))
	r.through(r.rotation, snapshot.Bytes(&p.turn))
	return p
}

func (r *rounder) through(plan *snapshot.Plan, value []byte) {
	plan.Quantise(r.column[:], 0, value, 1, nil)
	plan.Restore(value, r.column[:], 0, 1, nil)
}
