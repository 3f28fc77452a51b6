package replication

import (
	"fmt"
	"time"
)

const (
	// The game hears of each kind of a guest's misconduct once in this time at most.
	warningGap = 10 * time.Second
	// It hears of a guest whose records have been held back in this many ticks in a row,
	// which is three times what 10 MB take,
	heldTicks = 120
	// and of one that has had this much ignored within warningGap. A few writes that
	// cross a change of owner are ordinary.
	manyIgnored = 1000
)

// offence is a kind of misconduct.
type offence uint8

const (
	floods offence = iota
	floodsLoose
	babbles
	lags
	overfills
	offences
)

// conduct is what a peer may still send, and what the game has been told of it.
type conduct struct {
	// credit is how much more may be read in this tick. A debt carries over.
	credit int
	// drawn is how much of its reserve a guest has used, and loose how much of looseBurst.
	drawn, loose int
	heldFor      int // ticks

	ignored    uint64
	ignoredEnd time.Duration
	// laggedAt is when the guest was last not congested, and ackedAt when it last
	// acknowledged a record or had none to.
	laggedAt, ackedAt time.Duration
	quietUntil        [offences]time.Duration
}

// mayWarn reports whether the host's game is due to hear of an offence, and takes it as told.
func (l *link) mayWarn(o offence) bool {
	e := l.engine
	if !e.hosting || e.now < l.quietUntil[o] {
		return false
	}
	l.quietUntil[o] = e.now + warningGap
	return true
}

func (l *link) warn(err error) {
	l.engine.game.Emit(Event{Kind: EventWarning, User: l.user, Err: err})
}

// findCongestion notes whether any guest is so far behind that the others must slow down.
func (e *Engine) findCongestion() {
	e.congestion = false
	for _, l := range e.links {
		l.loose = max(l.loose-loosePerTick, 0)
		if !e.hosting || l.wire == nil || l.out.Len() <= congested {
			l.laggedAt, l.ackedAt = e.now, e.now
			continue
		}
		e.congestion = e.congestion || e.now-l.ackedAt < patience
		if e.now-l.laggedAt >= warningGap && l.mayWarn(lags) {
			l.warn(fmt.Errorf("%w: %d bytes wait for this guest, which can slow the others down; send it less, or kick it", ErrLagging, l.out.Len()))
		}
	}
}

// overdue reports whether the host holds so many letters that it must send them
// before it takes more. That takes many floods at once, or a game that doesn't call Send.
func (e *Engine) overdue() bool { return e.hosting && e.journal.messages.size() > maxQueued/4 }

// allowance returns how much to read from the peer in this tick.
func (l *link) allowance() int {
	switch e := l.engine; {
	case !e.hosting:
		return recordsFromHost
	case e.overdue():
		return 0
	case e.congestion:
		// All the reserves together must fit in what is left of maxQueued.
		left := min(reserve, maxQueued/2/len(e.links)) - l.drawn
		return min(trickle+max(left, 0), recordsFromGuest)
	}
	return recordsFromGuest
}

// settleCredit ends the reading of a tick that began with an allowance.
func (l *link) settleCredit(allowance int) {
	if l.engine.congestion {
		l.drawn += allowance - max(l.credit, 0)
	}
	l.drawn = max(l.drawn-trickle, 0)
	if l.heldFor++; l.credit > 0 || allowance == 0 || l.wire == nil {
		l.heldFor = 0
	}
	l.credit = min(l.credit, 0)
	if l.heldFor >= heldTicks && l.mayWarn(floods) {
		l.warn(fmt.Errorf("%w: its records, which are its spawns, messages and large changes, are read at %d bytes a tick and the rest wait; have it send less, or kick it", ErrThrottled, allowance))
	}
}

// chargeRetelling makes an entity's owner pay for its blobs being sent to everyone
// again, which a record of a few bytes can bring about.
func (e *Engine) chargeRetelling(ent *entity) {
	if !ent.shape.hasBlobs || !e.hosting {
		return
	}
	if l := e.link(ent.claim.Owner); l != nil && l.wire != nil {
		l.credit -= ent.blobBytes()
	}
}

// mayRelay reports whether the host passes on one more of a guest's unreliable messages.
func (l *link) mayRelay(m letter) bool {
	if cost := len(m.payload) + itemCost; l.loose+cost <= looseBurst {
		l.loose += cost
		return true
	}
	if l.mayWarn(floodsLoose) {
		l.warn(fmt.Errorf("%w: its unreliable messages to others are passed on at %d bytes a tick and the rest are dropped; have it send less, or kick it", ErrThrottled, loosePerTick))
	}
	return false
}

// noteIgnored puts down to this peer what has been dropped since the count stood at before.
func (l *link) noteIgnored(before uint64) {
	e := l.engine
	if e.now >= l.ignoredEnd {
		l.ignored, l.ignoredEnd = 0, e.now+warningGap
	}
	if l.ignored += e.counts.Dropped - before; e.counts.Dropped > before && l.ignored >= manyIgnored && l.mayWarn(babbles) {
		l.warn(fmt.Errorf("%w: %d of them within %v; check that its game writes only what is Mine, or kick it", ErrIgnored, l.ignored, warningGap))
	}
}
