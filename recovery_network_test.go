package tandem_test

import (
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/internal/simnet"
)

// behindRouters returns a host and a guest with an avatar, who have swapped codes.
func behindRouters(t *testing.T, options ...tandem.Option) (m *machines, host, ann *machine, avatar tandem.NetworkID) {
	m = newMachines(t, options...)
	m.options = append(m.options, tandem.WithSTUN(m.sim.AddSTUN().Addr, m.sim.AddSTUN().Addr))
	host = m.hostOn(m.addOn(m.sim.AddRouter(simnet.PortRestricted).AddNode()))
	ann = m.dial(m.addOn(m.sim.AddRouter(simnet.PortRestricted).AddNode()), host.invite)
	m.until(func() bool { return ann.reply != "" })
	check(t, host.Accept(ann.reply))
	avatar = m.untilPlaying(ann).spawn(tandem.Recoverable{}, 1)
	m.run(time.Second)
	return m, host, ann, avatar
}

func TestBehindRoutersAGuestIsBackWithinTwoSeconds(t *testing.T) {
	for name, away := range map[string]func(*machines, *machine){
		"cut for 60 s": func(m *machines, p *machine) { p.node.Cut(); m.run(time.Minute); p.node.Heal() },
		"stopped for 30 s": func(m *machines, p *machine) {
			p.node.Pause()
			p.stalled = true
			m.run(30 * time.Second)
			p.stalled = false
			p.node.Resume()
		},
		"killed":          func(m *machines, p *machine) { m.rejoin(p.crash()) },
		"killed for 60 s": func(m *machines, p *machine) { p.crash(); m.run(time.Minute); m.rejoin(p) },
		"closed for 10 s": func(m *machines, p *machine) { check(m.t, p.Close()); m.run(10 * time.Second); m.rejoin(p.crash()) },
	} {
		t.Run(name, func(t *testing.T) {
			m, host, ann, avatar := behindRouters(t)
			away(m, ann)
			m.expectReturn(ann)
			equal(t, "owned", ann.owns(avatar), true)
			equal(t, "hash", ann.Hash(), host.Hash())
		})
	}
}

func TestWhereNoPathIsLeftNewCodesBringBackTheSameUser(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		m, host, ann, avatar := behindRouters(t)
		user := ann.Me()
		ann.reply = ""
		ann.node.Move()
		if restarted {
			m.dial(ann.crash(), host.invite)
		}
		m.run(40 * time.Second)
		equal(t, "progress", ann.Progress(), "waiting for the host to accept the reply")
		check(t, host.Accept(ann.reply))
		m.expectReturn(ann)
		equal(t, "the same user and entities", ann.Me() == user && ann.owns(avatar), true)
	}
}

func TestAGuestTakesANewInviteFromAHostThatHasMoved(t *testing.T) {
	m, host, ann, avatar := behindRouters(t)
	handle, _ := ann.Entity(avatar)
	old := host.invite
	host.node.Move()
	ann.node.Move()
	m.until(func() bool { return host.invite != old })
	m.run(pastTimeout)
	failsWith(t, ann.Accept(m.host().invite), tandem.ErrCodeKind)

	ann.reply = ""
	check(t, ann.Accept(host.invite))
	m.run(30 * time.Second)
	check(t, host.Accept(ann.reply))
	m.expectReturn(ann)
	again, _ := ann.Entity(avatar)
	equal(t, "handle", again, handle)
}

// sleep stops a machine for ten minutes, in which the others tick now and then.
func (m *machines) sleep(p *machine, beforeWaking func()) {
	p.node.Cut()
	p.node.Pause()
	p.stalled = true
	for range 600 {
		m.sim.Advance(time.Second)
		m.tick()
	}
	beforeWaking()
	p.stalled = false
	p.node.Resume()
	p.node.Heal()
}

func TestAGuestThatSleptReconnectsWithNoBurst(t *testing.T) {
	t.Run("its clock jumps", func(t *testing.T) { sleepAndWake(t, 0) })
	t.Run("its clock stood still", func(t *testing.T) { sleepAndWake(t, -0.9999) })
}

