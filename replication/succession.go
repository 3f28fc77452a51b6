package replication

import (
	"encoding/binary"
	"slices"
	"sort"
	"time"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication/internal/stream"
)

const (
	// A guest remembers spawns and despawns for between one and two of these. That is
	// longer than a record can be under way on a connection that has not timed out.
	recentSpan = 10 * time.Second
	// maxTickLeap bounds how far one guest's word moves a new host's tick on.
	maxTickLeap = 1 << 20
	// lastWords is how much a host that hands over leaves with each wire.
	lastWords = 32 << 20
)

// recent is what a guest remembers in case its host dies with news half passed on.
type recent struct {
	spans [2]span // the older first
	age   time.Duration
	at    time.Duration
}

type span struct {
	// first is the last ID that this peer had given out when the span began.
	first ID
	// removed lists this peer's own despawns, and buried those of other users.
	removed, buried []ID
}

// resync says how a guest takes the world of a new host, until that is whole.
type resync struct {
	// carried keeps what this peer has done lately. removed holds its despawns.
	carried bool
	removed map[ID]bool
	// void takes the host's word for everything.
	void bool
}

// remember lets time pass for the spans, while there is a host to hear.
func (e *Engine) remember() {
	r := &e.recent
	if !e.hosting && len(e.links) > 0 && e.links[0].wire != nil {
		r.age += min(e.now-r.at, time.Second)
	}
	if r.at = e.now; r.age >= recentSpan {
		old := r.spans[0]
		r.age, r.spans = 0, [2]span{r.spans[1], {e.entities.next, old.removed[:0], old.buried[:0]}}
	}
}

func (e *Engine) noteRemoved(id ID) {
	if s := &e.recent.spans[1]; len(s.removed) < maxEntities {
		s.removed = append(s.removed, id)
		if e.resync.carried {
			e.resync.removed[id] = true
		}
	}
}

func (e *Engine) noteBuried(ent *entity) {
	if s := &e.recent.spans[1]; e.backup.complete && ent.claim.Owner != "" && len(s.buried) < maxEntities {
		s.buried = append(s.buried, ent.id)
	}
}

// bury notes a new host's despawn while guests are on their way. One of them might
// otherwise bring the entity back, as a spawn that the last host had not passed on.
func (e *Engine) bury(ent *entity) {
	if e.hosting && e.inherited && len(e.buried) < maxEntities && slices.ContainsFunc(e.links, func(l *link) bool { return l.awaited }) {
		e.buried[ent.id] = true
	}
}

func (e *Engine) spawnedLately(id ID) bool {
	first := e.recent.spans[0].first
	return id.allocator() == first.allocator() && uint32(id-first)-1 < uint32(e.entities.next-first)
}

// Succeed makes a standby the host. The awaited users count as present, and their
// messages are kept, until Admit or Suspend.
func (e *Engine) Succeed(awaited []ecs.UserID) {
	e.scan()
	e.buried = map[ID]bool{}
	for _, s := range e.recent.spans {
		for _, id := range s.buried {
			e.buried[id] = true
		}
		for _, id := range s.removed {
			if id.isPlaced() && e.entities.byID(id) == nil {
				e.placed.destroyed[id] = true
			}
		}
	}
	for _, ent := range e.everyEntity() {
		// The world may hold a game's own guess at what the host last said.
		if !ent.mine && ent.shape.synced {
			e.restoreParts(ent, ent.shape.flowing())
		}
		ent.transferred = ent.epoch
	}
	e.enact(e.backup.held)
	e.inherited = true
	e.Lead()
	for _, user := range awaited {
		e.newLink(user).awaited = true
	}
	for _, ent := range e.everyEntity() {
		// Where only the host writes, the last one no longer writes its own.
		if e.config.HostWrites && !ent.claim.Away {
			e.Assign(ent.id, Claim{Owner: ent.claim.Owner})
		}
	}
	e.denyUnanswered()
}

func (s *shape) flowing() (set ecs.Set) {
	for i := range s.parts {
		if s.parts[i].flows {
			set.Add(s.parts[i].id)
		}
	}
	return set
}

