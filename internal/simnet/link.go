package simnet

import "time"

// headers is what IPv4 and UDP add to a payload.
const headers = 28

// Link is the quality of one direction between two nodes. Shares run from 0 to
// 1. The zero value is perfect.
type Link struct {
	Delay     time.Duration
	Jitter    time.Duration // a further delay from zero up to this, which keeps the order
	Loss      float64       // the share lost, each by itself
	BurstLoss float64       // the chance that a datagram starts a burst of loss
	BurstLen  int           // the mean number lost in a burst
	Reorder   float64       // the share held back by up to Delay + 20 ms
	Duplicate float64       // the share that arrives twice
	MTU       int           // larger packets are lost, counting 28 bytes of headers
	Rate      int           // bytes a second, headers included
	Queue     time.Duration // how much may wait for Rate; zero means 500 ms
}

// Counts says how many datagrams have met each fault, so that a test can tell that it had an effect.
type Counts struct {
	LostInBursts, HeldBack, Duplicated int
	Cut                                int // by [Network.Cut] or [Network.CutOneWay]
	Queued                             int // found a link's Rate used up
}

// wire is the state of one direction between two machines.
type wire struct {
	link     *Link // nil for the network's default
	cut      bool
	dropNext int
	bursting bool
	busy     time.Duration // until when the bottleneck is sending
	latest   time.Duration // the last arrival, which jitter may not overtake
}

func (n *Network) wire(from, to *Node) *wire {
	key := [2]*machine{from.machine, to.machine}
	w := n.wires[key]
	if w == nil {
		w = new(wire)
		n.wires[key] = w
	}
	return w
}

// SetDefault sets every direction that has no link of its own.
func (n *Network) SetDefault(link Link) { n.link = link }

// SetLink sets both directions between two nodes.
func (n *Network) SetLink(a, b *Node, link Link) {
	n.SetOneWay(a, b, link)
	n.SetOneWay(b, a, link)
}

// SetOneWay sets one direction.
func (n *Network) SetOneWay(from, to *Node, link Link) { n.wire(from, to).link = &link }

// Cut loses everything between two nodes, both ways, until Heal.
func (n *Network) Cut(a, b *Node) {
	n.CutOneWay(a, b)
	n.CutOneWay(b, a)
}

// CutOneWay loses everything in one direction until Heal.
func (n *Network) CutOneWay(from, to *Node) { n.wire(from, to).cut = true }

// Heal undoes the cuts between two nodes.
func (n *Network) Heal(a, b *Node) { n.wire(a, b).cut, n.wire(b, a).cut = false, false }

// HealAll undoes every cut, those of [Node.Cut] too.
func (n *Network) HealAll() {
	for _, w := range n.wires {
		w.cut = false
	}
	for _, node := range n.nodes {
		node.cut = false
	}
}

// DropNext loses the next count datagrams in one direction.
func (n *Network) DropNext(from, to *Node, count int) { n.wire(from, to).dropNext += count }

// carry decides a datagram's fate between its two nodes, and queues its arrival.
func (n *Network) carry(d Datagram, port uint16) {
	w := n.wire(d.From, d.To)
	link := w.link
	if link == nil {
		link = &n.link
	}
	size := len(d.Data) + headers
	if w.cut {
		n.Counts.Cut++
		return
	}
	if link.MTU > 0 && size > link.MTU || n.lose(w, link) {
		return
	}
	at := n.now
	if link.Rate > 0 {
		limit := link.Queue
		if limit == 0 {
			limit = 500 * time.Millisecond
		}
		if w.busy > n.now {
			n.Counts.Queued++
		}
		if w.busy-n.now > limit {
			return
		}
		w.busy = max(w.busy, n.now) + time.Duration(size)*time.Second/time.Duration(link.Rate)
		at = w.busy
	}
	at = max(at+link.Delay+n.upTo(link.Jitter), w.latest)
	w.latest = at
	late := link.Delay + 20*time.Millisecond
	if n.chance(link.Reorder) {
		n.Counts.HeldBack++
		at += n.upTo(late)
	}
	n.queue.push(event{at: at, node: d.To, port: port, from: d.Source, data: n.clone(d.Data)})
	if n.chance(link.Duplicate) {
		n.Counts.Duplicated++
		n.queue.push(event{at: at + n.upTo(late), node: d.To, port: port, from: d.Source, data: n.clone(d.Data)})
	}
}

func (n *Network) lose(w *wire, link *Link) bool {
	if w.dropNext > 0 {
		w.dropNext--
		return true
	}
	if w.bursting {
		w.bursting = !n.chance(1 / float64(max(link.BurstLen, 1)))
	} else {
		w.bursting = n.chance(link.BurstLoss)
	}
	if w.bursting {
		n.Counts.LostInBursts++
	}
	return w.bursting || n.chance(link.Loss)
}

func (n *Network) chance(p float64) bool { return p > 0 && n.rng.Float64() < p }

func (n *Network) upTo(d time.Duration) time.Duration {
	if d <= 0 {
		return 0
	}
	return time.Duration(n.rng.Int64N(int64(d)))
}
