package tandem_test

import (
	"hash/crc32"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/internal/simnet"
)

func TestAGiftToAUserWhoIsHalfwayBackWaitsItsFullTime(t *testing.T) {
	net, host, ann, _ := trio(t)
	gift := host.Spawn(tandem.Recoverable{KeepFor: 4 * time.Second}, Position{X: 1})
	quit(t, net, ann)
	net.Run(5 * time.Second)
	net.SetLinks(slowLink)
	ann.Rejoin()
	net.Until(func() bool { return host.Session.Give(host.Local(gift), ann.User()) == nil })
	ann.Crash()
	net.Run(8 * time.Second) // the timeout, and 3 s of its 4
	host.Expect(gift, tandem.Owner{User: ann.User(), Away: true})
	net.Run(2 * time.Second)
	host.ExpectAbsent(gift)
}

func TestAHiddenEntityThatIsLoadedAndRemovedLeavesNoTraceOnTheWire(t *testing.T) {
	traffic := func(hidden float32) (sum uint32) {
		m := newMachines(t)
		host := m.host()
		host.spawn(tandem.Recoverable{}, 1)
		id := host.spawn(tandem.Recoverable{}, hidden)
		m.tick()
		card, _ := host.Entity(id)
		check(t, host.SetVisibility(card, tandem.Visibility{}))
		path := m.saveOf(host)
		m.sim.Tap(func(d simnet.Datagram) { sum = crc32.Update(sum, crc32.IEEETable, d.Data) })
		check(t, m.tryHost(host.crash(), tandem.FromSave(path)))
		card, _ = host.Entity(id)
		host.world.RemoveEntity(card)
		m.until(func() bool { return host.invite != "" })
		m.join(host)
		return sum
	}
	equal(t, "checksum", traffic(7), traffic(500))
}

func TestAnHeirThatMissedTheHandoverHearsOfItFromTheOthers(t *testing.T) {
	b := newBand(t, 4)
	host, heir := b.peers[0], b.peers[1]
	crate := spawnLoose(host, Health{3})
	b.Settle()
	b.Cut(host, heir)
	check(t, host.Session.Close())
	soonerThan(t, b.follow(heir), 2*time.Second)
	b.peers[3].Expect(crate, Health{3})
}

func TestAnEntityIsAliveInAnEventFromTheLastSend(t *testing.T) {
	net, host, ann, _ := trio(t)
	spark := host.Spawn(tandem.Synced{}, Position{})
	net.Settle()
	local := host.Local(spark)
	check(t, host.Session.Give(local, ann.User()))
	check(t, host.Session.Send())
	check(t, host.Session.Kick(ann.User(), ""))
	host.Update = func(events []Event) {
		for _, event := range events {
			if event.Kind == tandem.EventOwnerChanged && !host.World.Alive(event.Entity) {
				t.Error("the entity is dead")
			}
		}
	}
	net.Run(time.Second)
	equal(t, "entity", onlyEvent(t, host, tandem.EventOwnerChanged).Entity, local)
	host.ExpectAbsent(spark)
}

func TestAGuestThatDropsHalfwayToTheNextHostReturnsLikeAnyOther(t *testing.T) {
	b := newBand(t, 4)
	host, heir, guest := b.peers[0], b.peers[1], b.peers[3]
	check(t, host.Session.Close())
	b.Until(func() bool { return guest.Session.Info().Host == heir.User() })
	equal(t, "state", guest.Session.State(), tandem.StateMigrating)
	b.Partition(guest)
	b.Run(7 * time.Second)
	b.Heal()
	b.follow(heir)
	onlyEvent(t, guest, tandem.EventWorldComplete)
}

func TestAnInviteTakesAGuestBackToAnOlderHost(t *testing.T) {
	m := newMachines(t)
	m.schema = openSchema
	old := m.host()
	heir, guest := m.join(old), m.join(old)
	m.run(time.Second)
	old.node.Cut()
	m.until(func() bool {
		return heir.IsHost() && guest.Info().Host == heir.Me() && guest.State() == tandem.StatePlaying
	})
	heir.crash()
	old.node.Heal()
	m.run(10 * time.Second)
	equal(t, "state", guest.State(), tandem.StateReconnecting)
	m.until(func() bool { return guest.Progress() == "asking to be let in" }) // to be refused once more
	check(t, guest.Accept(old.invite))
	equal(t, "host", m.untilPlaying(guest).Info().Host, old.Me())
}

