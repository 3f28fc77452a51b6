package replication

import "github.com/tandem/tandem/ecs"

// Holdings returns the entities in the world that a user owns.
func (e *Engine) Holdings(user ecs.UserID) (locals []ecs.Entity) {
	for _, id := range e.Owned(user) {
		if local := e.entities.byID(id).local; e.Alive(local) {
			locals = append(locals, local)
		}
	}
	return locals
}

// Perishable counts the entities that would go with a user's connection.
func (e *Engine) Perishable(user ecs.UserID) (n int) {
	for _, id := range e.Owned(user) {
		if !id.isPlaced() && !e.entities.byID(id).shape.set.Has(recoverable) {
			n++
		}
	}
	return n
}
