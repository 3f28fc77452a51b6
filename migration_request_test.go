package tandem_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/tandemtest"
)

func TestWhatWasAskedOfALostHostIsDenied(t *testing.T) {
	for name, lose := range map[string]func(*band){
		"crash":    func(b *band) { b.crash(b.peers[0]) },
		"handover": func(b *band) { check(b.t, b.peers[0].Session.HandOver("")) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBand(t, 4)
			heir, asker, giver := b.peers[1], b.peers[2], b.peers[3]
			crate, ball := spawnLoose(b.peers[0], Health{1}), giver.Spawn(tandem.Synced{}, Health{2})
			b.Settle()
			b.forgetEvents()
			check(t, heir.Session.Request(heir.Local(crate)))
			check(t, asker.Session.Request(asker.Local(crate)))
			check(t, giver.Session.Give(giver.Local(ball), asker.User()))
			lose(b)
			b.follow(heir)
			b.agree()
			for p, entity := range map[*Peer]tandemtest.Entity{heir: crate, asker: crate, giver: ball} {
				equal(t, "denied", onlyEvent(t, p, tandem.EventDenied).Entity, p.Local(entity))
				kinds := story(p)
				equal(t, "after the change of host", slices.Index(kinds, tandem.EventDenied.String()) > slices.Index(kinds, tandem.EventHostChanged.String()), true)
			}
		})
	}
}

func TestARequestThatWasAnsweredIsNotDeniedByTheNextHost(t *testing.T) {
	b := newBand(t, 3)
	asker, crate := b.peers[2], spawnLoose(b.peers[0], Health{1})
	b.Settle()
	check(t, asker.Session.Request(asker.Local(crate)))
	b.Settle()
	b.crash(b.peers[0])
	b.follow(b.peers[1])
	equal(t, "denied", slices.Contains(story(asker), tandem.EventDenied.String()), false)
}

func TestTakeOverSaysWhenToTryAgain(t *testing.T) {
	b := newBand(t, 2)
	b.crash(b.peers[0])
	b.Run(300 * time.Millisecond)
	err := b.peers[1].Session.TakeOver()
	failsWith(t, err, tandem.ErrHostAlive)
	_, text, _ := strings.Cut(err.Error(), "try again in ")
	wait, err := time.ParseDuration(text)
	check(t, err)
	soonerThan(t, wait, time.Second)
	b.Run(wait)
	check(t, b.peers[1].Session.TakeOver())
}

func TestAHostLosesItsMajorityBeforeAnotherIsElected(t *testing.T) {
	b := newBand(t, 3)
	equal(t, "majority", b.peers[0].Session.HasMajority(), true)
	b.Partition(b.peers[0])
	b.Until(b.peers[1].Session.IsHost)
	equal(t, "majority", b.peers[0].Session.HasMajority(), false)
}

func TestAGiftThatComesStraightBackIsStillAnswered(t *testing.T) {
	net, host, ann, _ := trio(t)
	ball := ann.Spawn(tandem.Synced{}, Health{1})
	net.Settle()
	host.Update = func(events []Event) {
		for _, event := range events {
			if event.Kind == tandem.EventOwnerChanged && event.User == "" {
				check(t, host.Session.Give(event.Entity, ann.User()))
			}
		}
	}
	check(t, ann.Session.Give(ann.Local(ball), tandem.Shared))
	net.Settle()
	equal(t, "changes of owner", len(ann.EventsOf(tandem.EventOwnerChanged)), 2)
	ann.Expect(ball, tandem.Mine{})
}
