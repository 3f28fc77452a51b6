package udp

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// writePatience is the longest that a full socket buffer may hold up the caller.
const writePatience = time.Millisecond

// plain writes one datagram at a time.
type plain struct{ conn *net.UDPConn }

func (p *plain) Send(to netip.AddrPort, data []byte, ttl int) bool {
	if ttl != 0 {
		defer p.lowerTTL(ttl)()
	}
	// The deadline is checked before the first try too, so a goroutine that was
	// descheduled in between gets a second one.
	for range 2 {
		_ = p.conn.SetWriteDeadline(time.Now().Add(writePatience))
		if _, err := p.conn.WriteToUDPAddrPort(data, to); err == nil {
			return true
		}
	}
	return false
}

// lowerTTL sets both options, because systems differ on which one an IPv4 packet
// from an IPv6 socket obeys. If neither works, the packet just goes further.
func (p *plain) lowerTTL(ttl int) (restore func()) {
	v4, v6 := ipv4.NewConn(p.conn), ipv6.NewConn(p.conn)
	old4, err4 := v4.TTL()
	old6, err6 := v6.HopLimit()
	set := func(ttl4, ttl6 int) {
		if err4 == nil {
			_ = v4.SetTTL(ttl4)
		}
		if err6 == nil {
			_ = v6.SetHopLimit(ttl6)
		}
	}
	set(ttl, ttl)
	return func() { set(old4, old6) }
}

func (p *plain) Flush() int { return 0 }

func (p *plain) Close() { p.conn.Close() }
