package transport

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/flynn/noise"

	"github.com/tandem/tandem/internal/simnet"
)

// The guises in which FuzzDatagrams sends its bytes. Each gets past one check that
// random bytes never would.
const (
	asIs     = iota
	asGated  // with the MAC that a holder of the invite could give it
	asHello  // as the payload of a well-sealed hello, at each door
	asCard   // as a member's addresses
	asAnswer // from a STUN server, to a request that is open
	guises
)

// sealedHello returns a hello whose Noise message holds any payload.
func (p *peer) sealedHello(s secret, session PublicKey, payload []byte) []byte {
	psk := s.psk()
	message, _, _, err := p.handshake(noise.Config{
		Pattern: noise.HandshakeIK, Initiator: true, PresharedKey: psk[:], PresharedKeyPlacement: 2,
		StaticKeypair: keypair(p.config.Key, p.public), PeerStatic: session[:],
	}).WriteMessage(nil, payload[:min(len(payload), MaxDatagram)])
	return newGate(s).packet(nil, typeHello, make([]byte, idSize+cookieSize), must(message, err))
}

// hearSTUN gives a peer a packet as the answer to its latest request.
func (p *peer) hearSTUN(packet []byte) {
	p.enter()
	defer p.leave()
	server := p.self.servers[0]
	copy(packet[min(len(packet), 8):], server.id[:])
	p.dispatch(route{p.main, server.addr}, packet)
}

func FuzzDatagrams(f *testing.F) {
	w := newWorld(f, 1)
	w.Tap(func(d simnet.Datagram) {
		for _, guise := range []uint8{asIs, asGated, asAnswer} {
			f.Add(guise, slices.Clone(d.Data))
		}
	})
	host, guest := w.behind(open), w.behind(open)
	invite := host.hosting()
	down, up := guest.join(host, invite)
	w.Tap(nil)
	member, dialler, s := w.behind(open), w.behind(open), w.stranger()
	_, members := member.join(host, invite)
	w.Cut(dialler.node, host.node)
	dial, g := must(dialler.Dial(invite, 0)), newGate(invite.secret)
	f.Add(uint8(asIs), g.packet(nil, typeCookie, appendID(nil, dial.id), pattern(1, cookieSize)))
	f.Add(uint8(asIs), g.packet(nil, typeWelcome, appendID(nil, dial.id), pattern(1, welcomeSize-idSize)))
	f.Add(uint8(asIs), g.packet(nil, typeBeckon))
	f.Add(uint8(asIs), g.packet(nil, typeKnock))
	f.Add(uint8(asHello), pattern(1, len(userTag{})))
	f.Add(uint8(asCard), fixedInvite().card.marshal())
	f.Fuzz(func(t *testing.T, guise uint8, data []byte) {
		switch guise % guises {
		case asGated:
			if len(data) >= gateOverhead {
				data = g.packet(nil, data[0], gatedBody(data))
			}
			fallthrough
		case asIs:
			s.send(host, data)
			s.send(dialler, data)
		case asHello:
			s.send(host, member.sealedHello(invite.secret, invite.session, data))
			s.send(host, member.sealedHello(host.key.members(), invite.session, data))
		case asCard:
			members.link.SendMessage(cardChannel, data)
			members.Flush()
		case asAnswer:
			dialler.hearSTUN(slices.Clone(data))
		}
		if s.heard = nil; !w.talks(down, up, 50*ms) || dial.Err() != nil || len(host.conns) != 2 {
			t.Fatal("play was disturbed")
		}
	})
}

// FuzzRecords feeds the parsers of codes and stored keys: as pasted text, past the
// checksum, and from inside a reply's encryption.
func FuzzRecords(f *testing.F) {
	w := newWorld(f, 1)
	host, guest := w.behind(simnet.PortRestricted), w.behind(open)
	invite := host.hosting()
	must(guest.Dial(invite, 0))
	reply := guest.await(2*time.Second, EventReply).Reply
	f.Add(false, []byte("see "+reply))
	f.Add(false, []byte("“"+invite.Code()[:40]+"\n> "+invite.Code()[40:]+"”"))
	f.Add(true, append(pattern(1, len(keyPrefix{})), fixedInvite().card.marshal()...))
	for _, record := range [][]byte{
		fixedInvite().record(), must(findCode(reply, isInvite)), must(host.key.MarshalBinary()), must(host.key.Credential(nil).MarshalBinary()),
		store(kindIntroduction, []byte{0}, pattern(1, 48), fixedInvite().card.marshal()),
		store(kindIntroduction, []byte{1}, pattern(1, 48), fixedInvite().card.marshal()), store(kindLockedInvite, host.game[:], pattern(1, 90)),
	} {
		f.Add(false, record[:len(record)-4])
	}
	f.Fuzz(func(t *testing.T, sealed bool, data []byte) {
		data = data[:min(len(data), 4<<10)] // no code holds more
		record := withChecksum(slices.Clone(data))
		if sealed {
			message, _, _, err := guest.replyHandshake(invite.secret, noise.Config{Initiator: true, PeerStatic: invite.session[:]}).WriteMessage(nil, data)
			record = store(kindReply, host.game[:], newGate(invite.secret).tag[:], must(message, err))
		}
		for _, text := range []string{string(data), encodeCode(record)} {
			if invite, err := ParseInvite(text, game); err == nil && must(ParseInvite(invite.Code(), game)).Code() != invite.Code() {
				t.Fatal("an invite changed on its way through a code")
			} else if c, err := guest.Dial(invite, 0); err == nil {
				c.Close(0, "")
			}
			if err := host.Accept(text); err != nil && !strings.HasPrefix(err.Error(), "tandem: ") {
				t.Fatal(err)
			}
		}
		if len(data) >= recordOverhead {
			_, _ = readInvite(data, game) // as a passphrase unlocks it, which is too slow to do here
		}
		_ = new(SessionKey).UnmarshalBinary(record)
		_ = new(Credential).UnmarshalBinary(record)
		if c, err := guest.Meet(record, 0); err == nil {
			c.Close(0, "")
		}
		w.Advance(time.Second)
		guest.take(EventClosed)
		guest.unseen = nil
	})
}
