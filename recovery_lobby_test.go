package tandem_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/tandemtest"
)

func TestASessionGoesFromLobbyToPlayingAndBack(t *testing.T) {
	net, host, ann, bob := trio(t, tandem.WithLobby())
	all := []*Peer{host, ann, bob}
	expect := func(state tandem.State, allReady bool) {
		t.Helper()
		net.Run(100 * time.Millisecond)
		for _, p := range all {
			equal(t, "state", p.Session.State(), state)
			equal(t, "all ready", p.Session.AllReady(), allReady)
			equal(t, "info", p.Session.Info(), host.Session.Info())
		}
	}
	equal(t, "length of the ID", len(ann.Session.Info().ID), 26)
	for range 2 {
		for _, p := range all {
			expect(tandem.StateLobby, false)
			bob.Events = nil
			check(t, p.Session.SetReady(true))
			net.Run(100 * time.Millisecond)
			equal(t, "who changed", onlyEvent(t, bob, tandem.EventLobby).User, p.User())
		}
		expect(tandem.StateLobby, true)
		check(t, host.Session.Start())
		expect(tandem.StatePlaying, true)
		equal(t, "event", onlyEvent(t, bob, tandem.EventState).State, tandem.StatePlaying)
		check(t, host.Session.ReturnToLobby())
	}
	equal(t, "told", toldOf(host.Events, ann.User()), "")
}

func TestAReadyFlagOnItsWayDoesNotOutlastItsMatch(t *testing.T) {
	net, host, ann, _ := trio(t)
	net.SetLinks(slowLink)
	check(t, ann.Session.SetReady(true))
	check(t, host.Session.ReturnToLobby())
	net.Run(time.Second)
	check(t, ann.Session.SetName("ann"))
	net.Run(time.Second)
	user, _ := host.Session.User(ann.User())
	equal(t, "ann", user, tandem.User{ID: ann.User(), Name: "ann", Presence: tandem.PresenceConnected})
}

func TestANameAndAReadyFlagSurviveATimeoutAndACrash(t *testing.T) {
	net, _, ann, bob := trio(t, tandem.WithLobby())
	net.Partition(ann)
	check(t, ann.Session.SetName("ann"))
	check(t, ann.Session.SetReady(true))
	net.Run(pastTimeout)
	comeBack(net)
	ann.Crash()
	rejoin(net, ann)
	equal(t, "state", ann.Session.State(), tandem.StateLobby)
	check(t, ann.Session.SetReady(true))
	net.Run(time.Second)
	for _, p := range []*Peer{ann, bob} {
		user, _ := p.Session.User(ann.User())
		equal(t, "ann", user, tandem.User{ID: ann.User(), Name: "ann", Ready: true, Presence: tandem.PresenceConnected})
	}
}

func TestOneCallClearsAMatchEverywhere(t *testing.T) {
	net, host, ann, bob := trio(t)
	for _, p := range []*Peer{host, ann, bob} {
		p.Spawn(Position{})
		p.Spawn(tandem.Recoverable{Reclaim: true}, Position{})
	}
	net.Settle()
	timeOut(net, ann)
	net.SetLinks(slowLink)
	bob.Events = nil
	check(t, host.Session.Clear())
	net.Until(func() bool { return len(host.EventsOf(tandem.EventSettled)) > 0 })
	equal(t, "entities", holders[Position](host)+holders[Position](bob), 0)
	equal(t, "reason", bob.EventsOf(tandem.EventDespawned)[0].Reason, tandem.ReasonCleared)

	comeBack(net)
	equal(t, "ann's entities", holders[Position](ann), 0)
	equal(t, "recovered", len(ann.EventsOf(tandem.EventRecovered)), 0)
}

func TestTheHostCanWaitUntilEveryPeerHoldsTheWorld(t *testing.T) {
	net, host, ann, bob := trio(t)
	net.SetLinks(badLink)
	for i := range 2000 {
		host.Spawn(Position{X: float32(i)})
	}
	bob.Stalled = true
	check(t, host.Session.Settle())
	net.Run(5 * time.Second)
	equal(t, "settled while bob loads", len(host.EventsOf(tandem.EventSettled)), 0)
	bob.Stalled = false
	net.Until(func() bool { return len(host.EventsOf(tandem.EventSettled)) > 0 })
	equal(t, "entities", holders[Position](ann)+holders[Position](bob), 4000)
	net.Run(time.Second)
	onlyEvent(t, host, tandem.EventSettled)
}

