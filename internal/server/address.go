package server

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// Ranges that lead into somebody's own network, beside those that netip knows.
var internalRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"), // carriers' NATs, and some clouds' own services
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("fec0::/10"),
	// These four wrap an IPv4 address, which may be a private one.
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b::/32"),
	netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"),
}

// mayRelayTo never allows multicast or link-local addresses, among which clouds
// keep a machine's credentials.
func mayRelayTo(addr netip.Addr, private bool) bool {
	addr = addr.Unmap()
	if private {
		return addr.IsGlobalUnicast() || addr.IsLoopback()
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(internalRanges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// publicAddress chooses the address that players are told for a socket.
func publicAddress(configured, bound netip.Addr) (netip.Addr, error) {
	if configured.IsValid() {
		return configured, nil
	}
	if !bound.IsUnspecified() {
		return bound, nil
	}
	own := machineAddresses()
	for _, private := range []bool{false, true} {
		for _, addr := range own {
			if addr.Is4() && !addr.IsLoopback() && mayRelayTo(addr, private) {
				return addr, nil
			}
		}
	}
	return netip.Addr{}, fmt.Errorf("%w: this machine has no IPv4 address to tell players; give its public address", ErrConfig)
}

func machineAddresses() (own []netip.Addr) {
	addrs, _ := net.InterfaceAddrs() // with none, the operator is asked for one
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

func addrPort(addr net.Addr) (ap netip.AddrPort) {
	switch addr := addr.(type) {
	case *net.UDPAddr:
		ap = addr.AddrPort()
	case *net.TCPAddr:
		ap = addr.AddrPort()
	}
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}
