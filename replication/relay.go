package replication

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
)

// outbox holds a guest's reliable letters until they have reached everyone that
// they are for. The host's ack is not enough: it may die before it passes them on.
type outbox struct {
	letters  fifo[sentLetter]
	payloads bytes.Buffer
	// relayed is the offset up to which the host has passed all of them on.
	relayed uint64
}

// sentLetter is a letter, without its payload, whose record ends at an offset.
type sentLetter struct {
	letter
	size int
	end  uint64
	at   time.Duration
}

func (o *outbox) size() int { return o.payloads.Len() + letterCost*len(o.letters.all()) }

func (o *outbox) add(m letter, end uint64, at time.Duration) {
	o.payloads.Write(m.payload)
	size := len(m.payload)
	m.payload = nil
	o.letters.push(sentLetter{m, size, end, at})
}

func (l *link) hasArrived(m sentLetter) bool {
	return m.end <= l.outbox.relayed || m.route == ToHost && m.end <= l.acked
}

func (l *link) clearOutbox() { l.emptyOutboxWhile(l.hasArrived) }

// reportOutbox tells the game which of its letters may not have arrived.
func (l *link) reportOutbox() { l.emptyOutboxWhile(func(sentLetter) bool { return true }) }

// giveUpUnrelayed makes room in a full outbox, by reporting the letters that the host
// has long had. Otherwise one guest that never acknowledges would silence all others.
func (l *link) giveUpUnrelayed() {
	l.emptyOutboxWhile(func(m sentLetter) bool { return m.end <= l.acked && l.engine.now-m.at >= patience })
}

// emptyOutboxWhile lets go of the oldest letters, and reports those that are in doubt.
func (l *link) emptyOutboxWhile(done func(sentLetter) bool) {
	o, n := &l.outbox, 0
	for letters := o.letters.all(); n < len(letters) && done(letters[n]); n++ {
		if payload := o.payloads.Next(letters[n].size); !l.hasArrived(letters[n]) {
			l.engine.deliver(letter{kind: letters[n].kind, payload: payload}, true)
		}
	}
	if o.letters.pop(n); o.size() == 0 && o.payloads.Cap() > wireBacklog {
		o.payloads = bytes.Buffer{}
	}
}

// takeBackLetters keeps for the next host those that this one never read.
func (l *link) takeBackLetters(consumed uint64) {
	o := &l.outbox
	var unread mailbag
	var read outbox
	for _, m := range o.letters.all() {
		if m.payload = o.payloads.Next(m.size); m.end > consumed {
			unread.add(m.letter)
		} else if m.route != ToHost {
			read.add(m.letter, m.end, m.at)
		}
	}
	o.letters, o.payloads = read.letters, read.payloads
	for _, m := range l.engine.journal.messages.letters {
		unread.add(m)
	}
	l.engine.journal.messages = unread
}

// relay is a host's account of one guest's letters to others.
type relay struct {
	// heard is the offset of the last one that no round covers yet, and covered that
	// of the last in this round. Either is zero if there is none.
	heard, covered uint64
	// end is how much this guest must acknowledge for the round to be over.
	end uint64
}

// confirmRelays tells guests when their letters have reached the others. It works
// in rounds, one at a time, so it keeps nothing for each letter.
func (e *Engine) confirmRelays() {
	if !e.relaying || slices.ContainsFunc(e.links, func(l *link) bool { return l.awaited || l.wire != nil && l.acked < l.relay.end }) {
		return
	}
	e.relaying = false
	for _, l := range e.links {
		end := l.queuedEnd()
		if l.relay.covered != 0 {
			l.queue(binary.AppendUvarint(l.begin(recordRelayed), l.relay.covered))
		}
		l.relay = relay{covered: l.relay.heard, end: end}
		e.relaying = e.relaying || l.relay.covered != 0
	}
}

// hold keeps a reliable letter for a guest who is on the way to this new host.
func (l *link) hold(m letter) {
	if l.engine.schema.messages[m.kind].Unreliable {
		return
	}
	if l.held.add(m); l.held.size() > maxQueued/2 {
		l.giveUpHeld()
	}
}

func (l *link) sendHeld() error {
	if l.awaited && l.ready {
		l.awaited = false
		for _, m := range l.held.letters {
			l.sendLetter(m, m.from == l.engine.user)
		}
		l.held = mailbag{}
	}
	return nil
}

func (l *link) giveUpHeld() {
	for _, m := range l.held.letters {
		if m.from == l.engine.user {
			l.engine.deliver(letter{kind: m.kind, from: l.user, payload: m.payload}, true)
		}
	}
	l.held = mailbag{}
}
