package tandemtest

import (
	"reflect"
	"slices"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
)

// Entity names one entity on every peer.
type Entity = tandem.NetworkID

// Component is the value of a component, of any type.
type Component = any

// Spawn makes an entity with these components. It is [tandem.Synced] unless
// [tandem.Spawned] is among them.
func (p *Peer) Spawn(components ...Component) Entity {
	if !slices.ContainsFunc(components, func(c Component) bool { _, ok := c.(tandem.Spawned); return ok }) {
		components = append(slices.Clone(components), tandem.Synced{})
	}
	local := p.World.NewEntity()
	p.set(local, components)
	entity := p.Session.NetworkID(local)
	p.spawned[entity] = local
	return entity
}

// Local returns the peer's own handle of an entity, and fails the test if it has none.
func (p *Peer) Local(entity Entity) ecs.Entity {
	p.net.t.Helper()
	local, ok := p.find(entity)
	if !ok {
		p.net.t.Fatalf("tandemtest: the peer has no entity %x", entity)
	}
	return local
}

func (p *Peer) find(entity Entity) (ecs.Entity, bool) {
	if local, ok := p.Session.Entity(entity); ok {
		return local, true
	}
	// The session learns of a spawn only in its next call.
	local, ok := p.spawned[entity]
	return local, ok && p.World.Alive(local) && p.Session.NetworkID(local) == entity
}

// Has reports whether the peer has an entity, with components of all the given types.
func (p *Peer) Has(entity Entity, components ...Component) bool {
	local, ok := p.find(entity)
	return ok && !slices.ContainsFunc(components, func(c Component) bool { return !p.World.Has(local, p.id(c)) })
}

// Set writes components, and adds those that the entity lacks.
func (p *Peer) Set(entity Entity, components ...Component) {
	p.net.t.Helper()
	p.set(p.Local(entity), components)
}

func (p *Peer) set(local ecs.Entity, components []Component) {
	for _, c := range components {
		if id := p.id(c); !p.World.Has(local, id) {
			p.World.Add(local, id)
		}
		p.value(local, c).Set(reflect.ValueOf(c))
	}
}

// Remove takes the components of the given types off an entity.
func (p *Peer) Remove(entity Entity, components ...Component) {
	p.net.t.Helper()
	for _, c := range components {
		p.World.Remove(p.Local(entity), p.id(c))
	}
}

// Despawn removes an entity from the peer's world.
func (p *Peer) Despawn(entity Entity) {
	p.net.t.Helper()
	p.World.RemoveEntity(p.Local(entity))
}

// Expect fails the test unless the entity has exactly these values.
func (p *Peer) Expect(entity Entity, components ...Component) {
	p.net.t.Helper()
	local := p.Local(entity)
	for _, want := range components {
		if !p.World.Has(local, p.id(want)) {
			p.net.t.Errorf("tandemtest: entity %x has no %T", entity, want)
		} else if got := p.value(local, want).Interface(); !reflect.DeepEqual(got, want) {
			p.net.t.Errorf("tandemtest: entity %x has %T%+v, want %+v", entity, got, got, want)
		}
	}
}

// ExpectAbsent fails the test if the peer has the entity.
func (p *Peer) ExpectAbsent(entity Entity) {
	p.net.t.Helper()
	if p.Has(entity) {
		p.net.t.Errorf("tandemtest: entity %x is still there", entity)
	}
}

// Get returns a component of an entity, to read or write, or nil if it has none.
func Get[T any](p *Peer, entity Entity) *T {
	p.net.t.Helper()
	return (*T)(p.World.Get(p.Local(entity), ecs.ComponentID[T](p.World)))
}

func (p *Peer) id(c Component) ecs.ID { return ecs.TypeID(p.World, reflect.TypeOf(c)) }

func (p *Peer) value(local ecs.Entity, c Component) reflect.Value {
	return reflect.NewAt(reflect.TypeOf(c), p.World.Get(local, p.id(c))).Elem()
}
