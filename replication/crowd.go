package replication

import "math/bits"

// A join or a load brings thousands of entities that are alike, and that no code
// of the game's looks at before the end of Receive. They enter as crowds: the
// same as through enter one by one, with one call to the world and one to the game.

// plain reports whether entities like s need nothing but a row and their lanes.
func (e *Engine) plain(s *state) bool {
	shape := s.shape
	if e.watching || shape.resource || shape.hasBlobs || shape.related || shape.hasRefs || shape.set.Has(placed) || shape.set.Has(priority) {
		return false
	}
	for i := range shape.parts {
		if part := &shape.parts[i]; part.size > 0 && !part.flows {
			return false
		}
	}
	return e.predictor == nil || len(e.predictor.spawns) == 0
}

// strangers reports whether there is room for entities with these IDs, and none is known.
func (e *Engine) strangers(ids []ID) bool {
	for _, id := range ids {
		if id == 0 || id.isPlaced() || e.entities.byID(id) != nil {
			return false
		}
	}
	return e.entities.count+len(ids) <= maxEntities
}

// enterCrowd makes plain strangers with the values in some rows of s. The world
// gets those once the pages' fresh rows are restored. The result starts with the
// entities, in the order of ids.
func (e *Engine) enterCrowd(s *state, ids []ID, from uint64) (crowd [rows]*entity) {
	locals := e.created[:len(ids)]
	model := entity{shape: s.shape, claim: s.claim, mine: e.mayWrite(s.claim)}
	e.world.Create(model.wanted(), locals)
	key := e.homeKey(&model)
	var runs [rows]run
	taken, left := runs[:0], from
	for i, id := range ids {
		ent, row := &entity{id: id}, bits.TrailingZeros64(left)
		left &= left - 1
		crowd[i] = ent
		ent.shape, ent.claim, ent.epoch = s.shape, s.claim, s.epoch
		ent.mine, ent.mentioned = model.mine, e.reporting
		ent.home, ent.row = e.pages.take(key, ent)
		e.settleIn(ent, nil, 0)
		e.entities.index(ent)
		e.entities.know(ent, locals[i]) // the next scan writes its serial
		if !e.writeOwner(ent) {
			e.scanner.made = append(e.scanner.made, ent) // a listener has removed it
		}
		if s.source != nil {
			s.source.bind(ent, uint8(row), s.stamps[row])
		}
		taken = appendRun(taken, row, ent)
	}
	if s.source != nil && s.shape.marks == 0 {
		s.source.live |= from // nothing is left to pull
	}
	e.entities.tally(&model, len(ids))
	for i := range s.shape.parts {
		for j := 0; j < len(taken) && s.shape.parts[i].lanes > 0; j++ {
			e.pullRun(&taken[j], s.shape.parts[i].pageColumn(), s.columns[i], taken[j].mask(), true)
		}
	}
	e.refs.moved()
	e.scanner.stale = true
	e.game.Spawned(locals, s.claim.Owner)
	return crowd
}
