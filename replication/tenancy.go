package replication

import (
	"errors"
	"reflect"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/snapshot"
)

// ErrWorldInUse refuses a second engine, since each would take the other's work for the game's.
var ErrWorldInUse = errors.New("tandem: the world is in another session; Close that one first, or use a new world")

// tenancy is a local resource of the world, through which sessions know of each other.
type tenancy struct {
	tenant  *Engine
	secrets *secrets
}

// worldTypes returns what [ecs.World.Use] takes: the schema's types, and then tenancy.
func (s *Schema) worldTypes() []reflect.Type {
	return append(s.types[:len(s.types):len(s.types)], reflect.TypeFor[tenancy]())
}

func (e *Engine) tenancyResource() ecs.Component { return ecs.Component(len(e.schema.types)) }

// tenancy returns the world's, or nil.
func (e *Engine) tenancy() *tenancy {
	if value := e.world.Resource(e.tenancyResource()); value != nil {
		return snapshot.Value[tenancy](value)
	}
	return nil
}

func (e *Engine) makeTenancy() *tenancy {
	if e.tenancy() == nil {
		e.world.SetResource(e.tenancyResource(), true)
	}
	return e.tenancy()
}

// ClaimWorld keeps other engines from being made for the world, until LeaveWorld.
func (e *Engine) ClaimWorld() { e.makeTenancy().tenant = e }

// LeaveWorld is for the end of a session, before the engine's role changes.
func (e *Engine) LeaveWorld() {
	e.leaveSecrets()
	if t := e.tenancy(); t != nil && t.tenant == e {
		t.tenant = nil
		e.world.SetResource(e.tenancyResource(), t.secrets != nil)
	}
}
