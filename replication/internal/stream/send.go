package stream

import (
	"cmp"
	"slices"
	"time"
)

const (
	// repeats is how often a small page's last state is sent again unasked, so
	// that losing it costs a tick instead of a round trip.
	repeats = 2
	// smallBlock is the most bytes of a page that is worth repeating.
	smallBlock = 256
	// patience is how long a Sender goes on sending to a peer that does not answer.
	patience = time.Second
	// probeEvery is how often it then asks for an ack.
	probeEvery = 200 * time.Millisecond
)

// outlet is where one call of Send puts its payloads.
type outlet struct {
	now    time.Duration
	budget int // bytes left
	size   int
	emit   func([]byte)
}

// Send emits the pages that the peer lacks, as of the last Commit, in payloads
// of at most size bytes that are valid only during emit. It stops once budget
// bytes are spent, which the last payload may overshoot.
func (s *Sender) Send(now time.Duration, budget, size int, emit func(payload []byte)) {
	if len(s.queue) == 0 || s.source.now == 0 {
		return
	}
	s.expire(now)
	fresh := s.sorted < len(s.queue)
	due := s.collect()
	if len(s.queue) == 0 {
		s.asking = false
		return
	}
	if budget <= 0 || size < minPayload {
		s.tight = true
		return
	}
	out := outlet{now, budget, min(size, maxPayload), emit}
	s.silent = s.asking && now-s.askedAt > max(patience, 2*s.timeout())
	if s.silent || len(due) == 0 && s.cutting == nil {
		// An ack for a seed may have been lost, and only a payload brings another.
		if (s.silent || s.seeding.len > 0) && now-s.emittedAt >= probeEvery {
			s.emit(&out, append(s.source.payload[:0], kindProbe))
		}
		return
	}
	if s.tight || fresh && budget/size < len(due) {
		s.prioritise(due)
	}
	s.sendPieces(&out)
	for coded := s.worthCoding(due); len(due) > 0 && out.budget > 0; {
		n := 0
		if coded {
			n = s.sendCoded(&out, due)
		}
		if n == 0 {
			n = s.sendPacked(&out, due)
		}
		due = due[n:]
	}
	s.tight = len(due) > 0
}

func (s *Sender) emit(out *outlet, payload []byte) {
	if !s.asking {
		s.asking, s.askedAt = true, out.now
	}
	s.emittedAt = out.now
	out.budget -= len(payload)
	out.emit(payload)
}

// collect clears the queue of pages that the peer holds, and returns those of
// the rest that should be sent now.
func (s *Sender) collect() []*link {
	if s.sorted < len(s.queue) {
		s.sortQueue()
	}
	due, kept, now := s.due[:0], 0, s.source.now
	for i, l := range s.queue {
		p := l.page
		if p == nil {
			continue
		}
		if l.held >= p.changed && l.held != 0 {
			s.settle(l)
			continue
		}
		if kept != i {
			s.queue[kept] = l
		}
		kept++
		if l.seeding || l.sent == now || l.extra != nil && s.awaitsPieces(l) {
			continue
		}
		if p.changed > l.sent || l.repeats > 0 || l.serial < s.lostBefore || l.sent == 0 {
			due = append(due, l)
		}
	}
	clear(s.queue[kept:])
	s.queue, s.sorted, s.due = s.queue[:kept], kept, due
	return due
}

func (s *Sender) settle(l *link) {
	l.pending = false
	l.page.settled++
	if s.cutting == l {
		s.abandonPieces()
	}
	if l.extra != nil && (l.base == 0 || l.base >= l.page.intact) {
		l.extra.pin.free(&s.source.pool)
		l.extra = nil
	}
}

// sortQueue merges newcomers into the queue. Neighbouring pages have the
// shortest names on the wire, and lie near each other in memory.
func (s *Sender) sortQueue() {
	id := func(l *link) PageID {
		if l.page == nil {
			return 0
		}
		return l.page.id
	}
	s.due = append(s.due[:0], s.queue[s.sorted:]...)
	fresh := s.due
	slices.SortFunc(fresh, func(a, b *link) int { return cmp.Compare(id(a), id(b)) })
	for old, end := s.sorted, len(s.queue); len(fresh) > 0; end-- {
		last := fresh[len(fresh)-1]
		if old > 0 && (s.queue[old-1].page == nil || id(s.queue[old-1]) > id(last)) {
			old--
			s.queue[end-1] = s.queue[old]
		} else {
			s.queue[end-1], fresh = last, fresh[:len(fresh)-1]
		}
	}
}

// prioritise puts first the pages that have waited longest for their weight.
func (s *Sender) prioritise(due []*link) {
	now := s.source.now
	priority := func(l *link) int64 { return l.page.weight * int64(now-max(l.sent, l.queued-1)) }
	slices.SortFunc(due, func(a, b *link) int {
		return cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(a.page.id, b.page.id))
	})
}

// sendPacked sends one payload's worth of due, and returns how many that was.
// With many peers this loop is most of a tick, so its usual course makes no call.
func (s *Sender) sendPacked(out *outlet, due []*link) int {
	source, now, serial := s.source, s.source.now, s.next
	payload := appendHeader(source.payload[:0], kindPacked, serial, now)
	var at cursor
	var b baselines
	var key blockKey
	lastBase, lastAcked, lastKept := moment(0), uint32(0), uint32(0)
	n := 0
	for _, l := range due {
		if l.extra != nil && l.extra.cut.frozen(l, out.size) {
			break
		}
		// Pages that travel together are acknowledged together.
		if l.base != lastBase || l.acked != lastAcked {
			lastBase, lastAcked = l.base, l.acked
			b = l.choose(now)
			key, lastKept = b.key(), l.acked
		}
		l.acked, l.floor = lastKept, max(l.floor, lastBase-b.span)

		p, start := l.page, len(payload)
		block := p.latest
		if p.packed != now || block.key != key {
			if len(s.due) > cachedPages && n+lookAhead < len(due) && p.packed != now {
				due[n+lookAhead].page.prefetch(now, b)
			}
			block = p.block(l, b)
		}
		if gap := p.id - at.next; gap < shortGaps && b.age == at.age && b.span == at.span {
			payload, at.next = append(payload, byte(1+4*gap)), p.id+1
		} else {
			payload = at.appendHead(payload, p.id, b)
		}
		end := len(payload) + int(block.size)
		if end >= out.size {
			payload = payload[:start]
			break
		}
		if from := source.blocks.Buf[block.start:]; block.size <= shortBlock {
			*(*[shortBlock]byte)(payload[len(payload):cap(payload)]) = [shortBlock]byte(from)
			payload = payload[:end]
		} else {
			payload = append(payload, from[:block.size]...)
		}
		l.carried(now, serial, end-start)
		if n++; end >= out.budget {
			break
		}
	}
	if n == 0 {
		s.startPieces(due[0], out.size)
		s.sendPieces(out)
		return 1
	}
	s.launch(out.now, now, due[:n]...)
	s.emit(out, append(payload, 0))
	return n
}

// carried notes that a payload holds l's page.
func (l *link) carried(now moment, in serial, bytes int) {
	switch {
	case bytes > smallBlock:
		l.repeats = 0
	case l.page.changed > l.sent || l.sent == 0:
		l.repeats = repeats
	case l.repeats > 0:
		l.repeats--
	}
	l.sent, l.serial = now, in
	l.bytes += uint32(bytes)
}
