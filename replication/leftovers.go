package replication

import "github.com/tandem/tandem/ecs"

// RemoveLeftovers takes out what an earlier session left in the world, which a
// host or a save is about to bring again. Placed entities stay, to be matched
// anew. Call it before the first Receive or Send.
func (e *Engine) RemoveLeftovers() {
	var leftovers []ecs.Entity
	for _, t := range e.world.Tables() {
		for row := 0; row < t.Len && t.Components.Has(owner); row++ {
			if serials.Uint32(t.Columns[spawned][row*serialSize:]) != 0 {
				leftovers = append(leftovers, e.world.EntityAt(t, row))
			}
		}
	}
	for _, local := range leftovers {
		if set, _ := e.world.Components(local); set.Has(placed) {
			e.world.Change(local, ecs.Set{}, localOnly)
		} else {
			e.removeUnclaimed(local)
		}
	}
}
