package udp

import (
	"bytes"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestABatchArrivesAsItsDatagramsDespiteOneThatFails(t *testing.T) {
	for _, local := range []string{"127.0.0.1:0", "[::1]:0"} {
		var running sync.WaitGroup
		arrived := make(chan Datagram, 1000)
		conn, err := Listen(netip.MustParseAddrPort(local))
		if err != nil {
			t.Logf("no %s here", local)
			continue
		}
		self := AddrPort(conn.LocalAddr())
		s := Serve(conn, true, running.Go, func(batch []Datagram) {
			for _, d := range batch {
				arrived <- Datagram{d.From, slices.Clone(d.Data)}
			}
		})
		sizes := slices.Concat([]int{1200, 1200, 300, 1200, 20, 20, 1}, slices.Repeat([]int{100}, 60))
		for i, size := range sizes {
			if i == 4 {
				s.Send(netip.AddrPortFrom(self.Addr(), 0), []byte("no such port"), 0)
			}
			s.Send(self, bytes.Repeat([]byte{byte(i)}, size), 0)
		}
		s.Flush()
		for i, size := range sizes {
			select {
			case d := <-arrived:
				if d.From != self || !bytes.Equal(d.Data, bytes.Repeat([]byte{byte(i)}, size)) {
					t.Fatalf("datagram %d: %d bytes from %v", i, len(d.Data), d.From)
				}
			case <-time.After(10 * time.Second):
				t.Fatalf("datagram %d did not come", i)
			}
		}
		s.Close()
		running.Wait()
	}
}

func TestTheDefaultRouteRanksFirstAndContainersLast(t *testing.T) {
	addr := netip.MustParseAddr
	got := rank([]candidate{
		{addr("127.0.0.1"), "lo"}, {addr("172.17.0.1"), "docker0"}, {addr("100.70.0.3"), "tailscale0"}, {addr("169.254.1.1"), "eth1"},
		{addr("fe80::1"), "eth0"}, {addr("2001:db8::1"), "eth0"}, {addr("2001:db8::2"), "eth0"}, {addr("192.168.1.5"), "eth0"},
	}, addr("192.168.1.5"), addr("2001:db8::2"))
	if want := []netip.Addr{addr("192.168.1.5"), addr("2001:db8::2"), addr("100.70.0.3"), addr("172.17.0.1")}; !slices.Equal(got, want) {
		t.Error(got)
	}
}
