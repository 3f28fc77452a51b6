package tandem_test

import (
	"testing"
	"time"

	"github.com/tandem/tandem"
)

// twins returns a host, a guest with an avatar, and a second machine with a copy of
// that guest's profile.
func twins(t *testing.T, options ...tandem.Option) (m *machines, host, first, second *machine, avatar tandem.NetworkID) {
	m = newMachines(t, options...)
	host = m.host()
	first = m.join(host)
	avatar = first.spawn(tandem.Recoverable{}, 1)
	m.run(time.Second)
	host.events = nil
	second = m.add()
	second.profile = first.profile.Copy()
	return m, host, first, second, avatar
}

func TestARejoinBeforeTheLossIsNoticedFollowsThePolicy(t *testing.T) {
	for name, c := range map[string]struct {
		options       []tandem.Option
		after, before time.Duration
	}{
		"always reconnect": {[]tandem.Option{tandem.WithCollisionPolicy(tandem.AlwaysReconnect)}, 0, 500 * time.Millisecond},
		"watch":            {nil, time.Second, 1500 * time.Millisecond},
		"watch for longer": {[]tandem.Option{tandem.WithCollisionWindow(3 * time.Second)}, 3 * time.Second, 3500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			m, host, first, second, avatar := twins(t, c.options...)
			first.crash()
			m.rejoin(second)
			if took := m.until(func() bool { return second.owns(avatar) }); took < c.after || took > c.before {
				t.Errorf("it took %v", took)
			}
			m.run(10 * time.Second) // past the old connection's timeout
			partOf[Position](second, avatar).X = 2
			m.run(time.Second)
			equal(t, "position", partOf[Position](host, avatar).X, 2)
			equal(t, "told", toldOf(host.events, second.Me()), "dropped replaced, returned")
		})
	}
	t.Run("always collide", func(t *testing.T) {
		m, host, first, _, avatar := twins(t, tandem.WithCollisionPolicy(tandem.AlwaysCollide))
		m.expectEnd(m.rejoin(first.crash()), tandem.ErrCollision)
		m.run(pastTimeout)
		m.expectReturn(m.rejoin(first.crash()))
		equal(t, "owned", first.owns(avatar), true)
		equal(t, "told", toldOf(host.events, first.Me()), "collision, refused, dropped timeout, returned")
	})
}

func TestARestartOnTheSamePortSkipsTheWatch(t *testing.T) {
	m, _, first, _, avatar := twins(t)
	m.rejoin(first.crash())
	if took := m.until(func() bool { return first.owns(avatar) }); took > 500*time.Millisecond {
		t.Errorf("it took %v", took)
	}
}

func TestARunningGameThatReconnectsNeverCollidesWithItself(t *testing.T) {
	m := newMachines(t, tandem.WithCollisionPolicy(tandem.AlwaysCollide))
	host := m.host(tandem.WithTimeout(time.Minute))
	ann := m.join(host)
	ann.node.Cut()
	m.run(pastTimeout)
	ann.node.Heal()
	m.expectReturn(ann)
	equal(t, "told", toldOf(host.events, ann.Me()), "joined, dropped timeout, returned")
}

func TestACopiedProfileIsRefusedWithTheCause(t *testing.T) {
	for _, policy := range []tandem.CollisionPolicy{tandem.WatchOld, tandem.AlwaysCollide} {
		for _, loading := range []bool{false, true} {
			m, host, first, second, avatar := twins(t, tandem.WithCollisionPolicy(policy))
			first.stalled = loading
			m.expectEnd(m.dial(second, host.invite), tandem.ErrCollision, "copy of the profile")
			first.stalled = false
			m.run(time.Second)
			equal(t, "the first plays on", first.State() == tandem.StatePlaying && first.owns(avatar), true)
			equal(t, "the second's entities", second.Stats().Entities, 0)
			equal(t, "told", toldOf(host.events, first.Me()), "collision, refused")
		}
	}
}

func TestACopiedProfileReplacesTheFirstIfThePolicySaysSo(t *testing.T) {
	for _, heard := range []bool{true, false} {
		m, host, first, second, avatar := twins(t, tandem.WithCollisionPolicy(tandem.AlwaysReconnect))
		if !heard {
			first.node.Cut() // it misses the farewell, and comes back by itself
		}
		first.update = func() { partOf[Position](first, avatar).X++ }
		m.untilPlaying(m.dial(second, host.invite))
		partOf[Position](second, avatar).X = -1
		m.run(pastTimeout)
		first.node.Heal()
		m.expectEnd(first, tandem.ErrReplaced, "copy of the profile")
		m.run(time.Second)
		equal(t, "reason", first.eventOf(tandem.EventEnded).Reason, tandem.ReasonReplaced)
		equal(t, "the second plays on", second.State() == tandem.StatePlaying && second.owns(avatar), true)
		equal(t, "position", partOf[Position](host, avatar).X, -1)
	}
}

func TestACopiedProfileCanBeAdmittedAsAnotherLastingUser(t *testing.T) {
	for _, policy := range []tandem.CollisionPolicy{tandem.WatchOld, tandem.AlwaysCollide} {
		m, host, first, second, avatar := twins(t, tandem.WithCollisionPolicy(policy), tandem.WithCollisionsAdmitted())
		m.untilPlaying(m.rejoin(second))
		alias := second.Me()
		equal(t, "the same ID", alias == first.Me(), false)
		equal(t, "told", toldOf(host.events, first.Me())+"; "+toldOf(host.events, alias), "collision; joined")
		equal(t, "recovered", len(second.eventOf(tandem.EventRecovered).Entities), 0)
		own := second.spawn(tandem.Recoverable{}, 2)

		m.run(time.Second)
		second.crash()
		m.run(pastTimeout)
		m.expectReturn(m.rejoin(second))
		equal(t, "ID", second.Me(), alias)
		equal(t, "each owns their own", second.owns(own) && first.owns(avatar) && !second.owns(avatar), true)

		check(t, host.Ban(alias, ""))
		m.expectEnd(first, tandem.ErrBanned)
	}
}

func TestACopyOfTheHostsProfileNeverReplacesTheHost(t *testing.T) {
	m := newMachines(t, tandem.WithCollisionPolicy(tandem.AlwaysReconnect))
	host, second := m.host(), m.add()
	second.profile = host.profile.Copy()
	m.expectEnd(m.dial(second, host.invite), tandem.ErrCollision)
	equal(t, "told", toldOf(host.events, host.Me()), "joined, collision, refused")
}
