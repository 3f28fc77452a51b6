package main

import (
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

func TestBotsScoreOnADedicatedServerOverAFarLink(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, newSchema(), arenaOptions...)
	net.SetLinks(tandemtest.Link{Delay: 75 * time.Millisecond, Jitter: 30 * time.Millisecond, Loss: 0.05})
	playing, seed := true, uint64(0)
	start := func(p *tandemtest.Peer[ecs.World, ecs.Entity]) *game {
		seed++
		g, err := newGame(p.World, p.Session, seed)
		if err != nil {
			t.Fatal(err)
		}
		bot := g.bot()
		p.Update = func(events []tandem.Event[ecs.Entity]) {
			for _, event := range events {
				if event.Kind == tandem.EventWarning {
					t.Error(event)
				}
			}
			err := g.play(events, func() Input {
				if playing {
					return bot()
				}
				return Input{}
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		return g
	}
	server := start(net.Host(tandem.WithDedicated()))
	guests := []*game{start(net.Join()), start(net.Join())}
	net.Run(time.Minute)
	playing = false
	net.Run(5 * time.Second)

	net.ExpectAgreement()
	if n := server.session.Stats().Entities; n != 2 {
		t.Errorf("the server has %d entities, want the two ships", n)
	}
	for _, g := range guests {
		ship, ok := g.shipOf(g.session.Me())
		if !ok {
			t.Fatal("a guest has no ship")
		}
		// Each time that a ship is destroyed, its guest has guessed wrong.
		score, corrections := get[Record](g, ship).Score, g.session.Stats().Corrections
		if t.Logf("scored %d, with %d corrections", score, corrections); score < 8 || corrections > 36 {
			t.Error("want a score of 8 or more, and at most 1% of ticks corrected")
		}
	}
}
