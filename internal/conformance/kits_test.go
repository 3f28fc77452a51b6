package conformance

import (
	"reflect"
	"testing"

	archeecs "github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/ecs/event"
	"github.com/mlange-42/arche/listener"
	arkecs "github.com/mlange-42/ark/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/ecs/ark"
)

// kit is an ECS, and what a game does with it that needs its own API.
type kit[W any, E comparable] struct {
	traits
	library ecs.Library[W, E]
	// relations registers childOf and likes.
	relations func(s *tandem.Schema)
	native    func(w *W) native
}

// traits are where ECSs differ.
type traits struct {
	name string
	// childOf and likes are replicated relations, and near is a local one.
	childOf, likes, near reflect.Type
	manyRelations        bool
	selfTargets          bool
}

// native reaches a world without the binding.
type native interface {
	reset()
	register(t reflect.Type)
	openQuery() (end func())
	// relate adds a relation if it is missing, and sets its target.
	relate(e ecs.Entity, relation reflect.Type, target ecs.Entity)
	target(e ecs.Entity, relation reflect.Type) ecs.Entity
	// score returns the resource, or nil, and setScore adds it or, with nil, removes it.
	score() *Score
	setScore(s *Score)
	// onCreate and onRemove set a listener. arche has room for one.
	onCreate(f func(e ecs.Entity))
	onRemove(f func(e ecs.Entity))
}

// eachWorld runs a test on each ECS, with a new world.
func eachWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Run(archeKit.name, func(t *testing.T) { test(t, newWorld(t, archeKit)) })
	t.Run(arkKit.name, func(t *testing.T) { test(t, newWorld(t, arkKit)) })
}

// eachPairing runs a test with each ECS on the host and each on the guests.
func eachPairing(t *testing.T, test func(t *testing.T, net *network)) {
	pair(t, archeKit, archeKit, test)
	pair(t, archeKit, arkKit, test)
	pair(t, arkKit, archeKit, test)
	pair(t, arkKit, arkKit, test)
}

type (
	archeChildOf struct {
		archeecs.Relation
		Slot uint8
	}
	archeLikes struct{ archeecs.Relation }
	archeNear  struct{ archeecs.Relation }
	archeWorld struct{ *archeecs.World }
)

var archeKit = kit[archeecs.World, archeecs.Entity]{
	traits: traits{name: "arche", childOf: reflect.TypeFor[archeChildOf](), likes: reflect.TypeFor[archeLikes](), near: reflect.TypeFor[archeNear]()},
	// Small tables grow often.
	library:   ecs.Library[archeecs.World, archeecs.Entity]{NewWorld: func() *archeecs.World { return new(archeecs.NewWorld(4)) }, Bind: arche.Bind},
	relations: relations[archeChildOf, archeLikes],
	native:    func(w *archeecs.World) native { return archeWorld{w} },
}

func (w archeWorld) reset()                  { w.Reset() }
func (w archeWorld) register(t reflect.Type) { archeecs.TypeID(w.World, t) }

func (w archeWorld) openQuery() func() {
	query := w.Query(archeecs.All())
	return query.Close
}

func (w archeWorld) relate(e ecs.Entity, relation reflect.Type, target ecs.Entity) {
	entity, id := ecs.Typed[archeecs.Entity](e), archeecs.TypeID(w.World, relation)
	if !w.Has(entity, id) {
		w.Add(entity, id)
	}
	w.Relations().Set(entity, id, ecs.Typed[archeecs.Entity](target))
}

func (w archeWorld) target(e ecs.Entity, relation reflect.Type) ecs.Entity {
	entity, id := ecs.Typed[archeecs.Entity](e), archeecs.TypeID(w.World, relation)
	if !w.Has(entity, id) {
		return 0
	}
	return ecs.Untyped(w.Relations().Get(entity, id))
}

func (w archeWorld) score() *Score {
	s, _ := w.Resources().Get(archeecs.ResourceID[Score](w.World)).(*Score)
	return s
}

func (w archeWorld) setScore(s *Score) {
	if s == nil {
		w.Resources().Remove(archeecs.ResourceID[Score](w.World))
	} else {
		archeecs.AddResource(w.World, s)
	}
}

func (w archeWorld) onCreate(f func(ecs.Entity)) { w.listen(event.EntityCreated, f) }
func (w archeWorld) onRemove(f func(ecs.Entity)) { w.listen(event.EntityRemoved, f) }

func (w archeWorld) listen(to event.Subscription, f func(ecs.Entity)) {
	w.SetListener(new(listener.NewCallback(func(_ *archeecs.World, e archeecs.EntityEvent) { f(ecs.Untyped(e.Entity)) }, to)))
}

type (
	arkChildOf struct {
		arkecs.RelationMarker
		Slot uint8
	}
	arkLikes struct{ arkecs.RelationMarker }
	arkNear  struct{ arkecs.RelationMarker }
	arkWorld struct{ *arkecs.World }
)

var arkKit = kit[arkecs.World, arkecs.Entity]{
	traits: traits{
		name: "ark", childOf: reflect.TypeFor[arkChildOf](), likes: reflect.TypeFor[arkLikes](), near: reflect.TypeFor[arkNear](),
		manyRelations: true, selfTargets: true,
	},
	library:   ecs.Library[arkecs.World, arkecs.Entity]{NewWorld: func() *arkecs.World { return arkecs.NewWorld(4) }, Bind: ark.Bind},
	relations: relations[arkChildOf, arkLikes],
	native:    func(w *arkecs.World) native { return arkWorld{w} },
}

func (w arkWorld) reset()                  { w.Reset() }
func (w arkWorld) register(t reflect.Type) { arkecs.TypeID(w.World, t) }

func (w arkWorld) openQuery() func() {
	query := arkecs.NewFilter0(w.World).Query()
	return query.Close
}

func (w arkWorld) relate(e ecs.Entity, relation reflect.Type, target ecs.Entity) {
	entity, id := ecs.Typed[arkecs.Entity](e), arkecs.TypeID(w.World, relation)
	if to := arkecs.RelID(id, ecs.Typed[arkecs.Entity](target)); w.Unsafe().Has(entity, id) {
		w.Unsafe().SetRelations(entity, to)
	} else {
		w.Unsafe().AddRel(entity, []arkecs.ID{id}, to)
	}
}

func (w arkWorld) target(e ecs.Entity, relation reflect.Type) ecs.Entity {
	entity, id := ecs.Typed[arkecs.Entity](e), arkecs.TypeID(w.World, relation)
	if !w.Unsafe().Has(entity, id) {
		return 0
	}
	return ecs.Untyped(w.Unsafe().GetRelation(entity, id))
}

func (w arkWorld) score() *Score { return arkecs.GetResource[Score](w.World) }

func (w arkWorld) setScore(s *Score) {
	if s == nil {
		w.Resources().Remove(arkecs.ResourceID[Score](w.World))
	} else {
		arkecs.AddResource(w.World, s)
	}
}

func (w arkWorld) onCreate(f func(ecs.Entity)) { w.listen(arkecs.OnCreateEntity, f) }
func (w arkWorld) onRemove(f func(ecs.Entity)) { w.listen(arkecs.OnRemoveEntity, f) }

func (w arkWorld) listen(to arkecs.EventType, f func(ecs.Entity)) {
	arkecs.Observe(to).Do(func(e arkecs.Entity) { f(ecs.Untyped(e)) }).Register(w.World)
}
