package tandemtest

import (
	"reflect"
	"slices"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs"
)

// Entity names one entity on every peer.
type Entity = tandem.NetworkID

// Component is the value of a component, of any type.
type Component = any

// Spawn makes an entity with these components. It is [tandem.Synced] unless
// [tandem.Spawned] is among them.
func (p *Peer[W, E]) Spawn(components ...Component) Entity {
	if !slices.ContainsFunc(components, func(c Component) bool { _, ok := c.(tandem.Spawned); return ok }) {
		components = append(slices.Clone(components), tandem.Synced{})
	}
	var made [1]ecs.Entity
	p.editor.Create(ecs.Set{}, made[:])
	p.editor.set(made[0], components)
	local := ecs.Typed[E](made[0])
	entity := p.Session.NetworkID(local)
	p.spawned[entity] = local
	return entity
}

// Local returns the peer's own handle of an entity, and fails the test if it has none.
func (p *Peer[W, E]) Local(entity Entity) E {
	p.net.t.Helper()
	local, ok := p.find(entity)
	if !ok {
		p.net.t.Fatalf("tandemtest: the peer has no entity %x", entity)
	}
	return local
}

func (p *Peer[W, E]) find(entity Entity) (E, bool) {
	if local, ok := p.Session.Entity(entity); ok {
		return local, true
	}
	// The session learns of a spawn only in its next call.
	local, ok := p.spawned[entity]
	_, alive := p.editor.Components(ecs.Untyped(local))
	return local, ok && alive && p.Session.NetworkID(local) == entity
}

// Has reports whether the peer has an entity, with components of all the given types.
func (p *Peer[W, E]) Has(entity Entity, components ...Component) bool {
	local, ok := p.find(entity)
	return ok && !slices.ContainsFunc(components, func(c Component) bool {
		_, has := p.editor.pointer(ecs.Untyped(local), reflect.TypeOf(c))
		return !has
	})
}

// Set writes components, and adds those that the entity lacks.
func (p *Peer[W, E]) Set(entity Entity, components ...Component) {
	p.net.t.Helper()
	p.editor.set(ecs.Untyped(p.Local(entity)), components)
}

// Remove takes the components of the given types off an entity.
func (p *Peer[W, E]) Remove(entity Entity, components ...Component) {
	p.net.t.Helper()
	p.editor.remove(ecs.Untyped(p.Local(entity)), components)
}

// Despawn removes an entity from the peer's world.
func (p *Peer[W, E]) Despawn(entity Entity) {
	p.net.t.Helper()
	p.editor.Remove(ecs.Untyped(p.Local(entity)))
}

// Expect fails the test unless the entity has exactly these values.
func (p *Peer[W, E]) Expect(entity Entity, components ...Component) {
	p.net.t.Helper()
	local := p.Local(entity)
	for _, want := range components {
		if pointer, ok := p.editor.pointer(ecs.Untyped(local), reflect.TypeOf(want)); !ok {
			p.net.t.Errorf("tandemtest: entity %x has no %T", entity, want)
		} else if got := pointer.Elem().Interface(); !reflect.DeepEqual(got, want) {
			p.net.t.Errorf("tandemtest: entity %x has %T%+v, want %+v", entity, got, got, want)
		}
	}
}

// ExpectAbsent fails the test if the peer has the entity.
func (p *Peer[W, E]) ExpectAbsent(entity Entity) {
	p.net.t.Helper()
	if p.Has(entity) {
		p.net.t.Errorf("tandemtest: entity %x is still there", entity)
	}
}

// Get returns a component of an entity, to read or write, or nil if it has none.
func Get[T, W any, E comparable](p *Peer[W, E], entity Entity) *T {
	p.net.t.Helper()
	pointer, _ := p.editor.pointer(ecs.Untyped(p.Local(entity)), reflect.TypeFor[T]())
	return (*T)(pointer.UnsafePointer())
}
