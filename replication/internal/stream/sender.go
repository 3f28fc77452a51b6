package stream

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// Sender sends a Source's pages to one peer.
type Sender struct {
	source  *Source
	index   int
	links   []*link // every page that the peer is to have
	queue   []*link // the pending ones; the first sorted of them in order of page
	sorted  int
	due     []*link // scratch: those to send in this tick
	tight   bool    // the last Send ran out of budget
	cutting *link   // whose pieces are being sent

	seeding  ring[sentSeed] // in order, those that are unacknowledged
	seeded   uint64
	lastSeed lastSeed

	flights
	silent    bool // nothing is heard from the peer, so history need not wait for it
	asking    bool // something has been sent since the last ack
	askedAt   time.Duration
	emittedAt time.Duration
}

// NewSender returns a Sender with no pages.
func (s *Source) NewSender() *Sender {
	index := slices.Index(s.senders, nil)
	if index < 0 {
		index = len(s.senders)
		s.senders = append(s.senders, nil)
	}
	s.senders[index] = &Sender{source: s, index: index, flights: flights{next: 1, models: &s.models}}
	s.peers++
	return s.senders[index]
}

// Has reports whether p has been added or seeded, and not dropped.
func (s *Sender) Has(p *Page) bool {
	return s.index < len(p.links) && p.links[s.index] != nil
}

// Add starts sending p, from no baseline.
func (s *Sender) Add(p *Page) {
	if s.Has(p) {
		return
	}
	l := &link{page: p, index: int32(len(s.links)), floor: s.source.now}
	for len(p.links) <= s.index {
		p.links = append(p.links, nil)
	}
	p.links[s.index] = l
	p.linked++
	s.links = append(s.links, l)
	s.enqueue(l)
}

// Drop stops sending p for good, and appends the news for Receiver.Drop.
func (s *Sender) Drop(dst []byte, p *Page) []byte {
	if s.Has(p) {
		s.unlink(p.links[s.index])
	}
	dst = append(dst, kindDrop)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(s.next))
	return binary.AppendUvarint(dst, uint64(p.id))
}

// unlink leaves l in the queue and in flights, which skip it when they find it.
func (s *Sender) unlink(l *link) {
	p := l.page
	p.links[s.index] = nil
	p.linked--
	if !l.pending {
		p.settled--
	}
	if s.cutting == l {
		s.abandonPieces()
	}
	last := len(s.links) - 1
	s.links[l.index], s.links[last].index = s.links[last], l.index
	s.links[last] = nil
	s.links = s.links[:last]
	l.forget(&s.source.pool)
	l.page = nil

	// Send clears the queue of dropped links, but is not called while a peer is away.
	if len(s.queue) > 2*len(s.links)+Rows {
		s.queue = slices.DeleteFunc(s.queue, func(l *link) bool { return l.page == nil })
		s.sorted = 0
	}
	s.pruneSeeds()
}

func (s *Sender) enqueue(l *link) {
	l.pending, l.queued = true, s.source.now
	s.queue = append(s.queue, l)
}

// Holds reports whether the peer has acknowledged every page as it was at t or
// later. A page of which it has acknowledged nothing counts against any t.
func (s *Sender) Holds(t Tick) bool {
	at := s.source.now.near(t)
	for _, l := range s.queue {
		// What it held when the page began to change was good until then.
		if l.page != nil && (l.held == 0 || max(l.held, l.queued-1) < min(at, l.page.changed)) {
			return false
		}
	}
	return true
}

// Interrupt gives up on what is in flight, and keeps the baselines.
func (s *Sender) Interrupt() {
	s.abandonPieces()
	for s.flying.len > 0 {
		s.retire()
	}
	s.lostBefore = s.next
	s.silent, s.asking = true, false
}

// Close forgets the peer.
func (s *Sender) Close() {
	if s.index >= len(s.source.senders) || s.source.senders[s.index] != s {
		return
	}
	for len(s.links) > 0 {
		s.unlink(s.links[len(s.links)-1])
	}
	s.source.senders[s.index] = nil
	s.source.peers--
	*s = Sender{source: s.source, index: math.MaxInt}
}

// Costs reports the bytes sent for each column since the last call. A page's
// bytes are exact; they are divided among its columns by their recent sizes.
func (s *Sender) Costs(each func(p *Page, column int, bytes int)) {
	for _, l := range s.links {
		if l.bytes == 0 {
			continue
		}
		p, total := l.page, uint64(0)
		fade := p.costed != s.source.now
		p.costed = s.source.now
		for c := range p.drafts {
			if fade {
				p.drafts[c].bits -= p.drafts[c].bits / 2
			}
			total += p.drafts[c].bits
		}
		left := float64(l.bytes)
		for c := 0; total > 0; c++ {
			bits := p.drafts[c].bits
			if share := int(left*float64(bits)/float64(total) + 0.5); share > 0 {
				each(p, c, share)
				left -= float64(share)
			}
			total -= bits
		}
		l.bytes = 0
	}
}
