package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/internal/simnet"
)

func (s *session) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *session) randomLink() simnet.Link {
	link := simnet.Link{Delay: s.upTo(100 * time.Millisecond), Jitter: s.upTo(30 * time.Millisecond), MTU: 1280}
	if s.random.IntN(2) == 0 {
		link.Loss, link.Reorder, link.Duplicate = s.random.Float64()/5, s.random.Float64()/10, s.random.Float64()/10
	}
	if s.random.IntN(3) == 0 {
		link.BurstLoss, link.BurstLen = 0.01, 20
	}
	if s.random.IntN(4) == 0 {
		link.Rate = 8000 + s.random.IntN(30_000)
	}
	return link
}

func (s *session) disturbNetwork() {
	a, b := s.anyPlayer(), s.anyPlayer()
	switch s.random.IntN(9) {
	case 0, 1:
		link := s.randomLink()
		s.note("links become %+v", link)
		s.net.SetDefault(link)
	case 2:
		s.note("%s is cut off", a.name)
		a.node.Cut()
	case 3:
		s.note("%s can't reach %s", a.name, b.name)
		s.net.CutOneWay(a.node, b.node)
	case 4:
		side := s.random.IntN(len(s.players))
		s.note("the first %d are split from the rest", side)
		for _, here := range s.players[:side] {
			for _, there := range s.players[side:] {
				s.net.Cut(here.node, there.node)
			}
		}
	case 5:
		s.note("%s has a new address", a.name)
		a.node.Move()
	default:
		s.note("cuts are mended")
		s.net.HealAll()
	}
}

func (s *session) disturb(p *player) {
	switch fault := s.random.IntN(8); {
	case !p.begun:
	case !p.live():
		p.stop()
		p.start()
	case p.IsHost() && s.secrets && fault < 2:
		s.note("%s saves, crashes and loads", p.name)
		s.expect(p.Save(s.save))
		p.stop()
		p.host(tandem.WithSave(s.save))
	case fault >= 4:
		p.stalledUntil = s.net.Elapsed() + s.upTo(time.Duration(fault-3)*time.Second/2)
		s.note("%s stalls until %.3fs", p.name, p.stalledUntil.Seconds())
	case p.IsHost() && s.secrets, s.lastHope(p):
	case fault < 2:
		s.note("%s crashes", p.name)
		p.stop()
	case fault == 2:
		s.note("%s quits", p.name)
		s.expect(p.Close())
	case p.IsHost():
		s.note("%s hands over", p.name)
		s.expect(p.HandOver(""), tandem.ErrNoStandby, tandem.ErrNoMajority)
	}
}

func (p *player) couldHost() bool {
	return p.hosts() || p.live() && p.State() != tandem.StateConnecting && slices.Contains(p.Standbys(), p.User())
}

// lastHope reports whether the session would end with this player.
func (s *session) lastHope(p *player) bool {
	return !slices.ContainsFunc(s.players, func(other *player) bool { return other != p && other.couldHost() })
}

// rescue does what players do when they have waited for long: start the game
// again, ask for a new invite, or take over.
// It reports whether anybody is left who holds the world.
func (s *session) rescue() (hope bool) {
	const patience = 12 * time.Second
	host := slices.IndexFunc(s.players, (*player).hosts)
	hosted := host >= 0
	if hosted && s.players[host].invite != "" {
		s.invite = s.players[host].invite
	}
	for _, p := range s.players {
		waited := s.net.Elapsed()-p.since > patience
		switch {
		case !p.live() && hosted:
			failed := p.Session != nil && p.Err() != nil
			if p.stop(); failed {
				p.join()
			} else {
				p.start()
			}
		case !p.live():
		case p.playing() || !waited:
			hope = true
		case hosted:
			s.note("%s pastes a new invite: %v", p.name, p.Accept(s.invite))
			p.since = s.net.Elapsed()
		default:
			err := p.TakeOver()
			if hope = hope || !errors.Is(err, tandem.ErrNotStandby); err == nil {
				s.note("%s takes over", p.name)
				s.forked, hosted = true, true
			}
		}
	}
	return hope || hosted
}
