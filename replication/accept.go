package replication

import (
	"bytes"

	"github.com/tandem/tandem/ecs"
)

// accept applies what a record says of an entity, if the peer may say it.
func (l *link) accept(s *state) error {
	e := l.engine
	if l.closed {
		return nil
	}
	if s.id == 0 || s.shape.resource && s.id != e.resourceID(s.shape) {
		return nonsense("an entity with an impossible ID")
	}
	ent := e.living(s.id)
	if ent != nil && ent.shape.resource != s.shape.resource {
		return nonsense("an entity that turns into a resource")
	}
	if e.hosting {
		l.acceptFromGuest(ent, s)
		return nil
	}
	if err := l.bears(ent, s); err != nil {
		return err
	}
	if ent == nil && e.resync.removed[s.id] && e.mayWrite(s.claim) {
		return nil // the new host has yet to hear of our despawn
	}
	s.disclosed = l.feeding
	e.acceptFromHost(ent, s)
	return nil
}

func (e *Engine) resourceID(s *shape) ID {
	return placedID(resourceKey(s.parts[len(s.parts)-1].Plan.Name()))
}

// living returns the entity with an ID, allowing for a hook having just removed it.
func (e *Engine) living(id ID) *entity {
	ent := e.entities.byID(id)
	if ent != nil && e.watching && !e.Alive(ent.local) {
		e.vanished(ent)
		return e.entities.byID(id)
	}
	return ent
}

func (e *Engine) acceptFromHost(ent *entity, s *state) {
	if ent == nil {
		if e.spent(s) {
			return
		}
		ent = e.enter(s)
		e.takeHidden(ent, s)
		e.watchAdded(ent, s.shape.set)
		e.emitSpawned(ent)
	} else {
		ent.unlisted, ent.unconfirmed, ent.lingers = false, false, false
		e.takeHidden(ent, s)
		if e.keepsOwn(ent, s) {
			ent.epoch = s.epoch
			e.takeWithheld(ent, s)
			return // the host is telling us what we told it
		}
		ent.epoch = s.epoch
		s.disclosed = s.disclosed || ent.claim.Owner != s.claim.Owner
		e.changeClaim(ent, s.claim)
		e.update(ent, s)
	}
	if ent.mine {
		ent.unbind()
		e.refs.gain(ent)
		e.journal.note(ent, newClaim)
	}
}

func (l *link) acceptFromGuest(ent *entity, s *state) {
	e := l.engine
	switch {
	case ent == nil && s.isNew:
		l.acceptSpawn(s)
	case ent == nil || ent.lingers:
		// An update that crossed its entity's despawn is ordinary.
	case s.isNew && !s.id.isPlaced() && !l.knows(ent):
		l.refuse(s.id) // it was taken and hidden while the guest was away
	case e.writer(ent) != l.user || ent.epoch != s.epoch || ent.shape.set.Has(placed) && !s.shape.set.Has(placed):
		e.counts.Dropped++
	case e.removesGuarded(ent, s) || !l.hasRoomFor(ent, s):
		e.overrule(ent)
	default:
		e.publishNews(ent, newStep)
		if n := e.update(ent, s); n != 0 {
			if e.journal.note(ent, n); !ent.shape.synced {
				e.chargeRetelling(ent)
			}
		}
	}
}

// Guard makes the host refuse a guest's removal of a component.
func (e *Engine) Guard(c ecs.Component) { e.guarded.Add(c) }

func (e *Engine) removesGuarded(ent *entity, s *state) bool {
	removed := ent.shape.set.Without(s.shape.set)
	return removed.Without(e.guarded) != removed
}

func (l *link) acceptSpawn(s *state) {
	e := l.engine
	if e.config.HostWrites || s.id.isPlaced() || s.shape.set.Has(placed) || !l.allocates(s.id) || e.buried[s.id] || !l.hasRoomFor(nil, s) {
		l.refuse(s.id)
		return
	}
	s.claim = Claim{Owner: l.user}
	ent := e.enter(s)
	if ent.toldWriter = l.user; ent.shape.hasBlobs {
		ent.filledBy = l.user
	}
	if !e.judgeSpawn(ent) {
		e.forget(ent)
		e.world.Remove(ent.local)
		l.refuse(s.id)
		return
	}
	e.journal.note(ent, newEntity)
	e.watchAdded(ent, ent.shape.set)
	e.emitSpawned(ent)
}

