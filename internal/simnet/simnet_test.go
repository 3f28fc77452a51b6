package simnet

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// socket notes where each datagram came from, and its first byte.
type socket struct {
	*Node
	local netip.AddrPort
	from  []netip.AddrPort
	got   []byte
}

func bind(node *Node) *socket {
	s := &socket{Node: node}
	s.local, _ = node.Bind(netip.AddrPortFrom(node.Addr(), 7), func(from netip.AddrPort, data []byte) {
		s.from, s.got = append(s.from, from), append(s.got, data[0])
	})
	return s
}

func (s *socket) send(to netip.AddrPort, data ...byte) { _ = s.Send(7, to, data, 0) }

func TestLinksDoWhatTheySay(t *testing.T) {
	for name, c := range map[string]struct {
		link        Link
		least, most int
		ordered     bool
	}{
		"jitter":     {Link{Jitter: 50 * ms}, 250, 250, true},
		"loss":       {Link{Loss: 0.2}, 180, 220, true},
		"bursts":     {Link{BurstLoss: 0.05, BurstLen: 5}, 150, 235, true},
		"reordering": {Link{Reorder: 0.2}, 250, 250, false},
		"duplicates": {Link{Duplicate: 0.2}, 280, 320, false},
		"mtu":        {Link{MTU: headers}, 0, 0, true},
		"rate":       {Link{Rate: 100 * (headers + 1), Queue: time.Second}, 100, 101, true},
	} {
		n := New(1)
		a, b := bind(n.AddNode()), bind(n.AddNode())
		n.SetOneWay(a.Node, b.Node, c.link)
		for i := range byte(250) {
			a.send(b.local, i)
		}
		n.Advance(time.Minute)
		if len(b.got) < c.least || len(b.got) > c.most || slices.IsSorted(b.got) != c.ordered {
			t.Errorf("%s: %v", name, b.got)
		}
	}
}

func TestCutsPausesAndDeathsLoseOnlyWhatTheyShould(t *testing.T) {
	n := New(1)
	a, b := bind(n.AddNode()), bind(n.AddNode())
	for i, before := range []func(){
		func() { n.DropNext(a.Node, b.Node, 1) }, func() { n.CutOneWay(b.Node, a.Node) },
		func() { n.Cut(a.Node, b.Node) }, n.HealAll, b.Cut, b.Heal, b.Pause, func() { b.Resume(); b.Kill() },
	} {
		before()
		a.send(b.local, byte(i))
		n.Advance(0)
	}
	again := bind(b.Restart())
	a.send(b.local, 9)
	n.Advance(0)
	if !slices.Equal(b.got, []byte{1, 3, 5, 6}) || !slices.Equal(again.got, []byte{9}) {
		t.Error(b.got, again.got)
	}
}

func TestATimerFollowsItsNodesClock(t *testing.T) {
	n := New(1)
	node := n.AddNode()
	node.SetDrift(0.25)
	var fired []time.Duration
	set := node.Timer(func() { fired = append(fired, n.Elapsed().Round(ms)) })
	set(node.Now().Add(time.Second))
	set(node.Now().Add(5 * time.Second))
	n.Advance(time.Minute)
	if !slices.Equal(fired, []time.Duration{4 * time.Second}) {
		t.Error(fired)
	}
}

func TestNATsFilterByTheirKind(t *testing.T) {
	const answer, otherPort, otherAddr, tooLate = 1, 2, 3, 4
	for kind, want := range map[NAT][]byte{
		Full: {answer, otherPort, otherAddr}, Restricted: {answer, otherPort}, PortRestricted: {answer}, Linux: {answer}, Symmetric: {answer},
	} {
		n := New(1)
		inside, peer, other := bind(n.AddRouter(kind).AddNode()), bind(n.AddNode()), bind(n.AddNode())
		inside.send(peer.local, 0)
		n.Advance(0)
		outside := peer.from[0]
		peer.send(outside, answer)
		_ = peer.Send(8, outside, []byte{otherPort}, 0)
		other.send(outside, otherAddr)
		inside.send(other.local, 0)
		n.Advance(mappingLife)
		peer.send(outside, tooLate)
		n.Advance(0)
		// On Linux, the packet that came first has spoilt the mapping.
		if moved := other.from[0] != outside; !slices.Equal(inside.got, want) || moved != (kind == Linux || kind == Symmetric) {
			t.Errorf("kind %d: got %v, moved %v", kind, inside.got, moved)
		}
	}
}
