package replication

import (
	"fmt"

	"github.com/tandem/tandem/ecs"
)

// An ECS keeps a table for each set of components and each target of a relation, until
// that target goes. A table takes the memory of a hundred entities, so they have limits
// of their own.

// kin names such a table.
type kin struct {
	shape  *shape
	target ID
}

// kinship counts the tables of relations that peers have brought about.
type kinship struct {
	by     map[kin]ecs.UserID
	counts map[ecs.UserID]int
	taken  uint32 // the count of Receive
}

// admitTargets returns an error if a record's relations would make a table too many.
func (l *link) admitTargets(s *state) error {
	e, k := l.engine, &l.engine.census.kinship
	for i := 0; s.shape.related && i < len(s.targets); i++ {
		key := kin{s.shape, s.targets[i]}
		if _, known := k.by[key]; known || !s.shape.parts[i].relation || key.target == 0 {
			continue
		}
		if l.tooManyTargets() != 0 {
			e.recountTargets()
		}
		if limit := l.tooManyTargets(); limit != 0 {
			return fmt.Errorf("%w: a spawn or write is refused, as relations may have %d different targets; use an entity field, which has no such limit", ErrLimit, limit)
		}
		k.by[key] = l.user
		k.counts[l.user]++
	}
	return nil
}

// tooManyTargets returns the limit that the peer has reached, or zero.
func (l *link) tooManyTargets() int {
	switch e, k := l.engine, &l.engine.census.kinship; {
	case len(k.by) >= hostLeeway*maxTargets:
		return hostLeeway * maxTargets
	case !e.hosting:
	case len(k.by) >= maxTargets:
		return maxTargets
	case k.counts[l.user] >= maxTargetsPerUser:
		return maxTargetsPerUser
	}
	return 0
}

// recountTargets forgets the targets that are gone, unless an entity waits for them.
func (e *Engine) recountTargets() {
	k := &e.census.kinship
	if k.taken == e.receives {
		return
	}
	awaited := map[kin]bool{}
	for _, p := range e.pages.all {
		if p.reader != nil || !p.shape.related {
			continue
		}
		for row := range each(p.used) {
			for _, target := range p.entities[row].targets {
				awaited[kin{p.shape, target}] = true
			}
		}
	}
	k.taken = e.receives
	clear(k.counts)
	for key, user := range k.by {
		if awaited[key] || e.entities.byID(key.target) != nil {
			k.counts[user]++
		} else {
			delete(k.by, key)
		}
	}
}