func (l *link) refuse(id ID) {
	l.engine.counts.Dropped++
	l.tellDespawn(id, Refused)
}

// allocates reports whether the guest may use an ID. The first that it uses
// decides which are its own.
func (l *link) allocates(id ID) bool {
	if _, taken := l.engine.allocators[id.allocator()]; l.allocator == 0 && id.allocator() != 0 && !taken {
		l.allocator = id.allocator()
		l.engine.allocators[l.allocator] = l.user
	}
	return l.allocator != 0 && id.allocator() == l.allocator
}

// JudgeSpawns makes the engine ask the game about each of a guest's spawns.
func (e *Engine) JudgeSpawns() { e.judging = true }

// judgeSpawn asks the game about a guest's spawn, and takes over its corrections.
func (e *Engine) judgeSpawn(ent *entity) bool {
	if !e.judging {
		return true
	}
	var before [][]byte
	for i := range ent.shape.parts {
		before = append(before, bytes.Clone(e.world.Get(ent.local, ent.shape.parts[i].id)))
	}
	allowed := e.game.AllowSpawn(ent.claim.Owner, ent.local)
	set, alive := e.world.Components(ent.local)
	if !allowed || !alive {
		return false
	}
	was := ent.shape
	e.setShape(ent, e.shapeOf(set))
	corrected := ent.shape != was
	for i := range ent.shape.parts {
		// What the game left alone is not captured: its references may lead to
		// entities that are still on their way.
		part := &ent.shape.parts[i]
		old := was.part(part.id)
		if old == nil || !bytes.Equal(before[old.index], e.world.Get(ent.local, part.id)) || part.Plan.HasBlob() && !ent.blobs[i].dangling {
			corrected = e.capturePart(ent, part) || corrected
		}
	}
	if corrected {
		e.overrule(ent)
	}
	return true
}

// enter makes an entity that a peer has told of.
func (e *Engine) enter(s *state) *entity {
	ent := e.placed.unclaimed[s.id]
	if ent != nil && !e.Alive(ent.local) {
		e.forgetUnclaimed(ent)
		ent = nil
	}
	loaded := ent != nil
	if loaded {
		delete(e.placed.unclaimed, s.id)
		ent.shape = nil
	} else {
		ent = e.entities.newEntity(s.id)
		ent.unloaded = s.id.isPlaced()
	}
	if s.id.isPlaced() {
		delete(e.placed.destroyed, s.id)
	}
	ent.claim, ent.epoch, ent.mine = s.claim, s.epoch, e.mayWrite(s.claim)
	e.setShape(ent, s.shape)
	e.entities.list(ent)
	kept, foreseen := e.matchForeseen(ent)
	if loaded {
		set, _ := e.world.Components(ent.local)
		e.shapeWorld(ent, set.Without(e.placed.novel))
		e.writeOwner(ent)
		e.homeMoved(ent)
	} else if !foreseen {
		e.create(ent)
	}

	// Unless the game's code is about to look, whole runs of new rows are
	// restored faster at the end of Receive.
	now := e.watching || e.judging || ent.mine
	for i := range s.shape.parts {
		part := &s.shape.parts[i]
		if part.size == 0 {
			continue
		}
		e.store(ent, part, s)
		if (now || !part.flows || part.Plan.HasBlob()) && !kept.Has(part.id) {
			if value := e.world.Get(ent.local, part.id); value != nil {
				e.restorePart(ent, part, value)
			}
		}
	}
	e.takeTargets(ent, s)
	if s.source != nil {
		s.source.bind(ent, s.sourceRow, s.stamp)
	}
	return ent
}

