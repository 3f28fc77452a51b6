package transport

import "net/netip"

type relay struct {
	socket  *socket
	awaited bool
}

func (r *relay) reaches(addr netip.Addr) bool { return isPublic(addr) }
func (r *relay) addr() netip.AddrPort         { return netip.AddrPort{} }
func (e *Endpoint) needRelay()                {}
func (e *Endpoint) dropRelay()                {}
func (e *Endpoint) maintainRelay()            {}
func (c *Conn) noAnswer() error               { return ErrNoAnswer }
