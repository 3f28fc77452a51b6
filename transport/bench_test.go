package transport

import (
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/simnet"
	"github.com/tandem/tandem/transport/internal/udp"
)

const (
	benchConns     = 64
	packetsPerTick = 2
)

// star is a host's ends and its guests' ends of many connections.
type star struct {
	host     *Endpoint
	down, up []*Conn
}

var benchPayload = make([]byte, MaxDatagram)

func (s *star) send() {
	for _, c := range s.down {
		c.Budget()
		for range packetsPerTick {
			_ = c.SendDatagram(benchPayload)
		}
		_ = c.SendMessage(0, nil)
	}
	s.host.Flush()
}

func (s *star) read() (bytes int) {
	for _, c := range s.up {
		bytes += drain(c)
		c.ReadMessage(0)
	}
	return bytes
}

func simulatedStar(t testing.TB, conns int) (*star, pair) {
	p := newPair(t, 1, simnet.Link{Delay: ms}, func(c *Config) { c.STUN = nil })
	s := &star{p.host.Endpoint, []*Conn{p.down}, []*Conn{p.up}}
	invite, _ := p.host.Invite()
	for len(s.up) < conns {
		down, up := p.guest.join(p.host, invite)
		s.down, s.up = append(s.down, down), append(s.up, up)
	}
	return s, p
}

// realStar gives each guest a socket of its own.
func realStar(t testing.TB, conns int) *star {
	s := &star{host: openReal(t, Config{})}
	invite := hostReal(t, s.host)
	for range conns {
		down, up := joinReal(t, s.host, openReal(t, Config{}), invite)
		s.down, s.up = append(s.down, down), append(s.up, up)
	}
	return s
}

// settle waits for a tick's datagrams to cross loopback.
func (s *star) settle() {
	end := time.Now().Add(time.Second)
	for bytes := 0; bytes < len(s.up)*packetsPerTick*MaxDatagram && time.Now().Before(end); runtime.Gosched() {
		bytes += s.read()
	}
}

func TestASteadyTickAllocatesNothing(t *testing.T) {
	simulated, p := simulatedStar(t, 4)
	onLoopback := realStar(t, 2)
	for name, step := range map[string]func(){
		"simulated": func() { simulated.send(); p.Advance(tick); simulated.read() },
		"real":      func() { onLoopback.send(); time.Sleep(100 * time.Microsecond); onLoopback.settle() },
	} {
		for range 100 {
			step()
		}
		if allocations := testing.AllocsPerRun(100, step); allocations > 0 {
			t.Errorf("%s: %v allocations a tick", name, allocations)
		}
	}
}

// timed reports the time of one part of a tick, for each packet.
func timed(b *testing.B, before, part, after func()) {
	for range 50 { // so that buffers have grown
		before()
		part()
		after()
	}
	var total time.Duration
	b.ReportAllocs()
	for b.Loop() {
		before()
		start := time.Now()
		part()
		total += time.Since(start)
		after()
	}
	b.ReportMetric(float64(total)/float64(b.N*benchConns*packetsPerTick), "ns/packet")
}

func nothing() {}

func BenchmarkSendSimulated(b *testing.B) {
	s, p := simulatedStar(b, benchConns)
	timed(b, nothing, s.send, func() { p.Advance(tick); s.read() })
}

func BenchmarkReceiveSimulated(b *testing.B) {
	s, p := simulatedStar(b, benchConns)
	timed(b, func() { p.guest.node.Pause(); s.send(); p.Advance(tick) }, func() { p.guest.node.Resume(); s.read() }, nothing)
}

func BenchmarkSendLoopback(b *testing.B) {
	s := realStar(b, benchConns)
	timed(b, nothing, s.send, s.settle)
}

// BenchmarkBareLoopback is the baseline: the same bytes, unsealed, one system call each.
func BenchmarkBareLoopback(b *testing.B) {
	listen := func() *net.UDPConn {
		conn := must(udp.Listen(loopback)).(*net.UDPConn)
		b.Cleanup(func() { conn.Close() })
		return conn
	}
	from, arrived := listen(), make(chan struct{}, benchConns*packetsPerTick)
	var guests []*net.UDPConn
	for range benchConns {
		conn := listen()
		guests = append(guests, conn)
		go udp.ReadFrom(conn, nil, func([]udp.Datagram) { arrived <- struct{}{} })
	}
	timed(b, nothing, func() {
		for i := range cap(arrived) {
			must(from.WriteToUDPAddrPort(benchPayload, udp.AddrPort(guests[i/packetsPerTick].LocalAddr())))
		}
	}, func() {
		for range cap(arrived) {
			<-arrived
		}
	})
}
