package tandem_test

import (
	"errors"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

type (
	Network = tandemtest.Network[ecs.World, ecs.Entity]
	Peer    = tandemtest.Peer[ecs.World, ecs.Entity]
	Event   = tandem.Event[ecs.Entity]
)

// The steps are powers of two, so that tests can compare values exactly.
type (
	Position struct {
		X, Y float32 `tandem:"step=0.25"`
	}
	Health struct{ HP int32 }
	Label  struct{ Text string }
	Bag    struct {
		Data  []byte
		Items []ecs.Entity
	}
	Follows struct {
		Target ecs.Entity
		Timer  int32
	}
	ChildOf struct{ ecs.Relation }
	Hand    struct {
		Cards int32
		Best  int32  `tandem:"owner"`
		Note  string `tandem:"owner"`
	}
	Dial struct {
		Value float32 `tandem:"min=-1,max=1,bits=8"`
	}
	Burning struct{}
	Colour  struct{ RGB uint32 }
	Phase   struct{ Step int32 }
	Heat    struct{ Degrees int32 }
	Score   struct{ Points int32 }
	Sprite  struct{ Frame int }

	Say struct {
		Text  string
		About ecs.Entity
	}
	Aim struct{ Angle float32 }
)

var (
	schema = tandem.NewSchema("tests")
	say    = tandem.NewMessage[Say](schema)
	aim    = tandem.NewMessage[Aim](schema, tandem.Unreliable())
)

func init() {
	tandem.Replicate[Position](schema, tandem.Locate(func(p *Position) (x, y float32) { return p.X, p.Y }))
	tandem.Replicate[Health](schema)
	tandem.Replicate[Label](schema)
	tandem.Replicate[Bag](schema)
	tandem.Replicate[Follows](schema)
	tandem.Replicate[ChildOf](schema)
	tandem.Replicate[Hand](schema)
	tandem.Replicate[Dial](schema)
	tandem.Replicate[Burning](schema)
	tandem.Replicate[Colour](schema, tandem.AtSpawnOnly())
	tandem.Replicate[Phase](schema, tandem.EveryChange())
	tandem.Replicate[Heat](schema, tandem.EveryNthTick(10))
	tandem.ReplicateResource[Score](schema)
}

var (
	slowLink = tandemtest.Link{Delay: 50 * time.Millisecond}
	badLink  = tandemtest.Link{Delay: 30 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.2, Reorder: 0.1, Duplicate: 0.1}
)

// trio returns a host and two guests who have joined, with no events collected.
func trio(t *testing.T, options ...tandem.Option) (net *Network, host, ann, bob *Peer) {
	t.Helper()
	net = tandemtest.New(t, arche.ECS, schema, options...)
	host, ann, bob = net.Host(), net.Join(), net.Join()
	net.Settle()
	host.Events, ann.Events, bob.Events = nil, nil, nil
	return net, host, ann, bob
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func failsWith(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func onlyEvent(t testing.TB, p *Peer, kind tandem.EventKind) Event {
	t.Helper()
	events := p.EventsOf(kind)
	if len(events) != 1 {
		t.Fatalf("got %d events of kind %q, want one", len(events), kind)
	}
	return events[0]
}

// holders counts the entities in a peer's world that have a T.
func holders[T any](p *Peer) int {
	query := p.World.Query(ecs.All(ecs.ComponentID[T](p.World)))
	defer query.Close()
	return query.Count()
}
