package tandem_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/tandemtest"
)

// hookLog records a peer's spawns and despawns of Health, from now on.
func hookLog(net *Network, p *Peer) *strings.Builder {
	var log strings.Builder
	tandem.OnSpawn(p.Session, func(_ ecs.Entity, h *Health) { fmt.Fprint(&log, "+", h.HP) })
	tandem.OnDespawn(p.Session, func(e ecs.Entity, h *Health, _ tandem.Reason) {
		if fmt.Fprint(&log, "-", h.HP); !p.World.Alive(e) {
			log.WriteString("(dead)")
		}
	})
	net.Tick()
	log.Reset()
	return &log
}

func TestDespawnsComeBeforeTheSameTicksSpawnsOnEveryPeer(t *testing.T) {
	for maker := range 2 {
		net, host, ann, bob := trio(t)
		peers := []*Peer{host, ann, bob}
		old := peers[maker].Spawn(Health{1})
		net.Settle()
		logs := []*strings.Builder{hookLog(net, host), hookLog(net, ann), hookLog(net, bob)}
		bob.Events = nil

		peers[maker].Despawn(old)
		next := peers[maker].Spawn(Health{2})
		check(t, say.Send(peers[maker].Session.ToAll(), Say{About: peers[maker].Local(next)}))
		net.Settle()
		for i, log := range logs {
			if i == maker {
				equal(t, "the maker's hooks", log.String(), "-1(dead)+2")
			} else {
				equal(t, "another's hooks", log.String(), "-1+2")
			}
		}
		equal(t, "events", fmt.Sprint(story(bob)), "[despawned spawned message]")
	}
}

func TestOnlyADespawnThatAMessageRefersToWaits(t *testing.T) {
	net, _, ann, bob := trio(t)
	cited, other := ann.Spawn(Health{1}), ann.Spawn(Health{2})
	net.Settle()
	log, there := hookLog(net, bob), bob.Local(cited)

	// The host only passes this on, and never opens it.
	check(t, say.Send(ann.Session.ToUser(bob.User()), Say{About: ann.Local(cited)}))
	ann.Despawn(cited)
	ann.Despawn(other)
	ann.Spawn(Health{3})
	net.Settle()
	equal(t, "hooks", log.String(), "-2+3-1")
	equal(t, "the message's entity", tandemtest.Received(bob, say)[0].About, there)
}

func TestAMessageReachesTheOwnerOfAnEntityThatGoesInItsTick(t *testing.T) {
	net, _, ann, _ := trio(t)
	crate := ann.Spawn(Health{1})
	net.Settle()
	check(t, say.Send(ann.Session.ToOwner(ann.Local(crate)), Say{Text: "bye"}))
	ann.Despawn(crate)
	net.Settle()
	equal(t, "messages", len(tandemtest.Received(ann, say)), 1)
}
