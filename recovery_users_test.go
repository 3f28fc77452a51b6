package tandem_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

func namesAt(p *Peer) string {
	var names []string
	for _, user := range p.Session.Users() {
		names = append(names, fmt.Sprint(user.Name, ":", user.Presence))
	}
	return strings.Join(names, " ")
}

func joinAs(net *Network, name string) *Peer {
	p := net.Join(tandem.WithName(name))
	net.Settle()
	return p
}

func TestASeatIsKeptForAUserWhoMayStillReturn(t *testing.T) {
	net, host, ann, _ := trio(t, tandem.WithPlayerLimit(3), tandem.WithReconnectFor(10*time.Second))
	equal(t, "limit", ann.Session.Info().Capacity, 3)
	ann.Crash()
	net.Run(pastTimeout)
	endedWith(t, net, net.Join(), tandem.ErrFull)
	failsWith(t, onlyEvent(t, host, tandem.EventRefused).Err, tandem.ErrFull)
	rejoin(net, ann)
	equal(t, "ann", ann.Session.State(), tandem.StatePlaying)

	ann.Crash()
	net.Run(16 * time.Second)
	equal(t, "the newcomer", joinAs(net, "cy").Session.State(), tandem.StatePlaying)
	ann.Rejoin()
	endedWith(t, net, ann, tandem.ErrFull)
}

func TestANewUserTakesThePlaceOfTheOneAwayLongest(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema, tandem.WithPlayerLimit(3), tandem.WithHistory(3), tandem.WithReconnectFor(5*time.Second))
	host := net.Host(tandem.WithName("host"))
	ann, bob := joinAs(net, "ann"), joinAs(net, "bob")
	anns, bobs := ann.Spawn(tandem.Recoverable{}), bob.Spawn(tandem.Recoverable{})
	quit(t, net, bob)
	quit(t, net, ann)
	endedWith(t, net, net.Join(), tandem.ErrFull)

	net.Run(5 * time.Second)
	cy := joinAs(net, "cy")
	for _, p := range []*Peer{host, cy} {
		equal(t, "users", namesAt(p), "host:connected ann:left cy:connected")
		p.ExpectAbsent(bobs)
		p.Expect(anns, tandem.Owner{User: ann.User(), Away: true})
	}

	rejoin(net, bob)
	equal(t, "bob, forgotten", toldOf(bob.Events, bob.User()), "joined")
	equal(t, "users", namesAt(cy), "host:connected cy:connected bob:connected")
}

func TestTheHistoryHoldsFiftyAndNeverFewerThanThePlayers(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema, tandem.WithReconnectFor(time.Millisecond))
	host := net.Host()
	for range 55 {
		quit(t, net, joinAs(net, "visitor"))
	}
	equal(t, "users", len(host.Session.Users()), 50)

	_, host, _, _ = trio(t, tandem.WithHistory(1), tandem.WithPlayerLimit(3))
	equal(t, "users", len(host.Session.Users()), 3)
}

func TestADedicatedHostTakesNoSeat(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema, tandem.WithDedicated(), tandem.WithPlayerLimit(1))
	host := net.Host()
	crate := host.Spawn(Position{X: 1})
	ann := joinAs(net, "ann")
	equal(t, "users", namesAt(host), "ann:connected")
	equal(t, "host", ann.Session.Info().Host, "")
	ann.Expect(crate, Position{X: 1}, tandem.Owner{})
	failsWith(t, host.Session.SetReady(true), tandem.ErrNoUser)
}

var errBadToken = errors.New("that token has expired")

func byToken(calls *int) tandem.Option {
	return tandem.WithAuthenticate(func(_ context.Context, a tandem.Applicant) (tandem.UserID, error) {
		*calls++
		account, ok := strings.CutPrefix(string(a.Token), "valid:")
		if !ok {
			return "", errBadToken
		}
		return tandem.UserID(account), nil
	})
}

func TestAnAccountGetsItsEntitiesBackOnAnotherMachine(t *testing.T) {
	calls := 0
	net := tandemtest.New(t, arche.ECS, schema, byToken(&calls), tandem.WithHostUser("boss"))
	host, desktop := net.Host(), net.Join(tandem.WithToken([]byte("valid:ann")))
	avatar := desktop.Spawn(tandem.Recoverable{}, Position{X: 1})
	net.Settle()
	equal(t, "the host's ID", desktop.Session.Info().Host, "boss")
	equal(t, "ID", desktop.User(), "ann")
	host.Expect(avatar, tandem.Owner{User: "ann"})

	timeOut(net, desktop)
	comeBack(net)
	equal(t, "calls of the hook after a reconnection", calls, 1)

	quit(t, net, desktop)
	laptop := net.Join(tandem.WithToken([]byte("valid:ann")))
	net.Settle()
	laptop.Expect(avatar, tandem.Mine{})
	equal(t, "told", toldOf(laptop.Events, "ann"), "returned")
}

