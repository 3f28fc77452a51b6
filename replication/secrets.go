package replication

import (
	"maps"

	"github.com/tandem/tandem/ecs"
)

// A session leaves its entities in the world, where the next may take them over.
// So that this reveals nothing, a session with secrets also leaves who may see what.
// A guest is told only that an entity is restricted, and takes it for owner-only.

// secrets is what one session leaves in the world, until the end of the next.
type secrets struct {
	rules  map[ecs.Entity]*Visibility
	groups map[ecs.UserID][]string
}

var ownerOnly = &Visibility{}

// leftSecrets returns what the last session left in the world, or nil.
func (e *Engine) leftSecrets() *secrets {
	if t := e.tenancy(); t != nil {
		return t.secrets
	}
	return nil
}

func (e *Engine) makeSecrets() *secrets {
	if e.leftSecrets() == nil {
		e.makeTenancy().secrets = &secrets{map[ecs.Entity]*Visibility{}, map[ecs.UserID][]string{}}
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

func (e *Engine) leaveSecrets() {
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
