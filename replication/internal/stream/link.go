package stream

import "math/bits"

// link is what one Sender knows of one page.
type link struct {
	page    *Page // nil once dropped
	extra   *linkExtra
	held    moment // the newest state that the peer has acknowledged
	base    moment // the newest that it has acknowledged and both still have; 0 for none
	floor   moment // no other baseline before this is used again, so both sides may forget it
	sent    moment // when the page was last sent
	serial  serial // in which payload
	acked   uint32 // bit i: the state at base-i is acknowledged and, unless i is 0, not before floor
	bytes   uint32 // sent since the last call of Costs
	queued  moment // when it last became pending
	index   int32  // in Sender.links
	repeats uint8  // times that an unchanged state is still to be sent unasked
	pending bool   // is in the Sender's queue: the peer may lack the newest state
	seeding bool   // the peer has not acknowledged the seed
}

// linkExtra is what few links need.
type linkExtra struct {
	pin pin // the baseline, once history has lost it
	cut cut
}

func (l *link) rare() *linkExtra {
	if l.extra == nil {
		l.extra = &linkExtra{}
	}
	return l.extra
}

// baselines names the states that a page is coded against.
type baselines struct {
	age  moment // ticks back to the baseline; 0 for none
	span moment // ticks from there back to an older one; 0 for none
	near moment // likewise to one between them, which only coded payloads use
}

// choose picks the baselines for a packed send at now. A line through two states
// predicts best when they are about as far apart as the prediction is long:
// nearer, and their rounding is magnified.
func (l *link) choose(now moment) baselines {
	return l.reach(now, min(now-l.base, maxSpan))
}

// reach picks the baseline, and the oldest other within limit ticks of it.
func (l *link) reach(now, limit moment) baselines {
	if l.base == 0 {
		return baselines{}
	}
	age := now - l.base
	span := l.oldestWithin(max(0, min(limit, maxAge-age)))
	l.floor = max(l.floor, l.base-span)
	l.acked &= 2<<(span&31) - 1
	return baselines{age: age, span: span}
}

// raiseFloor gives up the states before t, except the baseline.
func (l *link) raiseFloor(t moment) {
	if l.floor < t {
		l.floor = t
		l.acked &= 2<<uint64(max(0, l.base-t)) - 1
	}
}

func (l *link) oldestWithin(ticks moment) moment {
	return moment(bits.Len32(l.acked & (2<<(ticks&31) - 1) >> 1))
}

// acknowledge records that the peer has had some pages as they were at t, and
// unless void, that it still does.
func acknowledge(links []*link, t moment, void bool) {
	for _, l := range links {
		l.held = max(l.held, t)
		switch {
		case void || t < l.floor || l.sent-t > maxAge:
			// One side or the other may have forgotten it.
		case t > l.base:
			// The last baseline may be a pinned one, from before the floor.
			l.acked = (l.acked<<uint64(t-l.base) | 1) & (2<<uint64(t-l.floor) - 1)
			l.base = t
		default:
			l.acked |= 1 << uint64(l.base-t)
		}
	}
}

// forget gives up the baseline and whatever else the link holds.
func (l *link) forget(pool *pool) {
	l.base, l.acked = 0, 0
	if l.extra != nil {
		l.extra.pin.free(pool)
		l.extra = nil
	}
}

// baseline returns column c at the baseline.
func (l *link) baseline(c int) []uint32 {
	if l.base < l.page.intact {
		return l.extra.pin.columns[c]
	}
	return l.page.columns[c].at(l.base)
}
