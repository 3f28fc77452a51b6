package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/internal/simnet"
	"github.com/tandem/tandem/recoverable"
)

// player is one machine. Its Session is nil while its game is not running.
type player struct {
	*tandem.Session[ecs.Entity]
	s       *session
	name    string
	node    *simnet.Node
	profile *recoverable.Profile
	world   *ecs.World
	invite  string
	begun   bool
	// run numbers each start of a game, and sent counts that run's letters.
	run, sent    int32
	heard        map[int32]int32
	stalledUntil time.Duration
	// since is when the state last changed, or a code was last pasted.
	since time.Duration
}

func (s *session) newPlayer(i int) *player {
	p := &player{s: s, name: fmt.Sprint("p", i), node: s.net.AddNode()}
	p.node.SetDrift(s.random.Float64()/50 - 0.01)
	var err error
	p.profile, err = recoverable.MemoryProfile(p.node.Rand())
	s.expect(err)
	return p
}

func (p *player) boot(options ...tandem.Option) []tandem.Option {
	world := ecs.NewWorld(16)
	p.s.runs++
	p.world, p.begun, p.run, p.sent, p.heard, p.since = &world, true, p.s.runs, 0, map[int32]int32{}, p.s.net.Elapsed()
	p.s.senders[p.run] = p.profile.User()
	return append(options, tandem.WithSimulation(p.node, p.profile), tandem.WithListen(":7777"))
}

func (p *player) host(options ...tandem.Option) {
	options = p.boot(options...)
	var err error
	p.Session, err = tandem.Host(context.Background(), arche.Bind(p.world), p.s.schema, options...)
	p.s.expect(err)
}

// start rejoins if there is a ticket, as a game would, and else uses the invite.
func (p *player) start() {
	options := p.boot()
	var err error
	if p.Session, err = tandem.Rejoin(context.Background(), arche.Bind(p.world), p.s.schema, options...); errors.Is(err, tandem.ErrNoTicket) {
		p.join()
		return
	}
	p.s.expect(err)
	p.s.note("%s rejoins", p.name)
}

func (p *player) join() {
	options := p.boot()
	var err error
	p.Session, err = tandem.Join(context.Background(), arche.Bind(p.world), p.s.schema, p.s.invite, options...)
	p.s.expect(err)
	p.s.note("%s joins", p.name)
}

func (p *player) stop() { p.node, p.Session = p.node.Restart(), nil }

func (p *player) live() bool    { return p.Session != nil && p.State() != tandem.StateEnded }
func (p *player) playing() bool { return p.Session != nil && p.State() == tandem.StatePlaying }
func (p *player) hosts() bool   { return p.live() && p.IsHost() }

func (p *player) tick(acting bool) {
	if p.Session == nil || p.s.net.Elapsed() < p.stalledUntil {
		return
	}
	for _, event := range p.Receive() {
		p.handle(event)
	}
	if !p.live() {
		return
	}
	p.checkWorld()
	if acting && p.State() != tandem.StateConnecting && p.s.random.IntN(3) == 0 {
		p.act()
	}
	p.s.expect(p.Send())
}

func (p *player) handle(event tandem.Event[ecs.Entity]) {
	s := p.s
	switch event.Kind {
	case tandem.EventInvite:
		p.invite, s.invite = event.Code, event.Code
	case tandem.EventState:
		p.since = s.net.Elapsed()
		s.note("%s is %v", p.name, event.State)
	case tandem.EventHostChanged:
		s.note("%s has a new host, %s", p.name, s.nameOf(event.User))
	case tandem.EventMessage, tandem.EventInDoubt:
		p.checkLetter(event)
	case tandem.EventWarning:
		s.expect(event.Err, tandem.ErrNoMajority, tandem.ErrGaveWay)
	case tandem.EventEnded:
		s.note("%s has ended: %v", p.name, event.Err)
		s.expect(event.Err, tandem.ErrHostLeft, tandem.ErrHostLost, tandem.ErrSessionGone)
	default:
		if event.Reason == tandem.ReasonFault {
			s.fail("%s takes %s for faulty", p.name, s.nameOf(event.User))
		}
	}
}

func (s *session) nameOf(user tandem.UserID) string {
	for _, p := range s.players {
		if p.profile.User() == user {
			return p.name
		}
	}
	return "the session"
}

func get[T any](p *player, e ecs.Entity) *T { return (*T)(p.world.Get(e, ecs.ComponentID[T](p.world))) }

func has[T any](p *player, e ecs.Entity) bool { return p.world.Has(e, ecs.ComponentID[T](p.world)) }

func set[T any](p *player, e ecs.Entity, value T) {
	if !has[T](p, e) {
		p.world.Add(e, ecs.ComponentID[T](p.world))
	}
	*get[T](p, e) = value
}

func (p *player) entities() (all []ecs.Entity) {
	for query := p.world.Query(ecs.All(ecs.ComponentID[tandem.Owner](p.world))); query.Next(); {
		all = append(all, query.Entity())
	}
	return all
}

// act does one of the things that games do.
func (p *player) act() {
	s, all := p.s, p.entities()
	action, other := s.random.IntN(100), s.anyPlayer().profile.User()
	if action < 10 {
		p.sent++
		s.expect(s.letter.Send(p.ToAll(), Letter{p.run, p.sent}))
		return
	}
	if action < 16 && len(all) < 60 || len(all) == 0 {
		p.spawn()
		return
	}
	e := all[s.random.IntN(len(all))]
	switch id, mine := p.NetworkID(e), has[tandem.Mine](p, e); {
	case action < 20 && (mine || p.IsHost()):
		s.despawned[id] = true
		p.world.RemoveEntity(e)
	case action < 26:
		s.expect(p.Give(e, []tandem.UserID{other, ""}[action%2]), tandem.ErrNotOwner, tandem.ErrNoUser)
	case action < 32:
		s.expect(p.Request(e))
	case action < 45 && s.secrets && p.IsHost() && !s.vaults[id]:
		s.hiddenFrom[id] = []tandem.UserID{other}[:action%2]
		s.expect(p.SetVisibility(e, tandem.Visibility{Everyone: true, Except: s.hiddenFrom[id]}))
	case !mine:
	case action < 50 && has[Tag](p, e):
		p.world.Remove(e, ecs.ComponentID[Tag](p.world))
	case action < 56:
		set(p, e, Tag{fmt.Sprint(action, p.name)})
	case action < 60 && !s.secrets:
		set(p, e, Link{all[s.random.IntN(len(all))]})
	default:
		p.write(e)
	}
}

func (p *player) spawn() {
	s, e := p.s, p.world.NewEntity(ecs.ComponentID[tandem.Synced](p.world))
	if s.random.IntN(3) > 0 {
		set(p, e, tandem.Recoverable{WhileAway: tandem.Absence(s.random.IntN(3)), Reclaim: s.random.IntN(2) == 0})
	}
	if s.secrets && s.random.IntN(3) == 0 {
		set(p, e, Secret{})
	}
	if s.secrets && p.IsHost() && s.random.IntN(3) == 0 {
		s.vaults[p.NetworkID(e)] = true
		s.expect(p.SetVisibility(e, tandem.Visibility{}))
	}
	p.write(e)
}

func (p *player) write(e ecs.Entity) {
	n := int32(len(p.s.wrote))
	p.s.wrote = append(p.s.wrote, p.NetworkID(e))
	set(p, e, Stamp{n})
	set(p, e, Place{float32(n)})
	if p.s.secrets && has[Secret](p, e) {
		set(p, e, Secret{n})
	}
}
