package recoverable

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"reflect"
	"testing"
	"time"

	"github.com/tandem/tandem/recoverable/internal/election"
	"github.com/tandem/tandem/transport"
)

func FuzzProfileFiles(f *testing.F) {
	f.Add(sampleIdentity().signer.Seed())
	f.Add(must(ticketFormat.Open(must(sampleTicket().file()))))
	f.Add(must(sampleTicket().file()))
	f.Add(must(keyFormat.Open(must(keyFile(sampleKey(), 7777)))))
	f.Add(must(sampleKey().MarshalBinary()))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Wrapped, the data gets past the checksum.
		for _, file := range [][]byte{data, identityFormat.Wrap(data), ticketFormat.Wrap(data), keyFormat.Wrap(data), firstKeyFormat.Wrap(data)} {
			if id, err := parseIdentity(file); err == nil && !bytes.Equal(id.file(), file) {
				t.Errorf("an identity was read from %x", file)
			}
			if key, _, err := parseKey(file); err == nil && !bytes.Contains(file, must(key.MarshalBinary())) {
				t.Errorf("a key was read from %x", file)
			}
			if ticket, err := parseTicket(file); err == nil {
				if again := must(parseTicket(must(ticket.file()))); !reflect.DeepEqual(again, ticket) {
					t.Errorf("%v was written as %v", ticket, again)
				}
			}
		}
	})
}

// FuzzSave also plays on from a ledger that parses. The world has a target of its own.
func FuzzSave(f *testing.F) {
	f.Add(sampleSave())
	f.Fuzz(func(t *testing.T, body []byte) {
		save, err := parseSave(body)
		if err != nil {
			return
		}
		again := must(parseSave(must(appendLedger(nil, save.session, &save.ledger))))
		if !reflect.DeepEqual(again.ledger, save.ledger) {
			t.Errorf("%+v was written as %+v", save.ledger, again.ledger)
		}
		tb := newTable(t, Config{Dedicated: true})
		save.world = must(tb.host.engine.Save(nil))
		if err := tb.host.host.resume(save); err != nil {
			t.Fatal(err)
		}
		tb.dial(Config{Name: "bob"})
		tb.run(300 * time.Millisecond)
	})
}

// The ways by which FuzzControlMessages sends its message.
const (
	fromApplicant = iota
	toApplicant
	toHost
	toGuest
	ballotToHost
	ballotToGuest
	ballotOnPath
	signalOnPath
	closeToGuest
	ways
)

// decodes reports whether a message gets further than its decoder. Most fuzzed ones
// don't, and are not worth a session each.
func decodes(way uint8, message []byte) bool {
	kind, body := split(message)
	switch way {
	case ballotToHost, ballotToGuest, ballotOnPath:
		return is[election.Message](message)
	case signalOnPath, closeToGuest:
		return len(message) >= 2
	}
	switch kind {
	case kindHello:
		_, greeting := split(body)
		return is[hello](greeting)
	case kindWelcome:
		return is[welcome](body)
	case kindSeat:
		return is[seat](body)
	case kindUser:
		return is[entry](body)
	case kindInfo:
		return is[Info](body)
	case kindHeirs:
		return is[heirs](body)
	case kindMeet:
		return is[meeting](body)
	case kindReport:
		return is[report](body)
	case kindLegacy:
		return is[legacy](body)
	case kindHandover:
		return is[handover](body)
	case kindClaim:
		return is[claim](body)
	}
	return kind <= kindSignal
}

func is[T any](data []byte) bool {
	_, err := unmarshal[T](data)
	return err == nil
}

