package simulation

import (
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
)

type (
	// Stamp and Place are written together, with a number that is never used again.
	Stamp struct{ N int32 }
	Place struct {
		X float32 `tandem:"step=1"`
		// Noise is zero unless the entity is hidden from every guest.
		Noise int32
	}
	// Tag holds a write's mark.
	Tag struct{ Text string }
	// Secret holds the number of the Stamp, and the mark of some write.
	Secret struct {
		N int32 `tandem:"owner"`
		// Noise is zero unless the host's player owns the entity.
		Noise int32  `tandem:"owner"`
		Text  string `tandem:"owner"`
	}
	Link struct{ To ecs.Entity }
	// Letter is numbered in the order of sending, across all players.
	Letter struct {
		N       int32
		Padding string
	}
)

// game is one kind of game.
type game struct {
	name   string
	schema *tandem.Schema
	letter *tandem.Message[Letter]
	// A game with secrets hides entities and fields. It migrates only if it names
	// standbys, and otherwise its host comes back from a save.
	secrets, migrates bool
}

func newGame(name string, secrets, migrates bool) game {
	g := game{name: name, schema: tandem.NewSchema("simulation"), secrets: secrets, migrates: migrates}
	g.letter = tandem.NewMessage[Letter](g.schema)
	tandem.Replicate[Stamp](g.schema)
	tandem.Replicate[Place](g.schema)
	tandem.Replicate[Tag](g.schema)
	tandem.Replicate[Link](g.schema)
	if secrets {
		tandem.Replicate[Secret](g.schema)
	}
	return g
}

var (
	openGame = newGame("no secrets", false, true)
	games    = [...]game{openGame, openGame, newGame("secrets and one host", true, false), newGame("secrets and named standbys", true, true)}
)

// maxEntities keeps a seed cheap, and is enough for a page to be sent whole.
const maxEntities = 50

// act does one of the things that games do.
func (p *player) act() {
	s := p.s
	s.actions++
	action, other := s.random.IntN(100), s.anyPlayer()
	if action < 12 {
		p.post(other)
		return
	}
	if action < 20 && len(p.held) < maxEntities || len(p.held) == 0 {
		p.spawn()
		return
	}
	h := p.held[s.random.IntN(len(p.held))]
	switch e, th := h.entity, h.thing; {
	case action < 23 && (h.mine || p.IsHost()):
		s.happened["despawn"], th.despawned = true, true
		s.noteAbout(th, "%v removes %v", p, th)
		p.world.RemoveEntity(e)
	case action < 29:
		p.give(h, []tandem.UserID{other.user, ""}[action%2])
	case action < 35:
		s.noteAbout(th, "%v asks for %v", p, th)
		s.expect(p.Request(e))
		p.awaitAnswer(h, p.user)
	case action < 47 && !s.migrates && p.IsHost():
		p.scrub(h)
		p.show(e, th, []crowd{everyone, everyone &^ other.bit, other.bit, 0}[action%4])
	case !h.mine:
	case action < 51 && p.world.Has(e, p.ids.tag):
		p.world.Remove(e, p.ids.tag)
	case action < 56 && !s.secrets:
		*add[Link](p, e, p.ids.link) = Link{p.held[s.random.IntN(len(p.held))].entity}
	default:
		p.write(e, th, action < 70)
	}
}

func (p *player) spawn() {
	s, e := p.s, p.world.NewEntity(p.ids.synced, p.ids.stamp, p.ids.place)
	th := &thing{number: len(s.things), id: p.NetworkID(e), viewers: everyone, savedViewers: everyone, spawned: s.net.Elapsed(), kept: p.IsHost()}
	s.things, s.happened["spawn"] = append(s.things, th), true
	if th.recoverable = s.random.IntN(3) > 0; th.recoverable {
		if s.random.IntN(4) == 0 {
			th.keepFor = time.Second + s.upTo(5*time.Second)
		}
		*add[tandem.Recoverable](p, e, p.ids.recoverable) = tandem.Recoverable{
			WhileAway: tandem.Absence(s.random.IntN(3)), Reclaim: s.random.IntN(2) == 0, KeepFor: th.keepFor,
		}
	}
	s.noteAbout(th, "%v spawns %v: Recoverable %v, kept for %v", p, th, th.recoverable, th.keepFor)
	if s.secrets && s.random.IntN(2) == 0 {
		p.world.Add(e, p.ids.secret)
	}
	if s.secrets && p.IsHost() && s.random.IntN(2) == 0 {
		p.show(e, th, 0)
	}
	p.write(e, th, true)
}

// write gives an entity a new number. With marked set, its strings change too,
// which makes the write a record.
func (p *player) write(e ecs.Entity, th *thing, marked bool) {
	s, n := p.s, int32(len(p.s.writes))
	s.writes, s.happened["write"] = append(s.writes, write{th, p.bit}), true
	s.noteAbout(th, "%v writes %d to %v", p, n, th)
	var noise int32
	if th.kept && !s.migrates {
		noise = n + 1 + s.salt
	}
	place := Place{X: float32(n)}
	if th.viewers == 0 && noise != 0 {
		place.Noise, s.happened["value for the host alone"] = noise, true
	}
	*(*Stamp)(p.world.Get(e, p.ids.stamp)), *(*Place)(p.world.Get(e, p.ids.place)) = Stamp{n}, place
	if marked {
		*add[Tag](p, e, p.ids.tag) = Tag{fmt.Sprintf(markFormat, markPublic, n)}
	}
	if secret := (*Secret)(p.world.Get(e, p.ids.secret)); secret != nil {
		if secret.N, secret.Noise = n, noise; marked {
			secret.Text = fmt.Sprintf(markFormat, markSecret, n)
		}
	}
}

// scrub takes the noise out of an entity that guests may be about to see.
func (p *player) scrub(h holding) {
	(*Place)(p.world.Get(h.entity, p.ids.place)).Noise = 0
}

func (p *player) give(h holding, to tandem.UserID) {
	s := p.s
	if p.IsHost() {
		p.scrub(h)
		if secret := (*Secret)(p.world.Get(h.entity, p.ids.secret)); secret != nil {
			secret.Noise = 0
		}
		h.thing.kept = false
	}
	if s.expect(p.Give(h.entity, to), tandem.ErrNotOwner, tandem.ErrNoUser) {
		s.noteAbout(h.thing, "%v gives %v to %v", p, h.thing, s.playerOf(to))
		if p.awaitAnswer(h, to); p.hosting {
			s.allow(h.thing, s.bitOf(to)) // it may pass on again within this Send
		}
	}
}

// show says who sees an entity.
func (p *player) show(e ecs.Entity, th *thing, viewers crowd) {
	s, rule := p.s, tandem.Visibility{Everyone: viewers > everyone/2}
	for _, other := range s.players {
		if sees := viewers&other.bit != 0; sees && !rule.Everyone {
			rule.Users = append(rule.Users, other.user)
		} else if !sees && rule.Everyone {
			rule.Except = append(rule.Except, other.user)
		}
	}
	th.viewers, s.happened["hiding"] = viewers, true
	s.noteAbout(th, "%v shows %v to %v", p, th, viewers)
	s.expect(p.SetVisibility(e, rule))
}

// add returns an entity's component, which it adds if need be.
func add[T any](p *player, e ecs.Entity, id ecs.ID) *T {
	if !p.world.Has(e, id) {
		p.world.Add(e, id)
	}
	return (*T)(p.world.Get(e, id))
}