// leap moves the tick on to one that a guest has seen, so that it never runs backwards there.
func (e *Engine) leap(to stream.Tick) {
	if int32(to-e.tick) <= 0 {
		return
	}
	if e.settling == e.tick+1 {
		e.settling = to + 1
	}
	e.tick = to
}

// HeedTick follows Admit, for a guest whose tick may have run ahead of this host's.
// The host then leaps to it.
func (e *Engine) HeedTick(user ecs.UserID) {
	if l := e.link(user); l != nil {
		l.heeded = true
	}
}

// ChangeHost tells a guest that the next Follow is to another host. If carried,
// that host has never given this peer up, so what it has done lately stands.
// Otherwise the host's world replaces all, as it does if the last host's was to and
// never became whole.
func (e *Engine) ChangeHost(carried bool) {
	carried = carried && !e.resync.void
	e.resync = resync{carried: carried, void: !carried, removed: map[ID]bool{}}
	for _, s := range e.recent.spans {
		for _, id := range s.removed {
			e.resync.removed[id] = carried
		}
	}
}

// keepsOwn reports whether a guest's values of its entity are newer than a record's.
func (e *Engine) keepsOwn(ent *entity, s *state) bool {
	// The last host may have raised the epoch and died before its standby heard.
	return ent.mine && ent.claim == s.claim && !e.resync.void && (ent.epoch == s.epoch || e.resync.carried && int32(ent.epoch-s.epoch) > 0)
}

// sweep follows a whole world. What the host has left out of it is gone, unless it never heard of it.
func (l *link) sweep() {
	e := l.engine
	for _, ent := range e.everyEntity() {
		switch {
		case !ent.unlisted || ent.home == nil:
		case e.resync.carried && ent.mine && e.spawnedLately(ent.id) && !ent.hidden:
			ent.unlisted, ent.unconfirmed = false, true
		case ent.id.isPlaced():
			e.despawn(ent, OutOfSight)
		default:
			e.despawn(ent, Removed)
		}
	}
	for _, id := range sortedIDs(e.resync.removed) {
		if e.resync.removed[id] && e.entities.byID(id) == nil {
			l.tellDespawn(id, Removed)
		}
	}
	if !l.fed {
		e.backup = backup{}
	}
}

// Bequeath follows a host's last Send. It writes all that the heir lacks, and
// every guest's last records, to the wires, which deliver them by themselves. It
// leaves the world as it is. Follow comes next, or nothing.
func (e *Engine) Bequeath(heir ecs.UserID) {
	all := e.everyEntity()
	for _, ent := range all {
		if ent.mine && slices.ContainsFunc(ent.shape.parts, func(p part) bool { return p.Period > 1 }) {
			e.captureFlowing(ent)
		}
	}
	e.publishPending(false)
	if l := e.link(heir); l != nil {
		l.tellUnacknowledged(all)
	}
	for _, l := range e.links {
		if l.wire != nil && l.ready {
			l.queue(binary.AppendUvarint(l.begin(recordFarewell), l.consumed))
			l.writeRecords(lastWords)
		}
	}
}

// tellUnacknowledged sends as records the values that may be lost as datagrams.
func (l *link) tellUnacknowledged(all []*entity) {
	const furthest = 1 << 10
	now := l.engine.tick
	behind := sort.Search(furthest, func(ticks int) bool { return l.sender.Holds(now - stream.Tick(ticks)) })
	for _, ent := range all {
		stale := behind == furthest || uint32(now-ent.home.edited) <= uint32(behind)
		if ent.home.writer != l.user && (stale && ent.shape.synced || l.isLate[ent]) {
			l.tell(ent, view{secrets: true, onlyNews: true})
		}
	}
}

// Bequeathed reports whether a guest has read the last words of a host that handed over.
func (e *Engine) Bequeathed() bool { return !e.hosting && len(e.links) > 0 && e.links[0].bequeathed }

func (l *link) readFarewell(r *reader) {
	if consumed := r.uvarint(); !r.failed {
		if l.bequeathed { // saying it again and again would copy them all each time
			l.credit -= l.outbox.size() + l.engine.journal.messages.size()
		}
		l.ready, l.bequeathed = false, true
		l.takeBackLetters(consumed)
	}
}
