package transport

import (
	"net/netip"
	"time"
)

const (
	// punchGap is the time between rounds. A host that has been writing to a guest
	// for patientAfter slows down to patientGap, which still keeps mappings alive.
	punchGap, patientAfter, patientGap = 250 * time.Millisecond, 10 * time.Second, time.Second
	// headStart is how long the dialling side has to open its mapping when both
	// NATs are fragile and both sides start together.
	headStart = time.Second
	// searchAfter leaves time for the paths that need no search.
	searchAfter = replyAfter

	// Behind a symmetric NAT, fanSize sockets each hold one of its 64,512 ports
	// open, and the peer tries probesPerRound ports at a time: 1,920 in 30 s. All
	// of those miss in one case out of 2,000.
	fanSize, probesPerRound = 256, 16
	fanRefresh              = 10 * time.Second
	firstPort, portCount    = 1024, 1<<16 - 1024
	// probeStride has no factor in common with portCount, so no port comes up
	// twice, and is large, so that a NAT that counts upwards is covered evenly.
	probeStride = 39869
)

// punch writes to a peer's addresses until a path is found. The side that dials
// sends hellos or knocks, and the other sends beckons.
type punch struct {
	gate    *gate
	peer    card
	conn    *Conn   // nil when a host awaits a guest
	awaited awaited // whom
	search  bool    // it may search for a symmetric NAT's port

	started, due, until time.Duration
	over                bool

	// Until loudAt, packets to a fragile NAT die on the way, having opened ours.
	// Meanwhile the scout, a spare socket whose fate does not matter, finds out
	// whether that NAT would have let us in.
	loudAt time.Duration
	scout  *socket

	searchAt time.Duration
	fan      []*socket
	fanAt    time.Duration
	port     int
}

func (p *punch) dials() bool { return p.conn != nil && p.conn.dial != nil }

func (e *Endpoint) startPunch(p *punch) {
	p.started, p.port = e.now, e.random.IntN(portCount)
	e.punches = append(e.punches, p)
	e.runPunch(p)
}

// startPunch looks for a path, or a better one, to the peer of a connection.
func (c *Conn) startPunch(g *gate, until time.Duration) {
	e := c.e
	c.endPunch()
	c.punch = &punch{gate: g, peer: c.peer, conn: c, until: until, search: true, searchAt: e.now + searchAfter, loudAt: never}
	if c.dial == nil && e.self.card.fragile {
		c.punch.loudAt = e.now + headStart
	}
	e.startPunch(c.punch)
}

func (c *Conn) endPunch() {
	if c.punch != nil {
		c.e.endPunch(c.punch)
	}
}

func (e *Endpoint) endPunches(match func(*punch) bool) {
	for _, p := range e.punches {
		if match(p) {
			e.endPunch(p)
		}
	}
}

func (e *Endpoint) endPunch(p *punch) {
	if p.conn != nil && p.conn.punch == p {
		p.conn.punch = nil
	}
	if p.scout != nil {
		e.retire(p.scout)
	}
	for _, s := range p.fan {
		e.retire(s)
	}
	p.scout, p.fan, p.over, p.due, e.untidy = nil, nil, true, never, true
}

// runPunch sends one round.
func (e *Endpoint) runPunch(p *punch) {
	if e.now >= p.until {
		e.endPunch(p)
		return
	}
	for _, a := range p.peer.list {
		e.routesTo(a, func(to route) { e.approach(p, to, a.origin) })
	}
	if c := p.conn; c != nil && c.state == stateDialling {
		c.dial.eager = 0
		for _, to := range c.dial.learnt {
			c.sendHello(to)
		}
	}
	searching := e.searchPorts(p)
	p.due = e.now + punchGap
	if p.conn == nil && !searching && e.now-p.started > patientAfter {
		p.due = e.now + patientGap
	}
	e.wake(p.due)
}

func (e *Endpoint) approach(p *punch, to route, origin origin) {
	c := p.conn
	if c != nil && c.state == stateOpen && !c.wants(to) {
		return
	}
	quiet := p.peer.fragile && origin == originSTUN && e.now < p.loudAt
	if quiet && to.socket.relayed {
		// A relay's packets cannot die on the way. Linux would answer them from
		// another port, and then keep to that port for everyone else.
		e.relay.allocation.Admit(to.addr)
		return
	}
	quiet = quiet && to.socket == e.main
	if quiet && p.dials() {
		if p.scout == nil {
			p.scout = e.openExtra()
		}
		if quiet = p.scout != nil; quiet {
			e.signal(p, route{p.scout, to.addr}, 0)
		}
	}
	switch {
	case quiet:
		e.signal(p, to, e.self.hops.ttl())
	case c != nil && c.state == stateDialling:
		c.sendHello(to)
	default:
		e.signal(p, to, 0)
	}
}

// signal sends the smallest packet that the peer can recognise.
func (e *Endpoint) signal(p *punch, to route, ttl int) {
	kind := byte(typeBeckon)
	if p.dials() {
		kind = typeKnock
	}
	e.send(to, p.gate.packet(e.buffer[:], kind), ttl)
}

// searchPorts does this side's part, if any, when just one NAT is symmetric.
func (e *Endpoint) searchPorts(p *punch) bool {
	target := p.peer.outside()
	if !p.search || e.config.NoProbing || e.now < p.searchAt || p.peer.symmetric == e.self.card.symmetric ||
		!isPublic(target.Addr()) || !e.reachable(target) {
		return false
	}
	if p.peer.symmetric {
		for range probesPerRound {
			p.port = (p.port + probeStride) % portCount
			e.signal(p, route{e.main, netip.AddrPortFrom(target.Addr(), uint16(firstPort+p.port))}, 0)
		}
		return true
	}
	ttl := 0
	if p.peer.fragile {
		ttl = e.self.hops.ttl()
	}
	// The fan opens a part at a time, so that no round holds the lock for long.
	for range min(fanSize-len(p.fan), fanSize/4) {
		s := e.openExtra()
		if s == nil {
			break
		}
		p.fan = append(p.fan, s)
		e.signal(p, route{s, target}, ttl)
	}
	if e.now >= p.fanAt {
		p.fanAt = e.now + fanRefresh
		for _, s := range p.fan {
			e.signal(p, route{s, target}, ttl)
		}
	}
	return true
}
