package transport

import (
	"fmt"
	"time"
)

// An introduction's body is
//
//	1 for the side that sends the hello, else 0 (1) | secret (16) | the other's static key (32) | its card

// Introduce makes what the peers of two open connections need to reach each
// other. Send each its own introduction, for [Endpoint.Meet].
func (e *Endpoint) Introduce(a, b *Conn) (forA, forB []byte, err error) {
	for _, c := range []*Conn{a, b} {
		if c == nil || c.e != e || a == b || c.dialled && c.via != ViaIntroduction {
			return nil, nil, fmt.Errorf("%w: introduce two different guests of this endpoint", ErrConfig)
		}
	}
	e.enter()
	defer e.leave()
	for _, c := range []*Conn{a, b} {
		if err := c.writable(); err != nil {
			return nil, nil, err
		}
	}
	var s secret
	e.fill(s[:])
	return b.introduction(1, s), a.introduction(0, s), nil
}

func (c *Conn) introduction(role byte, s secret) []byte {
	peer := c.peer
	if c.pathOf(c.route) != PathRelay {
		peer.add(c.route.addr, originPlain) // all that there is of a peer without STUN
	}
	return store(kindIntroduction, []byte{role}, s[:], c.peerKey[:], peer.marshal())
}

// Meet connects to the peer that an introduction names, who must call Meet with
// the other half. It goes on as [Endpoint.Dial] does, but offers no reply. When
// the connection has ended, both may use the same introduction again.
func (e *Endpoint) Meet(introduction []byte, timeout time.Duration) (*Conn, error) {
	b, err := body(introduction, kindIntroduction, "introduction")
	if err != nil {
		return nil, err
	}
	var role [1]byte
	var s secret
	var peerKey PublicKey
	b, _ = split(b, role[:], s[:], peerKey[:])
	peer, ok := parseCard(b)
	if !ok {
		return nil, damaged("introduction")
	}

	e.enter()
	defer e.leave()
	if role[0] == 1 {
		return e.startDial(ViaIntroduction, peerKey, peer, timeout, &dial{secret: s, psk: s.psk()})
	}
	c, err := e.begin(ViaIntroduction, peerKey, peer, timeout)
	if err != nil {
		return nil, err
	}
	c.state = stateWaiting
	c.door = door{gate: newGate(s), via: ViaIntroduction, secret: s, key: keypair(e.config.Key, e.public), waiting: c}
	c.startPunch(c.door.gate, never)
	c.service(false)
	return c, nil
}
