package transport

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

// maxAddrs bounds the addresses known for one peer.
const maxAddrs = 12

// origin says how a peer came by an address.
type origin uint8

const (
	originPlain origin = iota // an interface's, a mapped port, or just known to work
	originSTUN                // the outside of its NAT
	originRelay               // allocated on a TURN server
	originCount
)

type address struct {
	netip.AddrPort
	origin origin
}

// card is how to reach a peer:
//
//	flags (1) | addresses, each: origin×2 + 1 if IPv6 (1) | IP (4 or 16) | port (2)
type card struct {
	// symmetric (flag 1): its NAT picks another port for each destination.
	symmetric bool
	// fragile (flag 2): its NAT keeps the port, as Linux does. There, a packet that
	// comes before its own has left takes the port away from it.
	fragile bool
	list    []address
}

func plainCard(addrs []netip.AddrPort) card {
	var c card
	for _, addr := range addrs {
		c.add(addr, originPlain)
	}
	return c
}

func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

// usable is false for an address that cannot be one peer's socket.
func usable(addr netip.AddrPort) bool {
	return addr.Port() != 0 && (addr.Addr().IsGlobalUnicast() || addr.Addr().IsLoopback() ||
		addr.Addr().Is4() && addr.Addr().IsLinkLocalUnicast())
}

// sharedSpace is used by carriers' NATs and by mesh VPNs.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func isPublic(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !sharedSpace.Contains(addr)
}

func (c *card) add(addr netip.AddrPort, origin origin) {
	addr = unmap(addr)
	known := slices.ContainsFunc(c.list, func(a address) bool { return a.AddrPort == addr })
	if !known && usable(addr) && len(c.list) < maxAddrs {
		c.list = append(slices.Clip(c.list), address{addr, origin})
	}
}

// first returns the first address of an origin, or the zero value.
func (c card) first(origin origin) netip.AddrPort {
	for _, a := range c.list {
		if a.origin == origin {
			return a.AddrPort
		}
	}
	return netip.AddrPort{}
}

// outside returns the address of the peer's NAT. In a card made from bare
// addresses, that is the first public one.
func (c card) outside() netip.AddrPort {
	if addr := c.first(originSTUN); addr.IsValid() {
		return addr
	}
	for _, a := range c.list {
		if a.origin == originPlain && a.Addr().Is4() && isPublic(a.Addr()) {
			return a.AddrPort
		}
	}
	return netip.AddrPort{}
}

func (c card) addrs() []netip.AddrPort {
	addrs := make([]netip.AddrPort, len(c.list))
	for i, a := range c.list {
		addrs[i] = a.AddrPort
	}
	return addrs
}

// within returns the card with as many addresses, in order, as fit in size bytes.
func (c card) within(size int) card {
	all := c.list
	c.list, size = nil, size-1
	for _, a := range all {
		if need := 3 + a.Addr().BitLen()/8; need <= size {
			c.list, size = append(c.list, a), size-need
		}
	}
	return c
}

func (c card) equal(other card) bool {
	return c.symmetric == other.symmetric && c.fragile == other.fragile && slices.Equal(c.list, other.list)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (c card) marshal() []byte {
	b := []byte{bit(c.symmetric) | bit(c.fragile)<<1}
	for _, a := range c.list {
		b = append(append(b, byte(a.origin)<<1|bit(a.Addr().Is6())), a.Addr().AsSlice()...)
		b = binary.BigEndian.AppendUint16(b, a.Port())
	}
	return b
}

func parseCard(b []byte) (card, bool) {
	if len(b) == 0 {
		return card{}, false
	}
	c := card{symmetric: b[0]&1 != 0, fragile: b[0]&2 != 0}
	for b = b[1:]; len(b) > 0; {
		from, end := origin(b[0]>>1), 5+12*int(b[0]&1)
		if len(b) < end+2 || from >= originCount {
			return card{}, false
		}
		ip, _ := netip.AddrFromSlice(b[1:end])
		c.add(netip.AddrPortFrom(ip, binary.BigEndian.Uint16(b[end:])), from)
		b = b[end+2:]
	}
	return c, true
}
