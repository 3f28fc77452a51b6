package udp

import (
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// foreignQueue bounds the datagrams that wait for a slow net.PacketConn.
	foreignQueue = 1024
	// foreignLinger is how long the last of them get after Close.
	foreignLinger = 200 * time.Millisecond
)

// foreign writes to any net.PacketConn. Its WriteTo may block, so a goroutine
// calls it. It cannot lower a TTL.
type foreign struct {
	conn  net.PacketConn
	queue chan Datagram // From is the destination
	spare chan []byte
	shut  func()
}

func serveForeign(conn net.PacketConn, spawn func(func()), receive Receiver) Socket {
	stop := make(chan struct{})
	f := &foreign{conn: conn, queue: make(chan Datagram, foreignQueue), spare: make(chan []byte, foreignQueue+2)}
	f.shut = sync.OnceFunc(func() {
		close(stop)
		conn.Close()
	})
	spawn(f.write)
	spawn(func() { ReadFrom(conn, stop, receive) })
	return f
}

// ReadFrom passes on conn's datagrams, one at a time, until a read fails after
// stop is closed.
func ReadFrom(conn net.PacketConn, stop <-chan struct{}, receive Receiver) {
	readEach(func(b []byte) (int, netip.AddrPort, error) {
		n, from, err := conn.ReadFrom(b)
		return n, AddrPort(from), err
	}, stop, receive)
}

func (f *foreign) write() {
	defer f.shut()
	for d := range f.queue {
		_, _ = f.conn.WriteTo(d.Data, net.UDPAddrFromAddrPort(d.From)) // a failure is a loss
		select {
		case f.spare <- d.Data:
		default:
		}
	}
}

func (f *foreign) Send(to netip.AddrPort, data []byte, _ int) bool {
	var buffer []byte
	select {
	case buffer = <-f.spare:
	default:
	}
	select {
	case f.queue <- Datagram{to, append(buffer[:0], data...)}:
		return true
	default:
		return false
	}
}

func (f *foreign) Flush() int { return 0 }

func (f *foreign) Close() {
	close(f.queue)
	time.AfterFunc(foreignLinger, f.shut)
}
