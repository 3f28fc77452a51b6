package transport

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/simnet"
)

const (
	ms   = time.Millisecond
	tick = time.Second / 60
	game = "test-game"
	// open stands for a public address among the kinds of NAT.
	open simnet.NAT = 0
)

// world is a simulated internet with two STUN servers.
type world struct {
	*simnet.Network
	t    testing.TB
	stun []*simnet.STUNServer
}

func newWorld(t testing.TB, seed uint64) *world {
	n := simnet.New(seed)
	n.SetDefault(simnet.Link{Delay: 10 * ms})
	return &world{n, t, []*simnet.STUNServer{n.AddSTUN(), n.AddSTUN()}}
}

// peer is an endpoint and the events that a test has not yet asked for.
type peer struct {
	*Endpoint
	w      *world
	node   *simnet.Node
	key    SessionKey
	unseen []Event
}

func (w *world) behind(kind simnet.NAT, options ...func(*Config)) *peer {
	if kind == open {
		return w.on(w.AddNode(), options...)
	}
	return w.on(w.AddRouter(kind).AddNode(), options...)
}

func (w *world) on(node *simnet.Node, options ...func(*Config)) *peer {
	w.t.Helper()
	config := Config{Game: game, Network: node, STUN: []string{w.stun[0].Addr, w.stun[1].Addr}}
	for _, option := range options {
		option(&config)
	}
	return &peer{Endpoint: must(Open(config)), w: w, node: node}
}

// restart kills a peer and starts it again on the same port.
func (p *peer) restart() *peer {
	return p.w.on(p.node.Restart(), func(c *Config) { c.Listen = netip.AddrPortFrom(netip.IPv4Unspecified(), p.LocalAddr().Port()) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func second[T any](_ T, err error) error { return err }

// take returns an event of a kind if one has happened.
func (p *peer) take(kind EventKind) (Event, bool) {
	for event, ok := p.Poll(); ok; event, ok = p.Poll() {
		p.unseen = append(p.unseen, event)
	}
	i := slices.IndexFunc(p.unseen, func(e Event) bool { return e.Kind == kind })
	if i < 0 {
		return Event{}, false
	}
	event := p.unseen[i]
	p.unseen = slices.Delete(p.unseen, i, i+1)
	return event, true
}

func (p *peer) within(limit time.Duration, kind EventKind) (event Event, ok bool) {
	p.w.Until(limit, 5*ms, func() bool {
		event, ok = p.take(kind)
		return ok
	})
	return event, ok
}

func (p *peer) await(limit time.Duration, kind EventKind) Event {
	p.w.t.Helper()
	event, ok := p.within(limit, kind)
	if !ok {
		p.w.t.Fatalf("no event of kind %d within %v; others: %v", kind, limit, p.unseen)
	}
	return event
}

func (p *peer) never(during time.Duration, kind EventKind) {
	p.w.t.Helper()
	if event, ok := p.within(during, kind); ok {
		p.w.t.Fatalf("unexpected event %v", event)
	}
}

// hosting starts a session and returns its invite, by way of the code.
func (p *peer) hosting() Invite {
	p.w.t.Helper()
	p.key = must(NewSessionKey(p.node.Rand()))
	check(p.w.t, p.Host(p.key))
	return must(ParseInvite(p.await(5*time.Second, EventInvite).Invite.Code(), game))
}

// join dials, pastes a reply if one is shown, and returns the host's end and the guest's.
func (p *peer) join(host *peer, invite Invite) (hosts, guests *Conn) {
	p.w.t.Helper()
	guests = must(p.Dial(invite, 0))
	if _, ok := p.within(1500*ms, EventConnected); !ok {
		if reply, ok := p.take(EventReply); ok {
			check(p.w.t, host.Accept(reply.Reply))
		}
		p.await(30*time.Second, EventConnected)
	}
	return host.await(3*time.Second, EventConnected).Conn, guests
}

// pair is a host and a guest with public addresses, and their connection.
type pair struct {
	*world
	host, guest *peer
	down, up    *Conn // the host's end and the guest's
}

func newPair(t testing.TB, seed uint64, link simnet.Link, options ...func(*Config)) pair {
	w := newWorld(t, seed)
	p := pair{world: w, host: w.behind(open, options...), guest: w.behind(open, options...)}
	w.SetLink(p.host.node, p.guest.node, link)
	p.down, p.up = p.guest.join(p.host, p.host.hosting())
	return p
}

// talks reports whether a message gets from each end to the other in time.
func (w *world) talks(a, b *Conn, limit time.Duration) bool {
	if a.SendMessage(0, []byte("a")) != nil || b.SendMessage(0, []byte("b")) != nil {
		return false
	}
	a.Flush()
	b.Flush()
	heard := 0
	return w.Until(limit, 5*ms, func() bool {
		for _, c := range []*Conn{a, b} {
			if _, ok := c.ReadMessage(0); ok {
				heard++
			}
		}
		return heard == 2
	})
}

func (w *world) mustTalk(a, b *Conn, limit time.Duration) {
	w.t.Helper()
	if !w.talks(a, b, limit) {
		w.t.Fatalf("no exchange within %v; errors: %v, %v", limit, a.Err(), b.Err())
	}
}

// drain reads every waiting datagram and returns their size.
func drain(c *Conn) (bytes int) {
	for d, ok := c.ReadDatagram(); ok; d, ok = c.ReadDatagram() {
		bytes += len(d)
	}
	return bytes
}
