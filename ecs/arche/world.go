// Package arche lets tandem replicate an arche world.
//
//	world := ecs.NewWorld()
//	session, err := tandem.Host(ctx, arche.Bind(&world), schema)
package arche

import (
	"fmt"
	"reflect"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem/ecs"
)

func init() { ecs.DeclareEntity[arche.Entity]() }

// minBatch is the fewest entities that are made in one batch. A batch allocates,
// which a steady tick with a few spawns must not.
const minBatch = 256

// Bind returns what tandem.Host and tandem.Join take. The world stays the
// game's own, its listener included.
func Bind(w *arche.World) ecs.Binding[arche.Entity] {
	return ecs.Binding[arche.Entity]{World: &world{arche: w}}
}

// ECS is what tandemtest.New takes, for a game that uses arche.
var ECS = ecs.Library[arche.World, arche.Entity]{
	NewWorld: func() *arche.World { return new(arche.NewWorld()) },
	Bind:     Bind,
}

// column is one of the component types in use.
type column struct {
	typ      reflect.Type
	id       arche.ID
	size     int
	relation bool
}

type world struct {
	arche     *arche.World
	columns   []column
	resources map[ecs.Component]arche.ResID
	tables    tables
	untagged  untaggedFilter
	pins      pins
	// relations are those among the world's component types that are known so far.
	relations []arche.ID
	known     arche.Mask

	// The latest answer of setOf: entities come in runs of one archetype.
	lastMask arche.Mask
	lastSet  ecs.Set

	add, remove []arche.ID
}

func (w *world) Use(types []reflect.Type, tags ecs.Set) (relations ecs.Set, err error) {
	// arche panics when it runs out of component IDs, and has no way to ask first.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("tandem: arche refused a component: %v", cause)
		}
	}()
	*w = world{arche: w.arche, resources: map[ecs.Component]arche.ResID{}}
	for i, t := range types {
		id := arche.TypeID(w.arche, t)
		info, _ := arche.ComponentInfo(w.arche, id)
		w.columns = append(w.columns, column{t, id, int(t.Size()), info.IsRelation})
		if info.IsRelation {
			relations.Add(ecs.Component(i))
		}
	}
	w.untagged.spawned = w.columns[0].id
	for c := range tags.All() {
		w.untagged.tags.Set(w.columns[c].id, true)
	}
	w.tables.filter = arche.All(w.columns[0].id)
	return relations, nil
}

func (w *world) Locked() bool { return w.arche.IsLocked() }

type untaggedFilter struct {
	tags    arche.Mask
	spawned arche.ID
}

func (f *untaggedFilter) Matches(mask *arche.Mask) bool {
	return !mask.Get(f.spawned) && mask.ContainsAny(&f.tags)
}

func (w *world) Untagged(dst []ecs.Entity) []ecs.Entity {
	for query := w.arche.Query(&w.untagged); query.Next(); {
		dst = append(dst, ecs.Untyped(query.Entity()))
	}
	return dst
}

func (w *world) Index(e ecs.Entity) uint32 { return ecs.Typed[arche.Entity](e).ID() }

// living returns e as arche knows it, and whether it is alive.
func (w *world) living(e ecs.Entity) (entity arche.Entity, alive bool) {
	// After World.Reset, Alive indexes past the end of arche's entity pool.
	defer func() { _ = recover() }()
	entity = ecs.Typed[arche.Entity](e)
	return entity, !entity.IsZero() && w.arche.Alive(entity)
}

func (w *world) Components(e ecs.Entity) (ecs.Set, bool) {
	entity, alive := w.living(e)
	if !alive {
		return ecs.Set{}, false
	}
	return w.setOf(w.arche.Mask(entity)), true
}

func (w *world) setOf(mask arche.Mask) ecs.Set {
	if mask != w.lastMask {
		w.lastMask, w.lastSet = mask, ecs.Set{}
		for c := range w.columns {
			if mask.Get(w.columns[c].id) {
				w.lastSet.Add(ecs.Component(c))
			}
		}
	}
	return w.lastSet
}