// update gives a known entity the components and values in a record, and
// returns what the host has to pass on.
func (e *Engine) update(ent *entity, s *state) (n news) {
	added := s.shape.set.Without(ent.shape.set)
	if s.shape != ent.shape {
		e.watchRemoved(ent, ent.shape.set.Without(s.shape.set), Removed)
		n = newStep
	}
	e.setShape(ent, s.shape)
	set, _ := e.world.Components(ent.local)
	missing := e.shapeWorld(ent, set)

	for i := range s.shape.parts {
		part := &s.shape.parts[i]
		isNew := added.Has(part.id)
		retold := e.resync.void || s.disclosed && (part.Plan.HasSecrets() || part.ForStandbys)
		if part.size == 0 || !part.flows && !isNew && !missing.Has(part.id) && !retold || part.ForStandbys && e.hosting && !isNew {
			continue
		}
		newLanes := !sameRow(ent.home.values.Column(part.pageColumn()), ent.row, s.columns[i], s.row)
		newBlob := s.blobs[i] != nil && !bytes.Equal(s.blobs[i], ent.blobs[i].data)
		if newBlob || newLanes && part.Travel == EveryChange {
			n |= part.news()
		}
		value := e.world.Get(ent.local, part.id)
		if (newLanes || newBlob) && !isNew && part.watcher != nil && value != nil {
			e.watchChange(ent, part, value)
		}
		e.store(ent, part, s)
		if value == nil {
			continue
		}
		if part.lanes > 0 {
			part.Plan.Restore(value, ent.home.values.Column(part.pageColumn()), int(ent.row), 1, &e.refs)
		}
		if part.Plan.HasBlob() && (newBlob || ent.mine || missing.Has(part.id)) {
			e.restoreBlob(&ent.blobs[i], part, value)
		}
	}
	if e.takeTargets(ent, s) {
		n |= newStep
	}
	if ent.unbind(); s.source != nil {
		s.source.bind(ent, s.sourceRow, s.stamp)
	}
	e.homeMoved(ent)
	e.watchAddedBy(ent, added, e.judged(ent))
	return n
}

// store copies one part's values from a record to the entity's page.
func (e *Engine) store(ent *entity, part *part, s *state) {
	if part.lanes > 0 {
		copyRow(ent.home.values.Edit(part.pageColumn()), ent.row, s.columns[part.index], s.row)
		e.pages.touch(ent.home, part.pageColumn(), 1<<ent.row)
	}
	if data := s.blobs[part.index]; data != nil {
		b := &ent.blobs[part.index]
		b.changed = b.changed || !bytes.Equal(b.data, data)
		b.data = append(b.data[:0], data...)
	}
}

func (e *Engine) takeTargets(ent *entity, s *state) (changed bool) {
	if !s.shape.related {
		return false
	}
	for i := range s.shape.parts {
		if s.shape.parts[i].relation && ent.targets[i] != s.targets[i] {
			ent.targets[i], changed = s.targets[i], true
		}
	}
	e.refs.applyTargets(ent)
	return changed
}

func (l *link) acceptDespawn(id ID, why Reason) {
	e := l.engine
	ent := e.living(id)
	switch {
	case !e.hosting:
		if id.isPlaced() && why != OutOfSight {
			e.destroyPlaced(id)
			if why == Cleared {
				delete(e.placed.destroyed, id)
			}
		}
		if ent != nil {
			if why != OutOfSight {
				e.noteBuried(ent)
			}
			e.despawn(ent, why)
		}
	case ent == nil:
	case e.writer(ent) == l.user:
		e.despawn(ent, Removed)
	default:
		e.counts.Dropped++
	}
}

// Correct takes over what the host's hook has made of a guest's write.
func (e *Engine) Correct(local ecs.Entity, c ecs.Component) {
	ent := e.entities.byLocal(local)
	if ent == nil || ent.home == nil || !e.hosting {
		return
	}
	if part := ent.shape.part(c); part != nil && e.capturePart(ent, part) {
		e.overrule(ent)
	}
}

// overrule starts a new epoch, which the entity's writer is told of with the
// host's values. Its writes until then are dropped.
func (e *Engine) overrule(ent *entity) {
	e.chargeRetelling(ent)
	ent.epoch++
	ent.unbind()
	e.journal.note(ent, newClaim)
	e.homeMoved(ent)
}
