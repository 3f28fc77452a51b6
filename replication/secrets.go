package replication

import (
	"maps"
	"reflect"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/snapshot"
)

// A session leaves its entities in the world, where the next may take them over.
// So that this reveals nothing, a session with secrets also leaves who may see what.
// A guest is told only that an entity is restricted, and takes it for owner-only.

// secrets is a local resource of the world, from the end of one session to the end of the next.
type secrets struct {
	rules  map[ecs.Entity]*Visibility
	groups map[ecs.UserID][]string
}

var ownerOnly = &Visibility{}

// worldTypes returns what [ecs.World.Use] takes: the schema's types, and then secrets.
func (s *Schema) worldTypes() []reflect.Type {
	return append(s.types[:len(s.types):len(s.types)], reflect.TypeFor[secrets]())
}

func (e *Engine) secretsResource() ecs.Component { return ecs.Component(len(e.schema.types)) }

// leftSecrets returns what the last session left in the world, or nil.
func (e *Engine) leftSecrets() *secrets {
	if value := e.world.Resource(e.secretsResource()); value != nil {
		return snapshot.Value[secrets](value)
	}
	return nil
}

func (e *Engine) makeSecrets() *secrets {
	if e.leftSecrets() == nil {
		e.world.SetResource(e.secretsResource(), true)
		*e.leftSecrets() = secrets{map[ecs.Entity]*Visibility{}, map[ecs.UserID][]string{}}
	}
	return e.leftSecrets()
}

func (e *Engine) takeHidden(ent *entity, s *state) {
	ent.hidden, e.toldOfRules = s.hidden, e.toldOfRules || s.hidden
}

// ruleOf returns who may see an entity, as far as this peer knows, or nil for everyone.
func (e *Engine) ruleOf(ent *entity) *Visibility {
	switch {
	case e.hosting:
		return e.audience.rules[ent.local]
	case e.backup.held.rules[ent.id] != nil:
		return e.backup.held.rules[ent.id]
	case ent.hidden:
		return ownerOnly
	}
	return nil
}

// leaveRule notes the rule of an entity that stays in the world as the engine lets go of it.
func (e *Engine) leaveRule(ent *entity) {
	if rule := e.ruleOf(ent); rule != nil {
		e.makeSecrets().rules[ent.local] = rule
	} else if left := e.leftSecrets(); left != nil {
		delete(left.rules, ent.local)
	}
}

// LeaveSecrets is for the end of a session, before the engine's role changes.
func (e *Engine) LeaveSecrets() {
	if !e.HasSecrets() && !e.toldOfRules && e.leftSecrets() == nil {
		return
	}
	left := e.makeSecrets()
	for _, ent := range e.everyEntity() {
		e.leaveRule(ent)
	}
	maps.Copy(left.rules, e.audience.rules) // some may be of entities that are yet to be adopted
	maps.DeleteFunc(left.rules, func(local ecs.Entity, _ *Visibility) bool { return !e.Alive(local) })
	switch {
	case e.hosting:
		left.groups = maps.Clone(e.audience.groups)
	case len(e.links) > 0: // its rules are this session's, which older groups don't go with
		left.groups = maps.Clone(e.backup.held.groups)
	}
}

// InheritSecrets follows Lead, in a new session that takes over the world as it is.
func (e *Engine) InheritSecrets() {
	left := e.leftSecrets()
	if left == nil {
		return
	}
	e.secret = true
	maps.Copy(e.audience.groups, left.groups)
	for local, rule := range left.rules {
		e.audience.rules[local], e.audience.early = rule, append(e.audience.early, local)
	}
}
