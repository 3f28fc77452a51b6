package tandem_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/internal/simnet"
	"github.com/tandem/tandem/internal/simulated"
	"github.com/tandem/tandem/recoverable"
	"github.com/tandem/tandem/tandemtest"
)

// machines is for the tests that need what tandemtest hides: routers, clocks,
// profiles, and a host that starts again.
type machines struct {
	t       *testing.T
	sim     *simnet.Network
	schema  *tandem.Schema
	options []tandem.Option
	all     []*machine
}

type machine struct {
	*tandem.Session[ecs.Entity]
	node          *simnet.Node
	profile       *recoverable.Profile
	world         *ecs.World
	events        []Event
	invite, reply string
	stalled       bool
	update        func()
}

func newMachines(t *testing.T, options ...tandem.Option) *machines {
	m := &machines{t: t, sim: simnet.New(1), schema: schema, options: options}
	m.sim.SetDefault(simnet.Link{Delay: 20 * time.Millisecond})
	return m
}

func (m *machines) add() *machine { return m.addOn(m.sim.AddNode()) }

func (m *machines) addOn(node *simnet.Node) *machine {
	profile, err := recoverable.MemoryProfile(node.Rand())
	check(m.t, err)
	p := &machine{node: node, profile: profile}
	m.all = append(m.all, p)
	return p
}

func (p *machine) context() context.Context {
	return simulated.On(context.Background(), p.node, p.profile)
}

// boot gives a machine a new world, and returns the options for its session.
func (m *machines) boot(p *machine, options []tandem.Option) []tandem.Option {
	world := ecs.NewWorld()
	p.world, p.events, p.invite, p.reply = &world, nil, "", ""
	return append(slices.Clone(m.options), options...)
}

func (m *machines) tryHost(p *machine, options ...tandem.Option) (err error) {
	options = m.boot(p, append(options, tandem.WithListen(":7777")))
	p.Session, err = tandem.Host(p.context(), arche.Bind(p.world), m.schema, options...)
	return err
}

func (m *machines) hostOn(p *machine, options ...tandem.Option) *machine {
	m.t.Helper()
	check(m.t, m.tryHost(p, options...))
	m.until(func() bool { return p.invite != "" })
	return p
}

func (m *machines) host(options ...tandem.Option) *machine { return m.hostOn(m.add(), options...) }

func (m *machines) dial(p *machine, invite string, options ...tandem.Option) *machine {
	m.t.Helper()
	options = m.boot(p, options)
	var err error
	p.Session, err = tandem.Join(p.context(), arche.Bind(p.world), m.schema, invite, options...)
	check(m.t, err)
	return p
}

func (m *machines) join(host *machine) *machine {
	m.t.Helper()
	return m.untilPlaying(m.dial(m.add(), host.invite))
}

func (m *machines) rejoin(p *machine) *machine {
	m.t.Helper()
	options := m.boot(p, nil)
	var err error
	p.Session, err = tandem.Rejoin(p.context(), arche.Bind(p.world), m.schema, options...)
	check(m.t, err)
	return p
}

func (p *machine) crash() *machine {
	p.node, p.Session = p.node.Restart(), nil
	return p
}

func (m *machines) tick() {
	for _, p := range m.all {
		if p.Session == nil || p.stalled {
			continue
		}
		for _, e := range p.Receive() {
			p.events = append(p.events, e)
			switch e.Kind {
			case tandem.EventInvite:
				p.invite = e.Code
			case tandem.EventReply:
				p.reply = e.Code
			}
		}
		if p.update != nil {
			p.update()
		}
		if p.State() != tandem.StateEnded {
			check(m.t, p.Send())
		}
	}
	m.sim.Advance(tandemtest.TickLength)
}

func (m *machines) run(d time.Duration) {
	for range d / tandemtest.TickLength {
		m.tick()
	}
}

// until returns how long it waited.
func (m *machines) until(done func() bool) time.Duration {
	m.t.Helper()
	start := m.sim.Elapsed()
	for ; !done(); m.tick() {
		if m.sim.Elapsed()-start > time.Minute {
			m.t.Fatal("still waiting after a minute")
		}
	}
	return m.sim.Elapsed() - start
}

func (m *machines) untilPlaying(p *machine) *machine {
	m.t.Helper()
	m.until(func() bool { check(m.t, p.Err()); return p.State() == tandem.StatePlaying })
	return p
}

// expectReturn checks that a guest is let in again within 2 s.
func (m *machines) expectReturn(p *machine) {
	m.t.Helper()
	p.events = nil
	took := m.until(func() bool { check(m.t, p.Err()); return toldOf(p.events, p.Me()) == "returned" })
	if took > 2*time.Second || p.State() != tandem.StatePlaying {
		m.t.Errorf("the guest is %v after %v", p.State(), took)
	}
}

func (m *machines) expectEnd(p *machine, want error, words ...string) {
	m.t.Helper()
	m.until(func() bool { return p.State() == tandem.StateEnded })
	failsWith(m.t, p.Err(), want)
	for _, word := range words {
		if p.Err() == nil || !strings.Contains(p.Err().Error(), word) {
			m.t.Errorf("%v does not say %q", p.Err(), word)
		}
	}
}

func (p *machine) spawn(policy tandem.Recoverable, x float32) tandem.NetworkID {
	builder := generic.NewMap3[tandem.Synced, tandem.Recoverable, Position](p.world)
	return p.NetworkID(builder.NewWith(&tandem.Synced{}, &policy, &Position{X: x}))
}

// partOf returns an entity's component, or nil.
func partOf[T any](p *machine, id tandem.NetworkID) *T {
	if entity, ok := p.Entity(id); ok {
		return (*T)(p.world.Get(entity, ecs.ComponentID[T](p.world)))
	}
	return nil
}

func (p *machine) owns(id tandem.NetworkID) bool {
	entity, ok := p.Entity(id)
	return ok && p.world.Has(entity, ecs.ComponentID[tandem.Mine](p.world))
}

func (p *machine) eventOf(kind tandem.EventKind) (last Event) {
	for _, e := range p.events {
		if e.Kind == kind {
			last = e
		}
	}
	return last
}