func anyStandby(tandem.UserID) bool { return true }

func TestWhatANewHostRemovesOrTakesDoesNotComeBackWithItsOwner(t *testing.T) {
	b := newBand(t, 5, tandem.WithStandbys(anyStandby))
	heir, late := b.peers[1], b.peers[4]
	removed, taken := late.Spawn(tandem.Synced{}, Health{1}), late.Spawn(tandem.Synced{}, Health{2})
	b.Settle()
	late.Stalled = true
	check(t, b.peers[0].Session.Close())
	b.Until(heir.Session.IsHost)
	heir.Despawn(removed)
	check(t, heir.Session.Give(heir.Local(taken), heir.User()))
	check(t, heir.Session.SetVisibility(heir.Local(taken), tandem.Visibility{}))
	b.Run(time.Second)
	late.Stalled = false
	b.follow(heir)
	b.Run(time.Second)
	heir.ExpectAbsent(removed)
	late.ExpectAbsent(removed)
	late.ExpectAbsent(taken)
}

func TestAHiddenSpawnThatMissedTheHeirIsNotBroughtBackInTheOpen(t *testing.T) {
	b := newBand(t, 4, tandem.WithStandbys(anyStandby))
	host, heir, guest := b.peers[0], b.peers[1], b.peers[3]
	b.Cut(host, heir)
	card, crate := host.Spawn(tandem.Synced{}, Health{1}), host.Spawn(tandem.Synced{}, Health{2})
	check(t, host.Session.SetVisibility(host.Local(card), tandem.Visibility{}))
	check(t, host.Session.HandOver(""))
	b.Until(heir.Session.IsHost)
	b.Heal()
	b.follow(heir)
	b.Run(time.Second)
	guest.Expect(crate, Health{2})
	guest.ExpectAbsent(card)
}

func TestASpawnThatItsOwnerKnowsIsHiddenIsNotOfferedToTheHeir(t *testing.T) {
	b := newBand(t, 4, tandem.WithStandbys(anyStandby))
	host, heir, owner, other := b.peers[0], b.peers[1], b.peers[3], b.peers[2]
	b.Cut(host, heir)
	card, crate := owner.Spawn(tandem.Synced{}, Health{1}), owner.Spawn(tandem.Synced{}, Health{2})
	b.Run(100 * time.Millisecond)
	check(t, host.Session.SetVisibility(host.Local(card), tandem.Visibility{}))
	b.Run(100 * time.Millisecond)
	check(t, host.Session.Close())
	b.follow(heir)
	b.Run(time.Second)
	other.Expect(crate, Health{2})
	other.ExpectAbsent(card)
}

func TestAnUnacknowledgedSpawnThatTheHostRemovedDoesNotComeBack(t *testing.T) {
	for _, name := range []string{"the host loads a save", "the seat lapses"} {
		t.Run(name, func(t *testing.T) {
			m := newMachines(t)
			host := m.host(tandem.WithoutMigration(), tandem.WithReconnectFor(time.Second))
			owner, other := m.join(host), m.join(host)
			m.sim.CutOneWay(host.node, owner.node) // so that no ack reaches it
			card, kept := owner.spawn(tandem.Recoverable{}, 1), owner.spawn(tandem.Recoverable{}, 2)
			m.until(func() bool { return partOf[Position](host, card) != nil })
			owner.node.Cut()
			local, _ := host.Entity(card)
			check(t, host.SetVisibility(local, tandem.Visibility{}))
			m.tick()
			host.world.RemoveEntity(local)
			m.run(8 * time.Second)
			unsent := owner.spawn(tandem.Recoverable{}, 3)
			if name == "the host loads a save" {
				path := m.saveOf(host)
				m.hostOn(host.crash(), tandem.FromSave(path))
			}
			m.sim.HealAll()
			m.until(func() bool { return partOf[Position](other, unsent) != nil })
			m.run(time.Second)
			for _, p := range []*machine{host, owner, other} {
				equal(t, "holds the removed spawn", partOf[Position](p, card) != nil, false)
			}
			equal(t, "owns the other spawn", owner.owns(kept), true)
		})
	}
}