func TestLeavingAndEndingAreToldApart(t *testing.T) {
	for want, stop := range map[error]func(*tandem.Session[ecs.Entity]) error{
		tandem.ErrHostLeft:  (*tandem.Session[ecs.Entity]).Close,
		tandem.ErrHostEnded: (*tandem.Session[ecs.Entity]).End,
	} {
		net, host, ann, _ := trio(t)
		crate := host.Spawn(Position{X: 1})
		check(t, say.Send(host.Session.ToAll(), Say{Text: "good game"}))
		check(t, stop(host.Session))
		endedWith(t, net, ann, want)
		equal(t, "told", toldOf(ann.Events, host.User()), "left host closed")
		equal(t, "last words", len(tandemtest.Received(ann, say)), 1)
		ann.Expect(crate, Position{X: 1})
		check(t, host.Session.Err())
	}
}

func TestALockKeepsOutOnlyNewUsers(t *testing.T) {
	net, host, ann, bob := trio(t)
	check(t, host.Session.SetLocked(true))
	endedWith(t, net, net.Join(), tandem.ErrLocked)
	equal(t, "locked", bob.Session.Info().Locked, true)
	ann.Crash()
	rejoin(net, ann)
	equal(t, "ann", ann.Session.State(), tandem.StatePlaying)
	check(t, host.Session.SetLocked(false))
	equal(t, "the newcomer", joinAs(net, "cy").Session.State(), tandem.StatePlaying)
}

func TestAReplacedInviteIsDeadButTicketsLive(t *testing.T) {
	m := newMachines(t)
	host := m.host()
	ann, old := m.join(host), host.invite
	check(t, host.ReplaceInvite())
	m.until(func() bool { return host.invite != old })
	m.expectEnd(m.dial(m.add(), old, tandem.WithConnectTimeout(3*time.Second)), tandem.ErrNoAnswer)
	m.untilPlaying(m.rejoin(ann.crash()))
	m.join(host)
}

func TestAnIdleTimeoutEndsASessionWithNoGuest(t *testing.T) {
	net, host, ann, bob := trio(t, tandem.WithIdleTimeout(3*time.Second))
	quit(t, net, ann)
	net.Run(5 * time.Second)
	quit(t, net, bob)
	net.Run(2500 * time.Millisecond)
	equal(t, "state", host.Session.State(), tandem.StatePlaying)
	net.Run(time.Second)
	failsWith(t, onlyEvent(t, host, tandem.EventEnded).Err, tandem.ErrIdle)
}

func TestTheHostsCallsSayWhyTheyCannotBeMade(t *testing.T) {
	net, host, ann, bob := trio(t)
	path := filepath.Join(t.TempDir(), "save")
	calls := func(s *tandem.Session[ecs.Entity]) []error {
		return []error{
			s.Kick(bob.User(), ""), s.Ban(bob.User(), ""), s.Clear(), s.Save(path), s.End(),
			s.Unban(bob.User()), s.Start(), s.ReturnToLobby(), s.Settle(), s.SetLocked(false), s.ReplaceInvite(),
		}
	}
	for _, err := range calls(ann.Session) {
		failsWith(t, err, tandem.ErrNotHost)
	}
	failsWith(t, host.Session.Kick("nobody", ""), tandem.ErrNoUser)
	failsWith(t, host.Session.Kick(host.User(), ""), tandem.ErrNoUser)
	failsWith(t, host.Session.Ban(host.User(), ""), tandem.ErrNoUser)

	query := host.World.Query(ecs.All())
	for _, err := range calls(host.Session)[:5] {
		failsWith(t, err, tandem.ErrQueryOpen)
	}
	query.Close()

	var inHook error
	host.Session.CheckSpawn(func(by tandem.UserID, _ ecs.Entity) bool { inHook = host.Session.Kick(by, ""); return true })
	ann.Spawn(Position{})
	net.Settle()
	failsWith(t, inHook, tandem.ErrInHook)

	check(t, host.Session.Close())
	for _, err := range append(calls(host.Session), host.Session.SetReady(true)) {
		failsWith(t, err, tandem.ErrEnded)
	}
}
