package tandemtest

import (
	"context"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/internal/simnet"
	"github.com/tandem/tandem/recoverable"
)

// Event is an event of a session on an arche world.
type Event = tandem.Event[ecs.Entity]

// Peer is one player's machine.
type Peer struct {
	World   *ecs.World
	Session *tandem.Session[ecs.Entity]
	// Update, if set, is the game's systems. It runs between Receive and Send.
	Update func(events []Event)
	// Events collects the session's events. The test may empty it.
	Events []Event
	// Stalled stops the game's loop, as loading a level does. The peer stays connected.
	Stalled bool

	net      *Network
	schema   *tandem.Schema
	node     *simnet.Node
	profile  *recoverable.Profile
	options  []tandem.Option
	crashed  bool
	dropping []*Peer
	spawned  map[Entity]ecs.Entity
}

func (n *Network) newPeer(options []tandem.Option) *Peer {
	n.t.Helper()
	p := &Peer{net: n, schema: n.schema, node: n.sim.AddNode(), options: slices.Concat(n.options, options)}
	var err error
	p.profile, err = recoverable.MemoryProfile(p.node.Rand())
	p.must(err)
	n.peers = append(n.peers, p)
	return p
}

// boot gives the peer a new world, and returns the options for its session.
func (p *Peer) boot() []tandem.Option {
	world := ecs.NewWorld()
	p.World, p.Events, p.crashed, p.spawned = &world, nil, false, map[Entity]ecs.Entity{}
	return append([]tandem.Option{tandem.WithSimulation(p.node, p.profile)}, p.options...)
}

func (p *Peer) host() {
	p.net.t.Helper()
	options := p.boot()
	p.opened(tandem.Host(context.Background(), arche.Bind(p.World), p.schema, options...))
}

func (p *Peer) join() {
	p.net.t.Helper()
	options := p.boot()
	p.opened(tandem.Join(context.Background(), arche.Bind(p.World), p.schema, p.net.invite, options...))
}

func (p *Peer) opened(session *tandem.Session[ecs.Entity], err error) {
	p.net.t.Helper()
	p.Session = session
	p.must(err)
}

func (p *Peer) must(err error) {
	p.net.t.Helper()
	if err != nil {
		p.net.t.Fatalf("tandemtest: %v", err)
	}
}

func (p *Peer) running() bool {
	return !p.crashed && !p.Stalled && p.Session.State() != tandem.StateEnded
}

func (p *Peer) tick() {
	if p.crashed || p.Stalled {
		return
	}
	events := p.Session.Receive()
	p.Events = append(p.Events, events...)
	for _, event := range events {
		if event.Kind == tandem.EventInvite {
			p.net.invite = event.Code
		}
	}
	if p.Update != nil {
		p.Update(events)
	}
	if len(p.dropping) > 0 {
		p.net.sim.Filter(func(d simnet.Datagram) bool {
			return !slices.ContainsFunc(p.dropping, func(to *Peer) bool { return to.node == d.To })
		})
		defer func() {
			p.net.sim.Filter(nil)
			p.dropping = nil
		}()
	}
	if err := p.Session.Send(); err != nil && p.running() {
		p.must(err)
	}
}

// User returns the ID of the peer's user.
func (p *Peer) User() tandem.UserID { return p.Session.User() }

// Crash ends the peer without a word, as kill -9 does.
func (p *Peer) Crash() {
	p.node.Kill()
	p.crashed = true
}

// Rejoin starts the game again, after a crash or a Close, as the same user. It has
// a new World and a new Session, which rejoins from the resume ticket.
func (p *Peer) Rejoin() {
	p.net.t.Helper()
	p.node = p.node.Restart()
	options := p.boot()
	p.opened(tandem.Rejoin(context.Background(), arche.Bind(p.World), p.schema, options...))
}

// EventsOf returns the collected events of one kind.
func (p *Peer) EventsOf(kind tandem.EventKind) (events []Event) {
	for _, event := range p.Events {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

// Received returns the messages of one type among a peer's collected events.
func Received[T any](p *Peer, message *tandem.Message[T]) (values []T) {
	for _, event := range p.EventsOf(tandem.EventMessage) {
		if value, ok := message.Open(event.Message); ok {
			values = append(values, value)
		}
	}
	return values
}
