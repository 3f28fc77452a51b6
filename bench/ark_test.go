package bench

import (
	"maps"
	"slices"
	"testing"

	arche "github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/ark/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/bench/internal/rig"
)

// arkField is a plain field, copied into an Ark world, in which it moves the same way.
type arkField struct {
	*field
	bodies *ecs.Map2[Position, Velocity]
	moving []ecs.Entity
}

func newArkField(world *ecs.World, s scene) *arkField {
	f := &arkField{field: newField(new(arche.NewWorld()), s), bodies: ecs.NewMap2[Position, Velocity](world)}
	spawner := ecs.NewMap4[Position, Velocity, Health, tandem.Synced](world)
	copies := map[arche.Entity]ecs.Entity{}
	for _, e := range f.all {
		p, v, h := (*Position)(f.world.Get(e, f.position)), (*Velocity)(f.world.Get(e, f.velocity)), (*Health)(f.world.Get(e, f.health))
		copies[e] = spawner.NewEntity(p, v, h, &tandem.Synced{})
	}
	for _, e := range f.movers {
		f.moving = append(f.moving, copies[e])
	}
	f.world = nil // so that it is not counted in the host's heap
	return f
}

func (f *arkField) update([]rig.Event) {
	f.ticks++
	for range f.turns() {
		_, v := f.bodies.Get(f.moving[f.rng.IntN(len(f.moving))])
		*v = f.heading()
	}
	for _, e := range f.moving {
		advance(f.bodies.GetUnchecked(e))
	}
}

// BenchmarkArkHostTick is HostTick from an Ark world.
func BenchmarkArkHostTick(b *testing.B) {
	for _, percent := range percents {
		scene{entities: 10000, percent: percent, clients: 1, ark: true}.benchmarkHost(b)
	}
}

func TestArkAndArcheHostsPlayTheSameField(t *testing.T) {
	var seen [2][][5]float32
	for i, ark := range []bool{false, true} {
		r := scene{entities: 1000, percent: 10, clients: 1, ark: ark}.start(t, false)
		check(t, r.Run(60))
		seen[i] = slices.SortedFunc(maps.Values(values(r.Clients[0])), func(a, b [5]float32) int { return slices.Compare(a[:], b[:]) })
	}
	if len(seen[0]) != 1000 || !slices.Equal(seen[0], seen[1]) {
		t.Errorf("their clients see different worlds, of %d and %d entities", len(seen[0]), len(seen[1]))
	}
}
