package stream

import (
	"time"

	"github.com/tandem/tandem/internal/delta"
)

const (
	// window is the most payloads that either side keeps track of: half a second
	// of 100,000 moving entities.
	window = 4096
	// reordering is how many payloads may overtake one before it counts as lost.
	reordering = 2
	// lateTicks is how long an overtaken payload's ack is still waited for.
	lateTicks = 4

	// firstTimeout is how long to wait for an ack before a round trip is known.
	firstTimeout = 250 * time.Millisecond
	// ackDelay allows for the peer's ack waiting for its next tick.
	ackDelay = 30 * time.Millisecond
	// maxTimeout keeps one stall of the peer's game from slowing repairs for long.
	maxTimeout = time.Second
)

// flight is a payload that has been sent.
type flight struct {
	tick   moment
	sentAt time.Duration
	start  int // its first page is the start-th ever pushed on cargo
	pages  int
	acked  bool
	model  *delta.Model // as a coded payload left it
}

// flights is the payloads whose acks may still come.
type flights struct {
	next       serial
	flying     ring[flight] // the serials just before next
	cargo      ring[*link]  // their pages
	unloaded   int          // how many pages have left cargo
	lostBefore serial       // unacknowledged payloads before this count as lost
	voidBefore serial       // payloads before this make no baselines
	heard      serial       // the newest acknowledged
	lesson     lesson       // the newest acknowledged model
	models     *models
	rtt, swing time.Duration
}

func (f *flights) oldest() serial { return f.next - serial(f.flying.len) }

// launch records a payload and its pages.
func (f *flights) launch(now time.Duration, tick moment, pages ...*link) {
	f.flying.push(flight{tick: tick, sentAt: now, start: f.unloaded + f.cargo.len, pages: len(pages)})
	f.cargo.pushAll(pages)
	f.next++
	if f.flying.len > maxLesson {
		f.models.put(&f.flying.at(f.flying.len - 1 - maxLesson).model)
	}
	if f.flying.len > window {
		f.retire()
	}
}

// retire forgets the oldest payload.
func (f *flights) retire() {
	f.models.put(&f.flying.at(0).model)
	pages := f.flying.pop().pages
	f.cargo.skip(pages)
	f.unloaded += pages
	f.lostBefore = max(f.lostBefore, f.oldest())
}

func (f *flights) timeout() time.Duration {
	if f.rtt == 0 {
		return firstTimeout
	}
	return min(f.rtt+max(4*f.swing, ackDelay), maxTimeout)
}

// expire counts as lost what has gone unacknowledged for too long.
func (f *flights) expire(now time.Duration) {
	f.lostBefore = max(f.lostBefore, f.oldest())
	for limit := now - f.timeout(); f.lostBefore < f.next; f.lostBefore++ {
		if f.flying.at(int(f.lostBefore-f.oldest())).sentAt > limit {
			return
		}
	}
}

// measure smooths the round trip as TCP does (RFC 6298).
func (f *flights) measure(rtt time.Duration) {
	rtt = max(1, min(rtt, maxTimeout))
	if f.rtt == 0 {
		f.rtt, f.swing = rtt, rtt/2
		return
	}
	f.swing += ((f.rtt - rtt).Abs() - f.swing) / 4
	f.rtt += (rtt - f.rtt) / 8
}

// land handles the ack of the payloads from first to last.
func (f *flights) land(first, last serial) {
	for s := max(first, f.oldest()); s <= last; s++ {
		flight := f.flying.at(int(s - f.oldest()))
		if flight.acked {
			continue
		}
		flight.acked, f.heard = true, max(f.heard, s)
		if flight.model != nil && s > f.lesson.serial && s >= f.voidBefore {
			f.models.put(&f.lesson.model)
			f.lesson, flight.model = lesson{s, flight.tick, flight.model}, nil
		}
		head, tail := f.cargo.stretch(flight.start-f.unloaded, flight.pages)
		acknowledge(head, flight.tick, s < f.voidBefore)
		acknowledge(tail, flight.tick, s < f.voidBefore)
	}
}