func sleepAndWake(t *testing.T, drift float64) {
	m := newMachines(t)
	host := m.host()
	ann := m.join(host)
	avatar, ball := ann.spawn(tandem.Recoverable{}, 1), host.spawn(tandem.Recoverable{}, 0)
	m.run(time.Second)
	host.update = func() { partOf[Position](host, ball).X++ }
	ann.node.SetDrift(drift)
	m.sleep(ann, func() { ann.node.SetDrift(0) })

	datagrams := 0
	m.sim.Tap(func(simnet.Datagram) { datagrams++ })
	m.expectReturn(ann)
	if datagrams > 60 || len(ann.events) > 12 {
		t.Errorf("waking took %d datagrams and %d events", datagrams, len(ann.events))
	}
	host.update = nil
	m.run(time.Second)
	equal(t, "owned", ann.owns(avatar), true)
	equal(t, "hash", ann.Hash(), host.Hash())
}

func TestAHostsSleepExpiresNothing(t *testing.T) {
	m := newMachines(t)
	host := m.host(tandem.WithIdleTimeout(time.Minute))
	ann, bob := m.untilPlaying(m.dial(m.add(), host.invite, tandem.WithReconnectFor(time.Hour))), m.join(host)
	avatar := bob.spawn(tandem.Recoverable{KeepFor: time.Minute}, 1)
	m.run(time.Second)
	bob.crash()
	m.run(pastTimeout)
	m.sleep(host, func() {})

	m.expectReturn(ann)
	m.expectReturn(m.rejoin(bob))
	equal(t, "owned", bob.owns(avatar), true)
	equal(t, "told", toldOf(host.events, bob.Me()), "joined, dropped timeout, returned")
}

func TestARejoinWaitsForAHostThatIsLoading(t *testing.T) {
	m := newMachines(t)
	host := m.host()
	ann := m.join(host)
	host.stalled = true
	m.rejoin(ann.crash())
	m.run(30 * time.Second)
	host.stalled = false
	m.expectReturn(ann)
}

func TestAStaleTicketSaysThatTheSessionIsGone(t *testing.T) {
	m := newMachines(t)
	host := m.host()
	ann := m.join(host)
	m.hostOn(host.crash()) // another session, at the same address
	m.expectEnd(m.rejoin(ann.crash()), tandem.ErrSessionGone, "session is gone", "new invite")

	bob := m.add()
	options := m.boot(bob, nil)
	_, err := tandem.Rejoin(bob.context(), arche.Bind(bob.world), schema, options...)
	failsWith(t, err, tandem.ErrNoTicket)
}

func TestAMemberSignalsTheNewAddressOfAGuestThatHasMoved(t *testing.T) {
	m := newMachines(t)
	m.schema = openSchema
	m.options = []tandem.Option{tandem.WithSTUN(m.sim.AddSTUN().Addr, m.sim.AddSTUN().Addr)}
	host := m.hostOn(m.addOn(m.sim.AddRouter(simnet.PortRestricted).AddNode()))
	var ann *machine
	for _, kind := range []simnet.NAT{simnet.Full, simnet.PortRestricted} {
		ann = m.dial(m.addOn(m.sim.AddRouter(kind).AddNode()), host.invite)
		m.until(func() bool { return ann.reply != "" || ann.State() == tandem.StatePlaying })
		if ann.reply != "" {
			check(t, host.Accept(ann.reply))
		}
		m.untilPlaying(ann)
	}
	avatar := ann.spawn(tandem.Recoverable{}, 1)
	m.run(3 * time.Second)

	ann.node.Move()
	partOf[Position](ann, avatar).X = 2
	if took := m.until(func() bool { return partOf[Position](host, avatar).X == 2 }); took > 5*time.Second {
		t.Errorf("play resumed after %v", took)
	} else {
		t.Logf("play resumed after %v", took)
	}
	equal(t, "the host", host.IsHost(), true)
}
