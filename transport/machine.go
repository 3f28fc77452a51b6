package transport

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tandem/tandem/transport/internal/udp"
)

// machine is all that an endpoint needs of the world outside it.
type machine interface {
	now() time.Time
	since(time.Time) time.Duration
	wakeAt(time.Time)
	addrs() []netip.Addr
	listen(local netip.AddrPort, main bool, receive udp.Receiver) (udp.Socket, netip.AddrPort, error)
	spawn(func())
	// stop closes done once nothing that the machine started is running.
	stop(done chan struct{})
}

// system is the real machine.
type system struct {
	sockets func(netip.AddrPort) (net.PacketConn, error)
	timer   *time.Timer
	running sync.WaitGroup
}

func newSystem(sockets func(netip.AddrPort) (net.PacketConn, error), tick func()) *system {
	timer := time.AfterFunc(never, tick)
	timer.Stop()
	return &system{sockets: sockets, timer: timer}
}

func (s *system) now() time.Time                  { return time.Now() }
func (s *system) since(t time.Time) time.Duration { return time.Since(t) }
func (s *system) wakeAt(t time.Time)              { s.timer.Reset(time.Until(t)) }
func (s *system) addrs() []netip.Addr             { return udp.LocalAddrs() }
func (s *system) spawn(work func())               { s.running.Go(work) }

func (s *system) listen(local netip.AddrPort, main bool, receive udp.Receiver) (udp.Socket, netip.AddrPort, error) {
	conn, err := s.sockets(local)
	if err != nil {
		return nil, local, err
	}
	return udp.Serve(conn, main, s.spawn, receive), udp.AddrPort(conn.LocalAddr()), nil
}

func (s *system) stop(done chan struct{}) {
	s.timer.Stop()
	go func() {
		s.running.Wait()
		close(done)
	}()
}

// simulated is a machine on a [Network].
type simulated struct {
	network Network
	set     func(time.Time)
}

func newSimulated(network Network, tick func()) *simulated {
	return &simulated{network, network.Timer(tick)}
}

func (s *simulated) now() time.Time                  { return s.network.Now() }
func (s *simulated) since(t time.Time) time.Duration { return s.network.Now().Sub(t) }
func (s *simulated) wakeAt(t time.Time)              { s.set(t) }
func (s *simulated) addrs() []netip.Addr             { return s.network.Addrs() }
func (s *simulated) spawn(work func())               { work() }
func (s *simulated) stop(done chan struct{})         { close(done) }

func (s *simulated) listen(local netip.AddrPort, _ bool, receive udp.Receiver) (udp.Socket, netip.AddrPort, error) {
	batch := make([]udp.Datagram, 1)
	bound, err := s.network.Bind(local, func(from netip.AddrPort, data []byte) {
		batch[0] = udp.Datagram{From: from, Data: data}
		receive(batch)
	})
	return simulatedSocket{s.network, bound.Port()}, bound, err
}

type simulatedSocket struct {
	network Network
	port    uint16
}

func (s simulatedSocket) Send(to netip.AddrPort, data []byte, ttl int) bool {
	return s.network.Send(s.port, to, data, ttl) == nil
}

func (s simulatedSocket) Flush() int { return 0 }
func (s simulatedSocket) Close()     { s.network.Unbind(s.port) }
