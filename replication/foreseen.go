package replication

import (
	"slices"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication/internal/inputs"
	"github.com/tandem/tandem/snapshot"
)

// A guest's step and the host's give what they spawn the same ID, made of the
// stepped entity's, the input's number and a count. Nothing else has to travel.

const (
	// One step can predict 1<<spawnBits spawns. The guest sees more once the host tells of them.
	spawnBits = 4
	// spawnGrace is how many ticks a predicted spawn waits, on top of three times
	// the guest's lead, which allows for the host's record being lost twice.
	spawnGrace = 15
)

// spawner is a step as its spawns know it.
type spawner struct {
	by     *entity
	number uint32
	count  uint32
	// shared is set if both the host and a guest run this input.
	shared bool
}

// foreseenSpawn is an entity that a guest has made ahead of the host.
type foreseenSpawn struct {
	id     ID
	local  ecs.Entity
	number uint32
}

func (s *spawner) nextID() (ID, bool) {
	if !s.shared || s.count == 1<<spawnBits {
		return 0, false
	}
	s.count++
	const golden = 0x9e3779b97f4a7c15
	return ID(uint64(s.by.id)*golden>>33|1)<<32 | ID(s.number<<spawnBits|(s.count-1)), true
}

// untold are the components that make an entity replicated, or say that it is.
var untold = ecs.SetOf(spawned, mine, owner, synced, recoverable)

// Spawn has a step make an entity with create, unless it is a replay.
func (e *Engine) Spawn(create func() ecs.Entity) {
	pr := e.predictor
	s := &pr.stepping
	if s.by == nil {
		return
	}
	id, shared := s.nextID()
	if !e.hosting {
		if shared {
			local := create()
			e.world.Change(local, ecs.Set{}, untold)
			pr.spawns = append(pr.spawns, foreseenSpawn{id, local, s.number})
		}
		return
	}
	local := create()
	set, alive := e.world.Components(local)
	if !alive || e.entities.byLocal(local) != nil {
		return
	}
	e.world.Change(local, ecs.SetOf(spawned, owner), ecs.Set{})
	if !set.Has(owner) {
		*snapshot.Value[ecs.Owner](e.world.Get(local, owner)) = ecs.Owner{User: s.by.claim.Owner}
	}
	if _, named := e.entities.reserved[local]; shared && !named && e.entities.byID(id) == nil {
		e.entities.reserved[local] = id
	}
}

// takeForeseen returns the entity that this guest predicted under an ID, or zero.
func (e *Engine) takeForeseen(id ID) ecs.Entity {
	if pr := e.predictor; pr != nil {
		if i := slices.IndexFunc(pr.spawns, func(s foreseenSpawn) bool { return s.id == id }); i >= 0 {
			local := pr.spawns[i].local
			pr.spawns = slices.Delete(pr.spawns, i, i+1)
			return local
		}
	}
	return 0
}

// spent reports whether the host tells of an entity that this guest has
// predicted, simulated and removed already, such as a bullet that hit a wall.
func (e *Engine) spent(s *state) bool {
	return e.predictor != nil && !s.shape.synced && slices.ContainsFunc(e.predictor.spawns, func(f foreseenSpawn) bool {
		return f.id == s.id && !e.Alive(f.local)
	})
}

// matchForeseen makes a predicted entity, if there is one, the one that the host
// tells of. It returns the components whose values the guest keeps simulating.
func (e *Engine) matchForeseen(ent *entity) (kept ecs.Set, ok bool) {
	local := e.takeForeseen(ent.id)
	if local == 0 || !e.Alive(local) {
		return kept, false
	}
	set, _ := e.world.Components(local)
	e.entities.attach(ent, local)
	e.shapeWorld(ent, set)
	e.refs.moved()
	if !ent.shape.synced {
		kept = set
	}
	return kept, true
}

// withdrawSpawns removes the predicted entities that the host has not confirmed in time.
func (e *Engine) withdrawSpawns() {
	pr := e.predictor
	patience := min(3*pr.lead+spawnGrace, inputs.Kept)
	pr.spawns = slices.DeleteFunc(pr.spawns, func(s foreseenSpawn) bool {
		if pr.log.Newest()-s.number <= patience {
			return false
		}
		if e.Alive(s.local) {
			e.game.Emit(Event{Kind: EventDespawned, Entity: s.local, User: e.user, Reason: Refused})
			e.world.Remove(s.local)
		}
		return true
	})
}
