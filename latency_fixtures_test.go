package tandem_test

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

type (
	Spot struct {
		X, Y float32 `tandem:"step=0.01"`
	}
	Heading struct {
		Turn float32 `tandem:"angle,degrees,step=0.1"`
	}
	Gauge struct{ Level int32 }
	Dart  struct{ Flown int32 }
	Stick struct {
		X    float32 `tandem:"min=-1,max=1,bits=8"`
		Aim  float32 `tandem:"step=0.01"`
		Fire bool
	}
)

var (
	action = tandem.NewSchema("action")
)

func init() {
	tandem.Replicate[Spot](action, tandem.Interpolated(), tandem.Predicted(), tandem.Locate(func(s *Spot) (x, y float32) { return s.X, s.Y }))
	tandem.Replicate[Heading](action, tandem.Interpolated())
	tandem.Replicate[Gauge](action, tandem.InterpolatedBy(func(from, to Gauge, t float32) Gauge {
		return Gauge{from.Level + int32(float32(to.Level-from.Level)*t)}
	}))
	tandem.Replicate[Dart](action)
	tandem.ReplicateInput[Stick](action)
}

// farLink has a round trip of 150 ms at best, 30 ms of jitter each way, and 5% loss.
var farLink = tandemtest.Link{Delay: 75 * time.Millisecond, Jitter: 30 * time.Millisecond, Loss: 0.05}

// farTrio returns a host and two guests who have joined over a link.
func farTrio(t *testing.T, link tandemtest.Link, options ...tandem.Option) (net *Network, host, ann, bob *Peer) {
	t.Helper()
	net = tandemtest.New(t, arche.ECS, action, options...)
	net.SetLinks(link)
	host, ann, bob = net.Host(), net.Join(), net.Join()
	net.Settle()
	return net, host, ann, bob
}

func viewOf[T any](t testing.TB, p *Peer) *tandem.View[T, ecs.Entity] {
	t.Helper()
	view, err := tandem.NewView[T](p.Session)
	check(t, err)
	return view
}

// glide moves an entity by a step in each of its writer's ticks.
func glide(p *Peer, entity tandemtest.Entity, step float32) {
	x := float64(tandemtest.Get[Spot](p, entity).X)
	p.Update = func([]Event) {
		x += float64(step)
		tandemtest.Get[Spot](p, entity).X = float32(x)
	}
}

// drawnSteps runs for a time, and returns how far a peer draws an entity move in each tick.
func drawnSteps(t *testing.T, net *Network, p *Peer, entity tandemtest.Entity, d time.Duration) (steps []float32) {
	t.Helper()
	view := viewOf[Spot](t, p)
	for range d / tandemtest.TickLength {
		before := view.Get(p.Local(entity)).X
		net.Tick()
		steps = append(steps, view.Get(p.Local(entity)).X-before)
	}
	return steps
}
