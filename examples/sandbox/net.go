package main

import (
	"context"
	"errors"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

type (
	session = tandem.Session[ecs.Entity]
	event   = tandem.Event[ecs.Entity]
)

var schema, chat = newSchema()

func newSchema() (*tandem.Schema, *tandem.Message[Chat]) {
	s := tandem.NewSchema("tandem-sandbox")
	tandem.Replicate[Position](s, tandem.Interpolated())
	tandem.Replicate[Velocity](s)
	tandem.Replicate[Player](s)
	tandem.Replicate[Crate](s)
	tandem.ReplicateResource[Match](s)
	return s, tandem.NewMessage[Chat](s)
}

// peer is a game in a session.
type peer struct {
	*game
	session *session
	config  config
	// smooth is where to draw things. The rules use the true, newest positions.
	smooth *tandem.View[Position, ecs.Entity]
}

// open hosts, joins or rejoins, and returns at once.
func open(c config) (*peer, error) {
	world := ecs.NewWorld()
	p, err := openOn(&world, c)
	if err == nil && c.mode == "host" && c.load == "" {
		p.spawnPile(c.crates)
	}
	return p, err
}

// hostAfresh starts a new session on the world of one that has no host or standby left.
func (p *peer) hostAfresh() (*peer, error) {
	c := p.config
	c.mode, c.load = "host", ""
	if err := p.session.Close(); err != nil {
		return nil, err
	}
	return openOn(p.world, c)
}

func openOn(world *ecs.World, c config) (*peer, error) {
	ctx, binding := context.Background(), arche.Bind(world)
	var s *session
	var err error
	switch c.mode {
	case "host":
		s, err = tandem.Host(ctx, binding, schema, c.options()...)
	case "join":
		s, err = tandem.Join(ctx, binding, schema, c.code, c.options()...)
	default:
		s, err = tandem.Rejoin(ctx, binding, schema, c.options()...)
	}
	if err != nil {
		return nil, c.explain(err)
	}
	p, err := newPeer(world, s)
	p.config = c
	return p, err
}

func newPeer(world *ecs.World, s *session) (*peer, error) {
	smooth, err := tandem.NewView[Position](s)
	p := &peer{game: newGame(world), session: s, smooth: smooth}
	s.CheckTransfer(func(h tandem.Transfer[ecs.Entity]) bool {
		return h.By == h.From || h.By == h.To && p.mayTake(h.Entity)
	})
	return p, err
}

// play is what happens between the session's Receive and its Send.
func (p *peer) play(events []event, control func(*game) input) (err error) {
	s := p.session
	p.user = s.Me()
	p.survey()
	for _, e := range events {
		lost := e.Kind == tandem.EventDenied || e.Kind == tandem.EventOwnerChanged && e.Previous == p.user
		if lost && e.Entity == p.carried {
			p.carried = ecs.Entity{}
		}
	}
	if p.inSession() {
		p.spawnAvatar(uint8(slices.IndexFunc(s.Users(), func(u tandem.User) bool { return u.ID == p.user })))
	}
	p.step(control(p.game))

	if !p.wanted.IsZero() {
		err = s.Request(p.wanted)
	}
	for _, crate := range p.finished {
		err = errors.Join(err, s.Give(crate, tandem.Shared))
	}
	for _, entity := range p.jumped {
		err = errors.Join(err, s.Teleport(entity))
	}
	p.wanted, p.finished, p.jumped = ecs.Entity{}, p.finished[:0], p.jumped[:0]

	switch {
	case !s.IsHost():
	case s.State() == tandem.StateLobby && s.AllReady():
		p.match.start(s.Tick())
		err = errors.Join(err, s.Start())
	case p.referee(s.Tick()):
		err = errors.Join(err, s.ReturnToLobby())
	}
	return err
}

// inSession reports whether this peer holds the whole world and hears the host.
func (p *peer) inSession() bool {
	return p.session.State() == tandem.StateLobby || p.session.State() == tandem.StatePlaying
}
