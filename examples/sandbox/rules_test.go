package main

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// seated is a player on the simulated network.
type seated struct {
	*peer
	machine *tandemtest.Peer[ecs.World, ecs.Entity]
	bot     *bot
	next    input
}

func sit(t testing.TB, machine *tandemtest.Peer[ecs.World, ecs.Entity]) *seated {
	p, err := newPeer(machine.World, machine.Session)
	if err != nil {
		t.Fatal(err)
	}
	s := &seated{peer: p, machine: machine}
	machine.Update = func(events []event) {
		for _, e := range events {
			if errors.Is(e.Err, tandem.ErrWriteUndone) || errors.Is(e.Err, tandem.ErrWentWithHost) {
				t.Error(e)
			}
		}
		err := s.play(events, func(g *game) input {
			if s.bot != nil {
				return s.bot.play(g)
			}
			in := s.next
			s.next.grab, s.next.spawn = false, false
			return in
		})
		if err != nil {
			t.Error(err)
		}
	}
	return s
}

func pair(t testing.TB, crates int, options ...tandem.Option) (net *tandemtest.Network[ecs.World, ecs.Entity], host, guest *seated) {
	net = tandemtest.New(t, arche.ECS, schema, options...)
	net.SetLinks(tandemtest.Link{Delay: 50 * time.Millisecond})
	host = sit(t, net.Host())
	host.spawnPile(crates)
	guest = sit(t, net.Join())
	net.Run(2 * time.Second)
	return net, host, guest
}

// theCrate returns the only crate.
func (s *seated) theCrate() *body {
	s.survey()
	for i := range s.bodies {
		if s.bodies[i].crate != nil {
			return &s.bodies[i]
		}
	}
	return nil
}

func (s *seated) stand(at vec, facing float32) {
	s.survey()
	*s.me.pos = Position{at.x, at.y, facing}
}

func TestBotsKeepOwnersAndTheWorldComesToRest(t *testing.T) {
	net, host, guest := pair(t, 300)
	guest.spawnCrates(200)
	host.bot, guest.bot = &bot{}, &bot{}
	net.SetLinks(tandemtest.Link{Delay: 75 * time.Millisecond, Loss: 0.1})
	net.Run(8 * time.Second)
	host.bot, guest.bot = nil, nil
	net.Run(2 * time.Second)
	resting := host.session.Hash()
	net.Run(time.Second)
	if host.session.Hash() != resting || guest.session.Hash() != resting {
		t.Error("the world does not rest")
	}
	if host.owned != 1 || guest.owned != 201 || len(host.bodies) != 502 {
		t.Errorf("the host owns %d and the guest %d of %d", host.owned, guest.owned, len(host.bodies))
	}
}

func TestPushingAnothersCrateMovesItAndLeavesItTheirs(t *testing.T) {
	net, host, guest := pair(t, 1)
	was := host.theCrate().pos.at()
	guest.stand(was.plus(vec{50, 0}), 0)
	guest.next.move = vec{-1, 0}
	net.Run(time.Second / 2)
	if crate := host.theCrate(); crate.pos.X > was.x-30 || crate.owner.User != tandem.Shared {
		t.Errorf("the crate went from %v to %v, and is %q's", was, crate.pos.at(), crate.owner.User)
	}
}

func TestThrownPrizeStunsAndGoesBackToTheSession(t *testing.T) {
	net, host, guest := pair(t, 1)
	at := host.theCrate().pos.at()
	guest.stand(at.minus(vec{40, 0}), 0)
	host.stand(at.plus(vec{120, 0}), 0)
	guest.next.grab = true
	net.Run(time.Second / 2)
	if crate := host.theCrate(); !crate.crate.Held || crate.owner.User != guest.user {
		t.Fatalf("the crate is %+v, and %q's", crate.crate, crate.owner.User)
	}
	guest.next.grab = true
	net.Until(func() bool { return host.stunned > 0 })
	net.Run(3 * time.Second)
	if crate := guest.theCrate(); *crate.crate != (Crate{Points: 3}) || crate.owner.User != tandem.Shared {
		t.Errorf("the crate is %+v, and %q's", crate.crate, crate.owner.User)
	}
}

