package simulation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
)

// ledger is what the checks remember.
type ledger struct {
	// wrote holds the entity to which each number was written.
	wrote []tandem.NetworkID
	// vaults have been hidden from all but their owner since their spawn.
	vaults, despawned map[tandem.NetworkID]bool
	hiddenFrom        map[tandem.NetworkID][]tandem.UserID
	// safe holds the Recoverable entities that every running peer has held at once.
	safe    map[tandem.NetworkID]bool
	senders map[int32]tandem.UserID
	// contested counts the ticks for which two hosts have claimed a majority.
	contested int
	forked    bool
}

func newLedger() ledger {
	return ledger{
		vaults: map[tandem.NetworkID]bool{}, despawned: map[tandem.NetworkID]bool{}, safe: map[tandem.NetworkID]bool{},
		hiddenFrom: map[tandem.NetworkID][]tandem.UserID{}, senders: map[int32]tandem.UserID{},
	}
}

// checkWorld fails on a value that nobody wrote, or that this peer may not see.
func (p *player) checkWorld() {
	s := p.s
	for _, e := range p.entities() {
		id, owner, n := p.NetworkID(e), get[tandem.Owner](p, e).User, get[Stamp](p, e).N
		trusted := p.IsHost() || owner == p.User()
		switch {
		case n < 0 || int(n) >= len(s.wrote) || s.wrote[n] != id || get[Place](p, e).X != float32(n):
			s.fail("%s holds a value of %x that was never written: %d and %v", p.name, id, n, *get[Place](p, e))
		case s.vaults[id] && !trusted:
			s.fail("%s sees %x, which is hidden", p.name, id)
		case s.secrets && has[Secret](p, e) && get[Secret](p, e).N != map[bool]int32{true: n}[trusted]:
			s.fail("%s holds the secret %d of %x, which is %s's and has stamp %d", p.name, get[Secret](p, e).N, id, s.nameOf(owner), n)
		case has[tandem.Mine](p, e) && !trusted:
			s.fail("%s writes %x, which is %s's", p.name, id, s.nameOf(owner))
		}
	}
}

// checkLetter fails on a message that is forged, repeated or out of order.
func (p *player) checkLetter(event tandem.Event[ecs.Entity]) {
	letter, _ := p.s.letter.Open(event.Message)
	if event.Kind == tandem.EventInDoubt {
		if letter.Run != p.run {
			p.s.fail("%s is given back %v, which it never sent", p.name, letter)
		}
		return
	}
	if event.User != p.s.senders[letter.Run] || letter.N <= p.heard[letter.Run] {
		p.s.fail("%s gets %v from %s after number %d", p.name, letter, p.s.nameOf(event.User), p.heard[letter.Run])
	}
	p.heard[letter.Run] = letter.N
}

func (s *session) checkTick() {
	// HasMajority lags by 3 s of ticks. The election's own tests check each instant.
	const lag = 200
	var leader, rival *player
	for _, p := range s.players {
		if p.hosts() && p.HasMajority() && s.net.Elapsed() >= p.stalledUntil {
			leader, rival = p, leader
		}
	}
	if s.contested++; rival == nil || s.forked {
		s.contested = 0
	} else if s.contested > lag {
		s.fail("%s and %s both have a majority", leader.name, rival.name)
	}
	if leader == nil || rival != nil || s.net.Elapsed()/tickLength%30 != 0 {
		return
	}
	for _, e := range leader.entities() {
		id := leader.NetworkID(e)
		lacks := func(p *player) bool {
			if !p.live() || s.secrets {
				return false
			}
			_, held := p.Entity(id)
			return !held
		}
		if has[tandem.Recoverable](leader, e) && !slices.ContainsFunc(s.players, lacks) {
			s.safe[id] = true
		}
	}
}

// disagreement says why the session is not yet whole and at rest.
func (s *session) disagreement() error {
	var host *player
	for _, p := range s.players {
		switch {
		case !p.playing():
			return fmt.Errorf("%s is not playing", p.name)
		case !p.Delivered():
			return fmt.Errorf("%s is still sending", p.name)
		case p.IsHost() && host != nil:
			return fmt.Errorf("%s and %s both host", host.name, p.name)
		case p.IsHost():
			host = p
		}
	}
	if host == nil {
		return errors.New("nobody hosts")
	}
	for _, p := range s.players {
		if user, _ := host.Lookup(p.User()); p.Info().Host != host.User() || user.Presence != tandem.PresenceConnected {
			return fmt.Errorf("%s is not with %s", p.name, host.name)
		}
	}
	return nil
}

// checkAtRest fails unless all hold what the host holds and they may see, and each
// entity has one writer.
func (s *session) checkAtRest() {
	host := s.players[slices.IndexFunc(s.players, (*player).hosts)]
	for id := range s.safe {
		if _, held := host.Entity(id); !held && !s.despawned[id] {
			s.fail("the Recoverable entity %x is lost", id)
		}
	}
	for _, p := range s.players {
		seen := 0
		for _, original := range host.entities() {
			if s.checkCopy(p, host, original) {
				seen++
			}
		}
		if seen != len(p.entities()) || !s.secrets && p.Hash() != host.Hash() {
			s.fail("%s holds %d entities, not %d, or has another hash than %s", p.name, len(p.entities()), seen, host.name)
		}
	}
}

func (s *session) checkCopy(p, host *player, original ecs.Entity) bool {
	id, owner := host.NetworkID(original), *get[tandem.Owner](host, original)
	e, held := p.Entity(id)
	visible := p == host || owner.User == p.User() || !s.vaults[id] && !slices.Contains(s.hiddenFrom[id], p.User())
	writes := owner.User == p.User() || owner.User == "" && p == host
	switch {
	case held != visible:
		s.fail("%s holds %x of %s: %v", p.name, id, s.nameOf(owner.User), held)
	case !held:
	case *get[tandem.Owner](p, e) != owner || owner.Away || has[tandem.Mine](p, e) != writes:
		s.fail("%s takes %x for %v's, with Mine %v, and the host for %v's", p.name, id, *get[tandem.Owner](p, e), has[tandem.Mine](p, e), owner)
	case *get[Stamp](p, e) != *get[Stamp](host, original) || fmt.Sprint(get[Tag](p, e)) != fmt.Sprint(get[Tag](host, original)):
		s.fail("%s holds other values of %x, which is %s's, than the host %s", p.name, id, s.nameOf(owner.User), host.name)
	}
	return held
}
