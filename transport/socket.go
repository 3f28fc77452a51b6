package transport

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tandem/tandem/transport/internal/udp"
)

const (
	// maxSockets bounds the sockets beside the main one: three fans and some spare.
	maxSockets = 3*fanSize + 64
	// socketGrace keeps a punch's sockets for a handshake that is under way.
	socketGrace = 2 * time.Second
	// socketMemory keeps a socket that carried a connection for as long as its
	// NAT mapping can last, so that the peer can come back through it.
	socketMemory = 2 * time.Minute
)

// socket is a local end of a path.
type socket struct {
	wire    udp.Socket
	local   netip.AddrPort
	relayed bool
	closed  bool

	// These decide when a socket beside the main one is closed.
	keepUntil time.Duration
	peer      netip.AddrPort // with whom it carried a connection
}

// route is one way to a peer.
type route struct {
	socket *socket
	addr   netip.AddrPort
}

func (e *Endpoint) listen(local netip.AddrPort, main bool) (*socket, error) {
	s := new(socket)
	var err error
	s.wire, s.local, err = e.machine.listen(local, main, func(batch []udp.Datagram) { e.receive(s, batch) })
	return s, err
}

// openExtra returns another socket, or nil if there is none to be had.
func (e *Endpoint) openExtra() *socket {
	if len(e.extra) >= maxSockets {
		return nil
	}
	s, err := e.listen(netip.AddrPortFrom(e.config.Listen.Addr(), 0), false)
	if err != nil {
		return nil
	}
	s.keepUntil = never
	e.extra = append(e.extra, s)
	return s
}

func (s *socket) close() {
	s.closed = true
	s.wire.Close()
}

// retire lets a socket close, unless a connection takes it up.
func (e *Endpoint) retire(s *socket) {
	s.keepUntil = e.now + socketGrace
	e.sweepAt = min(e.sweepAt, s.keepUntil)
	e.wake(e.sweepAt)
}

// sweep closes the sockets that nothing needs any more.
func (e *Endpoint) sweep() {
	for _, c := range e.conns {
		if s := c.route.socket; s != nil && s != e.main {
			s.peer, s.keepUntil = c.route.addr, max(s.keepUntil, e.now+socketMemory)
		}
	}
	e.extra = slices.DeleteFunc(e.extra, func(s *socket) bool {
		if s.keepUntil <= e.now {
			s.close()
		}
		return s.closed
	})
	e.sweepAt = never
	if len(e.extra) > 0 {
		e.sweepAt = e.now + socketGrace
	}
}

// routesTo calls visit with each way to an address.
func (e *Endpoint) routesTo(a address, visit func(route)) {
	visit(route{e.main, a.AddrPort})
	for _, s := range e.extra {
		if s.peer == a.AddrPort {
			s.keepUntil = max(s.keepUntil, e.now+socketMemory)
			visit(route{s, a.AddrPort})
		}
	}
	if s := e.relay.socket; s != nil && a.origin != originRelay && e.relay.reaches(a.Addr()) {
		visit(route{s, a.AddrPort})
	}
}

// send writes a packet, with the usual TTL if ttl is zero. A failure is a loss
// like any other.
func (e *Endpoint) send(to route, packet []byte, ttl int) {
	switch {
	case !e.reachable(to.addr):
	case e.shaper.active():
		e.shape(&e.shaper.out, to, packet, ttl)
	default:
		e.write(to, packet, ttl)
	}
}

func (e *Endpoint) write(to route, packet []byte, ttl int) {
	if to.socket.closed || !to.socket.wire.Send(to.addr, packet, ttl) {
		e.drops.SendFailed++
	}
}