func TestPrizeOfAPlayerWhoDropsStaysInPlay(t *testing.T) {
	net, host, guest := pair(t, 1)
	guest.stand(host.theCrate().pos.at().minus(vec{40, 0}), 0)
	guest.next.grab = true
	net.Until(func() bool { return host.theCrate().crate.Held })
	guest.machine.Crash()
	net.Run(7 * time.Second)
	if crate := host.theCrate(); crate.crate.Held || *crate.owner != (tandem.Owner{User: tandem.Shared}) {
		t.Errorf("the crate is %+v, and %+v's", crate.crate, crate.owner)
	}
}

func TestOneOfTwoGrabsWins(t *testing.T) {
	net, host, guest := pair(t, 1)
	at := host.theCrate().pos.at()
	guest.stand(at.minus(vec{40, 0}), 0)
	host.stand(at.plus(vec{40, 0}), 3)
	guest.next.grab, host.next.grab = true, true
	net.Run(time.Second)
	if host.carried.IsZero() || !guest.carried.IsZero() {
		t.Errorf("the host carries %v and the guest %v", host.carried, guest.carried)
	}
}

func TestAnothersCrateCanBeTakenUnlessTheyAreAway(t *testing.T) {
	net, host, guest := pair(t, 0)
	guest.next.spawn = true
	net.Run(time.Second)
	host.stand(host.theCrate().pos.at().minus(vec{40, 0}), 0)
	guest.machine.Crash()
	net.Until(func() bool { return host.theCrate().owner.Away })
	host.next.grab = true
	net.Run(time.Second)

	guest.machine.Rejoin()
	guest = sit(t, guest.machine)
	net.Run(3 * time.Second)
	if guest.owned != 2 || len(host.players) != 2 {
		t.Fatalf("the guest owns %d, and there are %d avatars", guest.owned, len(host.players))
	}
	host.next.grab = true
	net.Run(time.Second)
	if guest.owned != 1 || host.owned != 2 {
		t.Errorf("the host owns %d and the guest %d", host.owned, guest.owned)
	}
}

func TestMatchIsWonInTwoRoundsAndCanBePlayedAgain(t *testing.T) {
	net, host, guest := pair(t, windowCrates, tandem.WithLobby())
	guest.bot = &bot{}
	begin := func() {
		t.Helper()
		for _, s := range []*seated{host, guest} {
			if net.Run(time.Second); guest.session.State() != tandem.StateLobby {
				t.Fatalf("%v before all are ready", guest.session.State())
			}
			if err := s.session.SetReady(true); err != nil {
				t.Fatal(err)
			}
		}
		net.Run(2 * time.Second)
		if m := guest.match; m.Phase != countdown || m.Round != 1 || m.Wins != [seats]uint8{} || guest.scores() != [seats]int{} {
			t.Fatalf("the match is %+v, with scores %v", m, guest.scores())
		}
	}
	begin()
	net.Run(102 * time.Second)
	if m := guest.match; m.Phase != matchOver || m.Winner != 1 || m.Wins[1] != 2 || len(guest.bodies) != windowCrates+2 {
		t.Fatalf("the match is %+v", m)
	}
	t.Log("the bot scored", guest.scores()[1])
	net.Run(6 * time.Second)
	begin()
}

func TestEqualScoresAreADraw(t *testing.T) {
	for points, want := range map[[seats]int]int8{{}: nobody, {2, 2, 1}: nobody, {2, 2, 3}: 2, {1}: 0} {
		if got := leader(points); got != want {
			t.Errorf("%v: seat %d leads, want %d", points, got, want)
		}
	}
}

// BenchmarkTick is one tick of a host and a guest together, both bots.
func BenchmarkTick(b *testing.B) {
	for _, crates := range []int{windowCrates, 5000} {
		b.Run(fmt.Sprint("crates=", crates), func(b *testing.B) {
			net, host, guest := pair(b, crates)
			host.bot, guest.bot = &bot{}, &bot{}
			for b.Loop() {
				net.Tick()
			}
		})
	}
}

func TestHostRefusesARequestForAHeldCrateOrAnAvatar(t *testing.T) {
	net, host, guest := pair(t, 1)
	host.stand(host.theCrate().pos.at().plus(vec{40, 0}), 3)
	host.next.grab = true
	net.Run(time.Second)
	for _, b := range guest.bodies {
		if err := guest.session.Request(b.entity); err != nil {
			t.Fatal(err)
		}
	}
	if net.Run(time.Second); host.owned != 2 || guest.owned != 1 {
		t.Errorf("the host owns %d and the guest %d", host.owned, guest.owned)
	}
}
