package simnet

import (
	"net/netip"
	"time"
)

// mappingLife is how long an idle mapping lasts, as on the strictest home routers.
const mappingLife = 30 * time.Second

// NAT is a kind of router. None hairpins.
type NAT uint8

// The kinds of NAT, as in the lab.
const (
	Full           NAT = iota + 1 // one mapping per socket, which anyone may use
	Restricted                    // ... only addresses that the socket has written to
	PortRestricted                // ... only addresses and ports that it has written to
	Linux                         // keeps the port, unless a packet from outside came first
	Symmetric                     // a fresh random port for every destination
)

// Router is a NAT with a LAN behind it.
type Router struct {
	net    *Network
	kind   NAT
	public netip.Addr
	site   int
	hosts  byte

	flows  map[[2]netip.AddrPort]*flow // by inside and remote address
	byPort map[uint16][]*flow
	ports  map[netip.AddrPort]*flow // the flow whose port a socket's next one takes
}

// flow is one conversation. With no inside address, it is the trace that an
// unsolicited packet leaves on a Linux router.
type flow struct {
	inside, remote netip.AddrPort
	port           uint16
	expires        time.Duration
}

// AddRouter adds a router with nothing behind it yet.
func (n *Network) AddRouter(kind NAT) *Router {
	n.sites++
	r := &Router{net: n, kind: kind, site: n.sites}
	r.move()
	return r
}

// AddNode adds a machine to the router's LAN.
func (r *Router) AddNode() *Node {
	r.hosts++
	addr := netip.AddrFrom4([4]byte{10, byte(r.site >> 8), byte(r.site), r.hosts + 1})
	return r.net.boot(&machine{addr: addr, router: r})
}

// Forget drops every mapping, as a reboot does. The public address stays.
func (r *Router) Forget() {
	r.flows = map[[2]netip.AddrPort]*flow{}
	r.byPort = map[uint16][]*flow{}
	r.ports = map[netip.AddrPort]*flow{}
}

func (r *Router) move() {
	delete(r.net.routers, r.public)
	r.public = r.net.newPublic()
	r.net.routers[r.public] = r
	r.Forget()
}

func (r *Router) alive(f *flow) bool { return f != nil && f.expires > r.net.now }

func (r *Router) outbound(inside, remote netip.AddrPort) netip.AddrPort {
	f := r.flows[[2]netip.AddrPort{inside, remote}]
	if !r.alive(f) {
		f = r.open(inside, remote, r.pickPort(inside, remote))
		r.ports[inside] = f
	}
	r.touch(f)
	return netip.AddrPortFrom(r.public, f.port)
}

func (r *Router) open(inside, remote netip.AddrPort, port uint16) *flow {
	f := &flow{inside: inside, remote: remote, port: port}
	r.flows[[2]netip.AddrPort{inside, remote}] = f
	r.byPort[port] = append(r.byPort[port], f)
	return f
}

func (r *Router) touch(f *flow) {
	f.expires = r.net.now + mappingLife
	if r.kind != Linux || !r.alive(r.ports[f.inside]) {
		r.ports[f.inside] = f
	}
}

func (r *Router) pickPort(inside, remote netip.AddrPort) uint16 {
	switch last := r.ports[inside]; {
	case r.kind == Linux:
		port := inside.Port()
		if r.alive(last) {
			port = last.port
		}
		if r.find(remote, port) == nil {
			return port
		}
	case r.kind != Symmetric && r.alive(last):
		return last.port
	}
	for {
		if port := uint16(1024 + r.net.rng.IntN(65536-1024)); port != inside.Port() && !r.inUse(port) {
			return port
		}
	}
}

func (r *Router) inUse(port uint16) bool {
	for _, f := range r.byPort[port] {
		if r.alive(f) {
			return true
		}
	}
	delete(r.byPort, port)
	return false
}

func (r *Router) find(remote netip.AddrPort, port uint16) *flow {
	for _, f := range r.byPort[port] {
		if f.remote == remote && r.alive(f) {
			return f
		}
	}
	return nil
}

// inbound returns the inside address that a packet reaches, or the zero value.
func (r *Router) inbound(remote netip.AddrPort, port uint16) netip.AddrPort {
	f := r.find(remote, port)
	if f == nil && r.kind == Linux {
		f = r.open(netip.AddrPort{}, remote, port)
	}
	if f == nil {
		for _, other := range r.byPort[port] {
			if r.alive(other) && (r.kind == Full || r.kind == Restricted && other.remote.Addr() == remote.Addr()) {
				f = r.open(other.inside, remote, port)
				break
			}
		}
	}
	if f == nil {
		return netip.AddrPort{}
	}
	r.touch(f)
	return f.inside
}