// signed gives a message the signatures and keys that its sender could give it.
func (tb *table) signed(message []byte, from *peer, conn *transport.Conn) []byte {
	switch kind, body := split(message); kind {
	case kindHello:
		h, own := must(unmarshal[hello](body[1:])), tb.helloOf(from)
		h.Public, h.Signature = own.Public, own.Signature
		if h.Fingerprint == ([16]byte{}) {
			h.Fingerprint = own.Fingerprint
		}
		return encode(h, kind, body[0])
	case kindWelcome:
		w := must(unmarshal[welcome](body))
		w.Credential, w.Claim = must(tb.host.host.key.Credential([]byte(w.User)).MarshalBinary()), tb.host.claimOn(conn)
		return encode(w, kind)
	case kindLegacy:
		l := must(unmarshal[legacy](body))
		l.Key = must(tb.host.host.key.MarshalBinary())
		return encode(l, kind)
	}
	return message
}

// FuzzControlMessages sends one message into a session of three, whose host then
// crashes, so that the standbys act on what they were told.
func FuzzControlMessages(f *testing.F) {
	for _, message := range sampleMessages() {
		fitting := []uint8{toGuest}
		switch message[0] {
		case kindHello, kindClaim:
			fitting = []uint8{fromApplicant}
		case kindWelcome:
			fitting = []uint8{toApplicant}
		case kindSeat, kindReport:
			fitting = []uint8{toHost}
		}
		if is[election.Message](message) {
			fitting = []uint8{ballotToHost, ballotToGuest, ballotOnPath}
		}
		for _, way := range fitting {
			f.Add(way, message)
		}
	}
	f.Add(uint8(fromApplicant), encode(hello{Game: "game", Run: mark{1}, Name: "eve", Willing: true}, kindHello, protocolVersion))
	f.Add(uint8(toApplicant), []byte{kindSchema, 0x90})
	f.Add(uint8(signalOnPath), []byte("tdmR001x"))
	f.Add(uint8(closeToGuest), []byte("\x00\x07\x1b[2J"))
	f.Fuzz(func(t *testing.T, way uint8, message []byte) {
		if way %= ways; !decodes(way, message) {
			return
		}
		tb := newTable(t, Config{})
		host, ann, bob := tb.host, tb.dial(Config{Name: "ann"}), tb.dial(Config{Name: "bob"})
		tb.until(func() bool { return len(host.Standbys()) == 2 && ann.guest.connTo(bob.Party.node.Self().ID) != nil })
		up, down, path := ann.Conn(""), host.Conn(ann.User()), ann.guest.connTo(bob.Party.node.Self().ID)
		switch way {
		case fromApplicant:
			p, conn := tb.knock()
			tb.run(100 * time.Millisecond)
			send(conn, tb.signed(message, p, conn))
			conn.Flush()
		case toApplicant:
			tb.dial(Config{Name: "eve"})
			host.stalled = true
			var event transport.Event
			tb.until(func() bool { event, _ = host.endpoint.Poll(); return event.Kind == transport.EventConnected })
			host.stalled = false
			send(event.Conn, tb.signed(message, host, event.Conn))
		case toHost:
			send(up, message)
		case toGuest:
			send(down, tb.signed(message, host, down))
			send(host.Conn(bob.User()), tb.signed(message, host, down))
		case ballotToHost:
			_ = up.SendMessage(electionChannel, message)
		case ballotToGuest:
			_ = down.SendMessage(electionChannel, message)
		case ballotOnPath:
			_ = path.SendMessage(electionChannel, message)
		case signalOnPath:
			_ = path.SendMessage(signalChannel, message)
		case closeToGuest:
			down.Close(binary.BigEndian.Uint16(message), string(message[2:]))
		}
		tb.run(200 * time.Millisecond)
		if !host.IsHost() {
			t.Fatal("the host stepped down")
		}
		tb.crash(host)
		tb.run(2 * time.Second)
		for _, p := range tb.peers {
			if p.Party == nil {
				continue
			}
			for _, user := range p.Users() {
				if !validUserID(user.ID) || user.Name != cleanName(user.Name) {
					t.Errorf("the game was shown %+v", user)
				}
			}
			if err := cmp.Or(p.Err(), ErrEnded); bytes.ContainsAny([]byte(err.Error()), "\x1b\n\r") {
				t.Errorf("the game was shown %q", err)
			}
		}
	})
}