func TestABadTokenOrIDGetsNothing(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema, byToken(new(int)))
	host := net.Host()
	host.Spawn(Position{})
	for token, words := range map[string]string{
		"stale": errBadToken.Error(), "valid:": "printable", "valid:a\nb": "printable", "valid:" + strings.Repeat("x", 129): "128 bytes",
	} {
		host.Events = nil
		eve := net.Join(tandem.WithToken([]byte(token)))
		endedWith(t, net, eve, tandem.ErrAuthentication)
		equal(t, "the cause is named", strings.Contains(eve.Session.Err().Error(), words), true)
		equal(t, "the host has the hook's error", errors.Is(onlyEvent(t, host, tandem.EventRefused).Err, errBadToken), token == "stale")
		equal(t, "entities and users", holders[Position](eve)+len(eve.Session.Users()), 0)
	}
}

func TestANameIsLimitedAndStaysText(t *testing.T) {
	net, _, ann, bob := trio(t)
	for name, want := range map[string]string{
		"Zoë 🎲 %s <b>":            "Zoë 🎲 %s <b>",
		"a\x1b[2J\r\n\u202eb\xff": "a[2Jb",
		strings.Repeat("€", 1e5):  strings.Repeat("€", 21),
	} {
		check(t, ann.Session.SetName(name))
		eve := joinAs(net, name)
		for _, id := range []tandem.UserID{ann.User(), eve.User()} {
			user, _ := bob.Session.User(id)
			equal(t, "name", user.Name, want)
		}
	}
}

func TestAKickedUserNeedsTheInviteAndFindsTheirEntities(t *testing.T) {
	m := newMachines(t)
	host := m.host()
	ann := m.join(host)
	avatar := ann.spawn(tandem.Recoverable{}, 1)
	m.run(time.Second)
	check(t, host.Kick(ann.Me(), "calm\x1b down"))
	m.expectEnd(ann, tandem.ErrKicked, "(calm down)")
	equal(t, "told", toldOf(host.events, ann.Me()), "joined, left kicked")

	m.expectEnd(m.rejoin(ann.crash()), tandem.ErrKicked)
	check(t, host.SetLocked(true))
	m.expectEnd(m.dial(ann.crash(), host.invite), tandem.ErrLocked)
	check(t, host.SetLocked(false))
	m.untilPlaying(m.dial(ann.crash(), host.invite))
	equal(t, "ann's again", ann.owns(avatar), true)
}

func TestAUserKickedWhileAwayIsToldOnReturn(t *testing.T) {
	net, host, ann, bob := trio(t)
	timeOut(net, ann)
	check(t, host.Session.Kick(ann.User(), ""))
	net.Heal()
	endedWith(t, net, ann, tandem.ErrKicked)
	equal(t, "told", toldOf(bob.Events, ann.User()), "dropped timeout, left kicked")
}

func TestABanHoldsUntilItIsLifted(t *testing.T) {
	net, host, ann, bob := trio(t)
	avatar := ann.Spawn(tandem.Recoverable{})
	net.Settle()
	check(t, host.Session.Ban(ann.User(), "cheating"))
	endedWith(t, net, ann, tandem.ErrBanned)
	equal(t, "reason", onlyEvent(t, ann, tandem.EventEnded).Reason, tandem.ReasonBanned)
	equal(t, "told", toldOf(bob.Events, ann.User()), "left banned")
	bob.ExpectAbsent(avatar)

	ann.Rejoin()
	endedWith(t, net, ann, tandem.ErrBanned)
	check(t, host.Session.Unban(ann.User()))
	rejoin(net, ann)
	equal(t, "state", ann.Session.State(), tandem.StatePlaying)
}

func TestAnAccountCanBeBannedBeforeItComes(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema, byToken(new(int)))
	check(t, net.Host().Session.Ban("eve", ""))
	endedWith(t, net, net.Join(tandem.WithToken([]byte("valid:eve"))), tandem.ErrBanned)
}
