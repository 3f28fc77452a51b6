package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/tandem/tandem/transport/internal/turnclient"
	"github.com/tandem/tandem/transport/internal/udp"
)

const (
	// relayLimit is how long a silent relay is waited for, and relayPatience how
	// long an invite or a reply is held back for its address.
	relayLimit, relayPatience = 5 * time.Second, 1500 * time.Millisecond
)

// Relay is a TURN server to fall back on. It is enough that one of two peers has one.
type Relay struct {
	Addr               string // host:port, over UDP
	Username, Password string
}

// String keeps the password out of logs.
func (r Relay) String() string { return r.Addr }

func (r Relay) check(network Network) error {
	if r == (Relay{}) {
		return nil
	}
	if network != nil {
		return fmt.Errorf("%w: a simulated network has no relays", ErrConfig)
	}
	_, _, err := splitServer(r.Addr)
	return err
}

// relay is the state of an endpoint's allocation. It is held while the endpoint
// hosts or has connections, and serves as one more socket.
type relay struct {
	Relay
	socket               *socket
	allocation           *turnclient.Allocation
	err                  error
	allocating, checking bool // in the background
	retryAt              time.Duration
	awaitedTo            time.Duration // never, unless codes are being held back
}

// SetRelay changes [Config.Relay]. New credentials for the same server leave an
// allocation in place, and are used for the next.
func (e *Endpoint) SetRelay(server Relay) error {
	if err := server.check(e.config.Network); err != nil {
		return err
	}
	e.enter()
	defer e.leave()
	if e.closing {
		return ErrClosed
	}
	r := &e.relay
	moved := server.Addr != r.Addr
	r.Relay, r.err, r.retryAt = server, nil, 0
	if moved {
		e.dropRelay()
	}
	e.maintainRelay()
	if moved {
		e.setSTUN(e.self.names)
	}
	return nil
}

func (r *relay) addr() netip.AddrPort {
	if r.socket == nil {
		return netip.AddrPort{}
	}
	return r.socket.local
}

// reaches spares a public relay the addresses that it could never reach.
func (r *relay) reaches(addr netip.Addr) bool {
	return addr.Is4() && (isPublic(addr) || !isPublic(r.addr().Addr()))
}

// maintainRelay makes, checks or gives back the allocation.
func (e *Endpoint) maintainRelay() {
	switch r := &e.relay; {
	case e.host == nil && len(e.conns) == 0:
		e.dropRelay()
	case r.socket == nil:
		e.needRelay()
	case r.allocation.Worn() && !slices.ContainsFunc(e.conns, func(c *Conn) bool { return c.route.socket == r.socket }):
		e.renewRelay()
	case !r.checking:
		r.checking = true
		allocation := r.allocation
		e.background(func() func() {
			alive := allocation.Alive()
			return func() {
				if r.checking = false; !alive && r.allocation == allocation {
					e.dropRelay()
				}
				if r.socket == nil {
					e.needRelay()
					e.publish()
				}
			}
		})
	}
}

// needRelay starts an allocation, if there should be one.
func (e *Endpoint) needRelay() {
	r := &e.relay
	if r.Addr == "" || r.socket != nil || r.allocating || e.now < r.retryAt || !e.mayAsk(r.Addr) {
		return
	}
	r.allocating = true
	if r.err == nil {
		r.awaitedTo = e.now + relayPatience
		e.wake(r.awaitedTo)
	}
	server := r.Relay
	e.machine.spawn(func() {
		allocation, err := e.allocate(server)
		if !e.allocated(server, allocation, err) && err == nil {
			allocation.Close()
		}
	})
}

// allocate blocks. It uses a socket of its own, since pion reads and writes by itself.
func (e *Endpoint) allocate(server Relay) (*turnclient.Allocation, error) {
	ctx, cancel := context.WithTimeout(e.ctx, relayLimit)
	defer cancel()
	addr, err := e.resolve(server.Addr)
	if err != nil {
		return nil, err
	}
	open := func() (net.PacketConn, error) { return e.config.Sockets(netip.AddrPortFrom(e.config.Listen.Addr(), 0)) }
	// A public server may not send us into our own network.
	mayAsk := func(other netip.AddrPort) bool {
		return usable(other) && e.reachable(other) && (isPublic(other.Addr()) || !isPublic(addr.Addr()))
	}
	return turnclient.Obtain(ctx, open, mayAsk, addr, server.Username, server.Password)
}

// allocated takes the result of allocate, and reports whether it was still wanted.
func (e *Endpoint) allocated(server Relay, allocation *turnclient.Allocation, err error) bool {
	e.enter()
	defer e.leave()
	r := &e.relay
	r.allocating, r.awaitedTo = false, never
	switch {
	case e.closed:
		return false
	case server.Addr != r.Addr || err != nil && server != r.Relay:
		e.needRelay()
		e.publish()
		return false
	case err != nil:
		err = fmt.Errorf("%w: %s: %w", ErrRelay, server.Addr, err)
		if r.err == nil {
			e.events.replace(Event{Kind: EventRelayFailed, Err: err})
		}
		r.err, r.retryAt = err, e.now+turnclient.Wait(err)
	default:
		s := &socket{local: udp.AddrPort(allocation.LocalAddr()), relayed: true}
		s.wire = udp.Serve(allocation, false, e.machine.spawn, func(batch []udp.Datagram) { e.receive(s, batch) })
		r.socket, r.allocation, r.err = s, allocation, nil
	}
	e.publish()
	return true
}

// renewRelay replaces an allocation that is worn, or was made from an address now lost.
func (e *Endpoint) renewRelay() {
	if e.relay.socket != nil {
		e.dropRelay()
		e.needRelay()
	}
}

// awaitRelay lets codes go out without the address of a slow relay.
func (e *Endpoint) awaitRelay() {
	if e.now >= e.relay.awaitedTo {
		e.relay.awaitedTo = never
		e.publish()
	}
}

func (e *Endpoint) dropRelay() {
	if r := &e.relay; r.socket != nil {
		r.socket.close()
		r.socket, r.allocation = nil, nil
	}
}