func (w *world) Create(components ecs.Set, entities []ecs.Entity) {
	w.remove = w.remove[:0]
	w.listAdded(components, arche.Mask{})
	if len(entities) < minBatch {
		for i := range entities {
			entities[i] = ecs.Untyped(w.arche.NewEntity(w.add...))
		}
		return
	}
	query := arche.NewBuilder(w.arche, w.add...).NewBatchQ(len(entities))
	for i := 0; query.Next(); i++ {
		entities[i] = ecs.Untyped(query.Entity())
	}
}

func (w *world) Remove(e ecs.Entity) {
	if entity, alive := w.living(e); alive {
		w.hold(entity)
		w.arche.RemoveEntity(entity)
		w.letGo()
	}
}

func (w *world) Change(e ecs.Entity, add, remove ecs.Set) {
	entity, alive := w.living(e)
	if !alive {
		return
	}
	mask := w.arche.Mask(entity)
	w.remove = w.remove[:0]
	for c := range remove.All() {
		if id := w.columns[c].id; mask.Get(id) {
			w.remove = append(w.remove, id)
			mask.Set(id, false)
		}
	}
	w.listAdded(add, mask)
	if len(w.add)+len(w.remove) > 0 {
		w.hold(entity)
		w.arche.Exchange(entity, w.add, w.remove)
		w.letGo()
	}
}

// listAdded fills w.add with the components that an entity with the given mask
// can take. arche allows one relation for each entity, and panics on a second.
func (w *world) listAdded(components ecs.Set, mask arche.Mask) {
	w.add = w.add[:0]
	for c := range components.All() {
		column := &w.columns[c]
		if mask.Get(column.id) || column.relation && w.hasRelation(&mask) {
			continue
		}
		w.add = append(w.add, column.id)
		mask.Set(column.id, true)
	}
}

func (w *world) hasRelation(mask *arche.Mask) bool {
	_, ok := w.relationIn(mask)
	return ok
}

// relationIn finds the relation in a mask, whether tandem uses it or not.
func (w *world) relationIn(mask *arche.Mask) (arche.ID, bool) {
	if !w.known.Contains(mask) {
		w.relations = w.relations[:0]
		for _, id := range arche.ComponentIDs(w.arche) {
			w.known.Set(id, true)
			if info, _ := arche.ComponentInfo(w.arche, id); info.IsRelation {
				w.relations = append(w.relations, id)
			}
		}
	}
	for _, id := range w.relations {
		if mask.Get(id) {
			return id, true
		}
	}
	return arche.ID{}, false
}

func (w *world) Get(e ecs.Entity, c ecs.Component) []byte {
	entity, alive := w.living(e)
	if !alive {
		return nil
	}
	column := &w.columns[c]
	return memory(w.arche.GetUnchecked(entity, column.id), column.size)
}

func (w *world) Target(e ecs.Entity, relation ecs.Component) ecs.Entity {
	entity, alive := w.living(e)
	if id := w.columns[relation].id; alive && w.arche.Has(entity, id) {
		return ecs.Untyped(w.arche.Relations().Get(entity, id))
	}
	return 0
}

func (w *world) SetTarget(e ecs.Entity, relation ecs.Component, target ecs.Entity) {
	entity, alive := w.living(e)
	if id := w.columns[relation].id; alive && w.arche.Has(entity, id) {
		to, alive := w.living(target)
		// arche panics on removing the last entity that is its own target.
		if !alive || to == entity {
			to = arche.Entity{}
		}
		w.hold(entity)
		w.arche.Relations().Set(entity, id, to)
		w.letGo()
	}
}

func (w *world) resourceID(c ecs.Component) arche.ResID {
	id, ok := w.resources[c]
	if !ok {
		id = arche.ResourceTypeID(w.arche, w.columns[c].typ)
		w.resources[c] = id
	}
	return id
}

func (w *world) Resource(c ecs.Component) []byte {
	resource := reflect.ValueOf(w.arche.Resources().Get(w.resourceID(c)))
	if resource.Kind() != reflect.Pointer || resource.Type().Elem() != w.columns[c].typ {
		return nil
	}
	return memory(resource.UnsafePointer(), w.columns[c].size)
}

func (w *world) SetResource(c ecs.Component, present bool) {
	resources, id := w.arche.Resources(), w.resourceID(c)
	switch has := resources.Has(id); {
	case present && !has:
		resources.Add(id, reflect.New(w.columns[c].typ).Interface())
	case has && !present:
		resources.Remove(id)
	}
}
