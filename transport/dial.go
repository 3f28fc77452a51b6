package transport

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/flynn/noise"
)

const (
	// replyAfter is how long a dial tries by itself before it offers a reply.
	replyAfter = time.Second
	// maxLearnt bounds the routes that a dial learns from beckons.
	maxLearnt = 8
)

// dial is the state of the side that sends the hello.
type dial struct {
	gate   *gate
	secret secret // the gate's
	psk    [32]byte
	user   userTag
	paths  *gate // once connected

	state   *noise.HandshakeState
	message []byte // the same in every hello, so that retries cost neither side a Diffie-Hellman
	cookies map[netip.AddrPort][cookieSize]byte

	learnt  []route
	eager   int // hellos sent out of turn in this round
	replyAt time.Duration
	told    card // ours, as the peer has it or a reply gives it
}

// Dial starts to connect to an invite's host. It retries four times a second
// until [EventConnected], until [Conn.Close] cancels it, or until the timeout, if
// not zero, ends it with [ErrNoAnswer]. After a second it offers an [EventReply].
func (e *Endpoint) Dial(invite Invite, timeout time.Duration) (*Conn, error) {
	e.enter()
	defer e.leave()
	switch {
	case invite.session == PublicKey{}:
		return nil, fmt.Errorf("%w: the invite is empty; get one from ParseInvite", ErrConfig)
	case invite.game != e.game:
		return nil, ErrOtherGame
	case e.host != nil && e.host.key.public == invite.session && invite.card.equal(e.host.invite.card):
		return nil, ErrOwnCode
	case len(invite.card.list) > 0 && !slices.ContainsFunc(invite.Addrs(), e.reachable):
		return nil, fmt.Errorf("%w: the host has no address that can be reached from %v; listen on every address", ErrConfig, e.main.local.Addr())
	}
	return e.startDial(ViaInvite, invite.session, invite.card, timeout, &dial{secret: invite.secret, psk: invite.secret.psk()})
}

// Redial is [Endpoint.Dial] with a credential. It connects to whichever of
// addrs hosts the session, or to a host that is writing to this endpoint.
func (e *Endpoint) Redial(credential Credential, addrs []netip.AddrPort, timeout time.Duration) (*Conn, error) {
	e.enter()
	defer e.leave()
	d := &dial{secret: credential.members, psk: credential.own.psk(), user: credential.user}
	return e.startDial(ViaCredential, credential.session, plainCard(addrs), timeout, d)
}

// begin adds a connection that the caller has asked for.
func (e *Endpoint) begin(via Via, peerKey PublicKey, peer card, timeout time.Duration) (*Conn, error) {
	if e.closing {
		return nil, ErrClosed
	}
	if len(e.conns) >= e.config.MaxConns {
		return nil, fmt.Errorf("%w: there are %d connections already; close some or raise MaxConns", ErrConfig, len(e.conns))
	}
	c := e.newConn(via, peerKey)
	c.dialled, c.peer, c.deadline = true, peer, e.after(timeout)
	e.conns = append(e.conns, c)
	e.needRelay()
	return c, nil
}

func (e *Endpoint) startDial(via Via, peerKey PublicKey, peer card, timeout time.Duration, d *dial) (*Conn, error) {
	if !e.writeHello(d, peerKey) {
		return nil, fmt.Errorf("%w: the peer's key is not valid; ask for a new invite", ErrDamaged)
	}
	c, err := e.begin(via, peerKey, peer, timeout)
	if err != nil {
		return nil, err
	}
	d.gate, d.replyAt = newGate(d.secret), e.now+replyAfter
	c.dial, c.state = d, stateDialling
	c.startPunch(d.gate, never)
	c.service(false)
	return c, nil
}

func (e *Endpoint) writeHello(d *dial, peerKey PublicKey) bool {
	d.state = e.handshake(noise.Config{
		Pattern: noise.HandshakeIK, Initiator: true, PresharedKey: d.psk[:], PresharedKeyPlacement: 2,
		StaticKeypair: keypair(e.config.Key, e.public), PeerStatic: peerKey[:],
	})
	var err error
	d.message, _, _, err = d.state.WriteMessage(nil, d.user[:])
	return err == nil
}

func (c *Conn) sendHello(to route) {
	e, d := c.e, c.dial
	cookie := d.cookies[to.addr]
	e.send(to, d.gate.packet(e.buffer[:], typeHello, appendID(nil, c.id), cookie[:], d.message), 0)
}

func (c *Conn) serviceDial() {
	e := c.e
	if e.now >= c.deadline {
		c.end(c.noAnswer())
		return
	}
	c.due = c.deadline
	if d := c.dial; d != nil && e.now < d.replyAt {
		c.due = min(c.due, d.replyAt)
	} else {
		c.offerReply()
	}
}

// gateFor returns the gate that an answer to this side's dialling names, or nil.
func (c *Conn) gateFor(packet []byte) *gate {
	switch d := c.dial; {
	case d == nil || c.err != nil:
	case d.gate.names(packet):
		return d.gate
	case d.paths.names(packet):
		return d.paths
	}
	return nil
}

// receiveAnswer takes a packet that has passed gateFor's gate.
func (c *Conn) receiveAnswer(from route, packet []byte) {
	b, d := gatedBody(packet), c.dial
	switch kind := packet[0]; {
	case c.state != stateDialling:
		if kind == typeBeckon {
			c.consider(from)
		}
	case packet[1] != protocolVersion:
		// A beckon says so too, and may be all that is heard of a host that has moved.
		c.end(versionError(protocolVersion, packet[1]))
	case kind == typeBeckon:
		c.learn(from)
	case kind == typeCookie && len(b) == idSize+cookieSize && readID(b) == c.id:
		if d.cookies == nil || len(d.cookies) > maxAddrs+maxLearnt {
			d.cookies = map[netip.AddrPort][cookieSize]byte{}
		}
		if cookie := [cookieSize]byte(b[idSize:]); cookie != d.cookies[from.addr] {
			d.cookies[from.addr] = cookie
			c.hurryHello(from)
		}
	case kind == typeWelcome && len(b) == welcomeSize && readID(b) == c.id:
		c.receiveWelcome(from, b)
	}
}

// learn takes up a route on which the peer has been heard.
func (c *Conn) learn(from route) {
	d := c.dial
	if slices.Contains(d.learnt, from) {
		return
	}
	if len(d.learnt) == maxLearnt {
		d.learnt = slices.Delete(d.learnt, 0, 1)
	}
	d.learnt = append(d.learnt, from)
	if from.socket == c.punch.scout {
		// The NAT lets strangers in, so the main socket can spoil nothing.
		c.punch.loudAt, from.socket = 0, c.e.main
	}
	c.hurryHello(from)
}

// hurryHello answers at once, but not so often that replayed packets could aim
// hellos at somebody.
func (c *Conn) hurryHello(to route) {
	if c.dial.eager++; c.dial.eager <= maxLearnt {
		c.sendHello(to)
	}
}

func (c *Conn) receiveWelcome(from route, b []byte) {
	d := c.dial
	_, diallers, answerers, err := d.state.ReadMessage(nil, b[2*idSize:])
	if err != nil {
		// A failed read can leave the handshake's state spoilt.
		c.e.drops.Forged++
		c.e.writeHello(d, c.peerKey)
		return
	}
	d.paths = c.establish(d.state, diallers, answerers, readID(b[idSize:]))
	d.state, d.message, d.cookies, d.learnt = nil, nil, nil, nil
	c.e.events.withdraw(EventReply, c)
	c.open(from)
	c.service(false)
}
