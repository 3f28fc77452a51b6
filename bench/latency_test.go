package bench

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

type thrust struct {
	X float32 `tandem:"min=-1,max=1,bits=8"`
}

// actionPair returns a host, and a guest who has joined it.
func actionPair(b *testing.B, delay time.Duration, options ...tandem.Option) (net *tandemtest.Network[ecs.World, ecs.Entity], host, guest *tandemtest.Peer[ecs.World, ecs.Entity]) {
	b.Helper()
	schema := tandem.NewSchema("bench")
	tandem.Replicate[Position](schema, tandem.Interpolated(), tandem.Predicted())
	tandem.Replicate[Velocity](schema, tandem.Predicted())
	tandem.Replicate[Health](schema)
	tandem.ReplicateInput[thrust](schema)
	net = tandemtest.New(b, arche.ECS, schema, append(options, tandem.WithSendBudget(tandem.Unlimited))...)
	net.SetLinks(tandemtest.Link{Delay: delay})
	host, guest = net.Host(), net.Join()
	net.Settle()
	return net, host, guest
}

// reportMedian adds a figure that other work on the machine disturbs less than the mean.
func reportMedian(b *testing.B, times []time.Duration, unit string) {
	b.StopTimer()
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), unit)
}

func eachPosition(world *ecs.World, visit func(*Position)) {
	id := ecs.ComponentID[Position](world)
	for query := world.Query(ecs.All(id)); query.Next(); {
		visit((*Position)(query.Get(id)))
	}
}

// BenchmarkInterpolate measures one frame: every entity is blended between two
// states, and read.
func BenchmarkInterpolate(b *testing.B) {
	const entities = 10000
	net, host, guest := actionPair(b, 75*time.Millisecond, tandem.WithSendRate(20))
	for range entities {
		host.Spawn(Position{}, Velocity{})
	}
	net.Settle()
	host.Update = func([]tandem.Event[ecs.Entity]) { eachPosition(host.World, func(p *Position) { p.X++; p.Y++ }) }
	net.Run(time.Second)
	view, err := tandem.NewView[Position](guest.Session)
	check(b, err)
	drawn := make([]Position, entities)
	frame := func() {
		guest.Session.Redraw()
		n := 0
		for _, at := range view.All() {
			drawn[n] = at
			n++
		}
	}
	// States are 3 apart. A frame that falls on one would be copied, not blended.
	net.Until(func() bool {
		frame()
		return int(drawn[entities-1].X+0.5)%3 == 1 && int(drawn[0].X+0.5)%3 == 1
	})
	b.Run("entities=10000", func(b *testing.B) {
		b.ReportAllocs()
		times := make([]time.Duration, b.N)
		b.ResetTimer()
		for i := range times {
			start := time.Now()
			frame()
			times[i] = time.Since(start)
		}
		reportMedian(b, times, "median-ns")
	})
}

// BenchmarkReplay measures one rewind: a guest finds all its guesses wrong, winds
// them back, runs ten steps of each, and starts to fade the errors. receive-ns is
// the whole Receive, with the decoding of the host's values.
func BenchmarkReplay(b *testing.B) {
	const entities, ticks = 100, 10
	net, host, guest := actionPair(b, 75*time.Millisecond, tandem.WithHostAuthority())
	replayed := 0
	predict := func(p *tandemtest.Peer[ecs.World, ecs.Entity]) *tandem.Controls[thrust] {
		position, velocity := ecs.ComponentID[Position](p.World), ecs.ComponentID[Velocity](p.World)
		controls, err := tandem.Predict(p.Session, func(step tandem.Step[ecs.Entity], in thrust) {
			at, speed := (*Position)(p.World.GetUnchecked(step.Entity, position)), (*Velocity)(p.World.GetUnchecked(step.Entity, velocity))
			speed.X = speed.X*0.9 + in.X
			at.X += speed.X / 60
			if step.Replay {
				replayed++
			}
		})
		check(b, err)
		return controls
	}
	hosts, guests := predict(host), predict(guest)
	for range entities {
		host.Spawn(Position{}, Velocity{}, tandem.Owner{User: guest.User()})
	}
	// A hook runs once the host's values are in the world, which is just before the rewind.
	marker, applied := host.Spawn(Health{}), func() {}
	check(b, tandem.OnChange(guest.Session, func(ecs.Entity, Health, *Health) { applied() }))
	net.Settle()
	count := 0
	host.Update = func([]tandem.Event[ecs.Entity]) {
		count++
		tandemtest.Get[Health](host, marker).HP++
		eachPosition(host.World, func(p *Position) { p.Y = float32(count % 97) })
		check(b, hosts.Step(thrust{}))
	}
	// The guest is driven by hand, so that its Receive can be timed alone.
	guest.Stalled = true
	finishTick := func() {
		check(b, errors.Join(guests.Step(thrust{X: float32(count/60%2*2 - 1)}), guest.Session.Send()))
		net.Tick()
	}
	for range 600 {
		guest.Session.Receive()
		finishTick()
	}
	b.Run("entities=100/ticks=10", func(b *testing.B) {
		b.ReportAllocs()
		replayed = 0
		rewinds, receives := make([]time.Duration, b.N), make([]time.Duration, b.N)
		var decoded, rewinding time.Time
		applied = func() {
			decoded = time.Now()
			b.StartTimer()
			rewinding = time.Now()
		}
		b.StopTimer()
		b.ResetTimer()
		for i := range b.N {
			start := time.Now()
			guest.Session.Receive()
			rewinds[i] = time.Since(rewinding)
			b.StopTimer()
			receives[i] = decoded.Sub(start) + rewinds[i]
			finishTick()
		}
		reportMedian(b, rewinds, "median-ns")
		reportMedian(b, receives, "receive-ns")
		if replayed != b.N*entities*ticks {
			b.Fatalf("%d steps were replayed in each tick, want %d", replayed/b.N, entities*ticks)
		}
	})
}
