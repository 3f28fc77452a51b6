package tandem_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/tandemtest"
)

func heard(p *Peer) string {
	var texts []string
	for _, m := range tandemtest.Received(p, say) {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, " ")
}

func TestMessagesReachTheirRecipientsOnceWhoeverSendsThem(t *testing.T) {
	for i, name := range []string{"the host's player", "a guest"} {
		t.Run(name, func(t *testing.T) {
			net, host, ann, bob := trio(t)
			sender := []*Peer{host, ann}[i]
			bobs, loose := bob.Spawn(Position{}), host.Spawn(tandem.Owner{})
			net.Settle()
			s := sender.Session
			check(t, say.Send(s.ToHost(), Say{Text: "host"}))
			check(t, say.Send(s.ToAll(), Say{Text: "all"}))
			check(t, say.Send(s.ToUser(ann.User()), Say{Text: "ann"}))
			check(t, say.Send(s.ToUser(host.User()), Say{Text: "player"}))
			check(t, say.Send(s.ToOwner(sender.Local(bobs)), Say{Text: "owner"}))
			check(t, say.Send(s.ToOwner(sender.Local(loose)), Say{Text: "session"}))
			check(t, aim.Send(s.ToAll(), Aim{2}))
			net.Settle()
			for p, want := range map[*Peer]string{host: "host all player session", ann: "all ann", bob: "all owner"} {
				equal(t, "messages", heard(p), want)
				equal(t, "unreliable messages", [1]Aim(tandemtest.Received(p, aim)), [1]Aim{{2}})
				for _, event := range p.EventsOf(tandem.EventMessage) {
					equal(t, "sender", event.User, sender.User())
				}
			}
		})
	}
}

func TestEveryoneHearsReliableMessagesInOneOrderOnABadLink(t *testing.T) {
	net, host, ann, bob := trio(t)
	net.SetLinks(badLink)
	for i := range 150 {
		sender := []*Peer{host, ann, bob}[i%3]
		check(t, say.Send(sender.Session.ToAll(), Say{Text: strconv.Itoa(i)}))
		if i%4 == 0 {
			net.Tick()
		}
	}
	net.Settle()
	equal(t, "messages", len(tandemtest.Received(host, say)), 150)
	equal(t, "a guest's order", heard(ann), heard(host))
	equal(t, "the other's", heard(bob), heard(host))
}

func TestAMessageArrivesAfterItsEntitysSpawnAndBeforeItsDespawn(t *testing.T) {
	net, host, ann, bob := trio(t)
	net.SetLinks(badLink)
	found := 0
	for _, p := range []*Peer{host, bob} {
		p.Update = func(events []Event) {
			for _, event := range events {
				if m, ok := tandem.OpenMessage(say, event); ok && !m.About.IsZero() && p.World.Alive(m.About) {
					found++
				}
			}
		}
	}
	for range 20 {
		spark := ann.Spawn(Position{})
		local := ann.Local(spark)
		check(t, say.Send(ann.Session.ToAll(), Say{About: local}))
		net.Tick()
		ann.Despawn(spark)
		check(t, say.Send(ann.Session.ToAll(), Say{About: local}))
	}
	net.Settle()
	equal(t, "messages that found their entity", found, 2*2*20)
	equal(t, "entities left", holders[Position](bob), 0)
}

func TestAMessageOverTheLimitIsAnErrorAndTheSessionGoesOn(t *testing.T) {
	net, host, ann, _ := trio(t)
	failsWith(t, say.Send(ann.Session.ToHost(), Say{Text: strings.Repeat("x", 3<<20)}), tandem.ErrTooLarge)
	failsWith(t, say.Send(host.Session.ToUser("nobody"), Say{}), tandem.ErrNoUser)
	failsWith(t, tandem.NewMessage[Say](tandem.NewSchema("other")).Send(ann.Session.ToHost(), Say{}), tandem.ErrNotRegistered)
	check(t, say.Send(ann.Session.ToHost(), Say{Text: strings.Repeat("x", 1<<20)}))
	net.Settle()
	equal(t, "the length that arrived", len(heard(host)), 1<<20)
}

func TestALostUnreliableMessageIsNotSentAgain(t *testing.T) {
	net, host, ann, _ := trio(t)
	check(t, aim.Send(ann.Session.ToHost(), Aim{1}))
	net.DropNext(ann, host)
	net.Tick()
	check(t, aim.Send(ann.Session.ToHost(), Aim{2}))
	net.Run(time.Second)
	equal(t, "messages", len(tandemtest.Received(host, aim)), 1)
}
