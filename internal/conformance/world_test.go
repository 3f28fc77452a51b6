package conformance

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/snapshot"
)

type number struct{ N uint8 }

const (
	spawned ecs.Component = iota
	synced
	placed
	numbered
	child
	liking
	scored
)

var none ecs.Set

// world is a bound world, with the components above in use.
type world struct {
	ecs.World
	traits
	game native
	// another returns a new world of the same ECS, on which Use has not been called.
	another func() (ecs.World, native)
}

func newWorld[W any, E comparable](t *testing.T, k kit[W, E]) *world {
	w := &world{traits: k.traits, another: func() (ecs.World, native) {
		game := k.library.NewWorld()
		return k.library.Bind(game).World, k.native(game)
	}}
	w.World, w.game = w.another()
	w.game.register(reflect.TypeFor[Sprite]()) // so that the ECS's IDs are not the binding's
	relations, err := w.Use(w.types(), ecs.SetOf(synced, placed))
	if err != nil || relations != ecs.SetOf(child, liking) {
		t.Fatalf("Use gave %v, %v", relations, err)
	}
	return w
}

func (w *world) types() []reflect.Type {
	return []reflect.Type{
		reflect.TypeFor[ecs.Spawned](), reflect.TypeFor[ecs.Synced](), reflect.TypeFor[ecs.Placed](), reflect.TypeFor[number](),
		w.childOf, w.likes, reflect.TypeFor[Score](),
	}
}

func (w *world) create(components ...ecs.Component) ecs.Entity {
	var one [1]ecs.Entity
	w.Create(ecs.SetOf(components...), one[:])
	return one[0]
}

func (w *world) set(e ecs.Entity) ecs.Set {
	set, _ := w.Components(e)
	return set
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestCreatedEntitiesAreZeroAndTheLastRowsOfOneTable(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		used := w.create(spawned, numbered, child)
		w.Get(used, numbered)[0] = 7
		w.Remove(used)
		var all []ecs.Entity
		for _, n := range []int{3, 0, 1000, 1, 300} {
			batch := make([]ecs.Entity, n)
			w.Create(ecs.SetOf(spawned, numbered, child), batch)
			all = append(all, batch...)
		}
		table := w.Tables()[0]
		equal(t, "rows", table.Len, len(all))
		for row, e := range all {
			if w.EntityAt(table, row) != e || table.Columns[numbered][row] != 0 || w.Target(e, child) != 0 {
				t.Fatalf("row %d is not a new entity", row)
			}
		}
	})
}

func TestTablesHoldEachEntityOnceWithItsOwnMemory(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		random := rand.New(rand.NewPCG(1, 2))
		values := map[ecs.Entity]uint8{}
		var living []ecs.Entity
		pick := func(among int) ecs.Entity { return living[random.IntN(min(among, len(living)))] }
		// What each table was first seen to hold. A pointer never stands for anything else.
		type identity struct {
			set           ecs.Set
			parent, liked ecs.Entity
		}
		seen := map[*ecs.Table]identity{}
		for range 400 {
			for range random.IntN(20) {
				some := ecs.SetOf([]ecs.Component{synced, child, liking}[random.IntN(3)])
				switch action := random.IntN(7); {
				case len(living) < 30 || action == 0:
					e := w.create(spawned, numbered)
					living, values[e] = append(living, e), uint8(random.Uint32())
					w.Get(e, numbered)[0] = values[e]
				case action == 1:
					i := random.IntN(len(living))
					w.Remove(living[i])
					living = slices.Delete(living, i, i+1)
				case action == 2:
					w.Change(pick(len(living)), none, some)
				case action == 3:
					w.Change(pick(len(living)), some, none)
				default:
					w.SetTarget(pick(len(living)), child+ecs.Component(random.IntN(2)), pick(6))
				}
			}
			var found []ecs.Entity
			tables, indexes := map[int]bool{}, map[uint32]bool{}
			for _, table := range w.Tables() {
				if tables[table.Index] || table.Index > 2*len(living) || len(table.Columns[numbered]) != table.Len {
					t.Fatalf("table %d has a wrong index or length", table.Index)
				}
				tables[table.Index] = true
				for row := range table.Len {
					e := w.EntityAt(table, row)
					found, indexes[w.Index(e)] = append(found, e), true
					is := identity{w.set(e), w.game.target(e, w.childOf), w.game.target(e, w.likes)}
					if was, ok := seen[table]; ok && was != is || is.set != table.Components {
						t.Fatalf("a table of %v holds %v", was, is)
					}
					seen[table] = is
					if value := &table.Columns[numbered][row]; value != &w.Get(e, numbered)[0] || *value != values[e] {
						t.Fatalf("row %d is not its entity's", row)
					}
				}
			}
			if slices.Sort(found); !slices.Equal(found, slices.Sorted(slices.Values(living))) || len(indexes) != len(living) || w.Locked() {
				t.Fatalf("the tables hold %d entities of %d", len(found), len(living))
			}
		}
	})
}

func TestATableKeepsItsPointerAsItGrows(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.create(spawned, numbered)
		table := w.Tables()[0]
		w.create(spawned, synced)
		w.create(numbered)
		w.Create(ecs.SetOf(spawned, numbered), make([]ecs.Entity, 99))
		equal(t, "tables", len(w.Tables()), 2)
		equal(t, "listed", slices.Contains(w.Tables(), table), true)
		equal(t, "rows", table.Len, 100)
	})
}

func TestLocalRelationsSplitTablesToo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		a, b := w.create(spawned, numbered), w.create(spawned, numbered)
		w.game.relate(a, w.near, w.create())
		w.game.relate(b, w.near, w.create())
		tables := w.Tables()
		if len(tables) != 2 || tables[0] == tables[1] || w.EntityAt(tables[0], 0) != a || w.EntityAt(tables[1], 0) != b {
			t.Errorf("tables: %v", tables)
		}
	})
}

func TestUntaggedListsEachEntityOnce(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		want := []ecs.Entity{0, w.create(synced), w.create(placed, numbered), w.create(synced, placed, child)}
		w.create(spawned, synced)
		w.create(numbered)
		if got := w.Untagged([]ecs.Entity{0}); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestChangeSkipsWhatIsDoneAlready(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		parent, e := w.create(), w.create(numbered, child)
		w.Get(e, numbered)[0] = 7
		w.SetTarget(e, child, parent)
		w.Change(e, ecs.SetOf(numbered), ecs.SetOf(placed))
		w.Change(e, ecs.SetOf(synced, child), ecs.SetOf(liking))
		w.Change(e, ecs.SetOf(numbered), ecs.SetOf(numbered))
		equal(t, "components", w.set(e), ecs.SetOf(numbered, child, synced))
		equal(t, "value", w.Get(e, numbered)[0], 7)
		equal(t, "target", w.Target(e, child), parent)
		equal(t, "a tag has memory", w.Get(e, synced) != nil, true)

		w.Change(e, ecs.SetOf(liking), ecs.SetOf(child, numbered))
		w.SetTarget(e, child, parent)
		equal(t, "components", w.set(e), ecs.SetOf(liking, synced))
		equal(t, "an absent component has memory", w.Get(e, numbered) != nil, false)
		equal(t, "an absent relation's target", w.Target(e, child), 0)
		equal(t, "a new relation's target", w.Target(e, liking), 0)
	})
}

func TestDeadEntitiesAreHarmless(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		expectDead := func(e ecs.Entity) {
			t.Helper()
			w.Remove(e)
			w.Change(e, ecs.SetOf(synced), ecs.SetOf(numbered))
			w.SetTarget(e, child, e)
			if _, alive := w.Components(e); alive || w.Get(e, numbered) != nil || w.Target(e, child) != 0 {
				t.Errorf("entity %x seems alive", e)
			}
			orphan := w.create(child)
			w.SetTarget(orphan, child, e)
			equal(t, "a dead target", w.Target(orphan, child), 0)
		}
		entities := make([]ecs.Entity, 10)
		w.Create(ecs.SetOf(numbered, child), entities)
		w.Remove(entities[0])
		expectDead(entities[0])
		expectDead(entities[0]) // its place is taken by now
		expectDead(0)
		expectDead(0x7fffffff_7fffffff) // of some other world
		w.game.reset()
		expectDead(entities[9])
		equal(t, "tables", len(w.Tables()), 0)
	})
}

func TestAnEntityMayHaveSeveralRelations(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		parent, friend, e := w.create(), w.create(), w.create(spawned, liking)
		w.Change(e, ecs.SetOf(child), none)
		w.SetTarget(e, child, parent)
		w.SetTarget(e, liking, friend)
		w.Get(e, child)[0] = 7
		equal(t, "components", w.set(e), ecs.SetOf(spawned, child, liking))
		equal(t, "column", w.Tables()[0].Columns[child][0], 7)
		equal(t, "parent", w.Target(e, child), parent)
		equal(t, "friend", w.Target(e, liking), friend)
		equal(t, "the game sees the second", w.game.target(e, w.childOf) == parent, w.manyRelations)

		_, err := w.Use(w.types(), none) // as the next session does
		check(t, err)
		w.Change(e, none, ecs.SetOf(liking))
		equal(t, "components", w.set(e), ecs.SetOf(spawned, child))
		equal(t, "the parent that the game sees, once there is room", w.game.target(e, w.childOf), parent)
		equal(t, "value", w.Get(e, child)[0], 7)
	})
}

func TestALocalRelationIsKeptBesideAReplicatedOne(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		neighbour, e := w.create(), w.create()
		w.game.relate(e, w.near, neighbour)
		w.Change(e, ecs.SetOf(child, numbered), none)
		equal(t, "components", w.set(e), ecs.SetOf(child, numbered))
		w.Change(e, none, ecs.SetOf(child))
		equal(t, "components", w.set(e), ecs.SetOf(numbered))
		equal(t, "the local target", w.game.target(e, w.near), neighbour)
	})
}

func TestAnEntityThatIsItsOwnTargetCanBeRemoved(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		e := w.create(spawned, child)
		w.SetTarget(e, child, e)
		equal(t, "its own target", w.Target(e, child) == e, w.selfTargets)
		w.Remove(e)
		equal(t, "tables", len(w.Tables()), 0)
	})
}

func TestResourcesAreTheGamesOwn(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.SetResource(scored, false)
		equal(t, "present", w.Resource(scored) != nil, false)
		w.SetResource(scored, true)
		w.game.score().Points = 3
		w.SetResource(scored, true)
		equal(t, "resource", snapshot.Value[Score](w.Resource(scored)), w.game.score())
		equal(t, "points", w.game.score().Points, 3)
		w.SetResource(scored, false)
		equal(t, "resource", w.game.score(), nil)
	})
}

func TestAnOpenQueryLocksTheWorld(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		end := w.game.openQuery()
		equal(t, "locked", w.Locked(), true)
		end()
		equal(t, "locked", w.Locked(), false)
	})
}

func TestTooManyComponentTypesIsAnError(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		full, game := w.another()
		for i := range 256 {
			game.register(reflect.ArrayOf(i, reflect.TypeFor[byte]()))
		}
		if _, err := full.Use([]reflect.Type{reflect.TypeFor[ecs.Spawned]()}, none); err == nil {
			t.Error("no error")
		}
	})
}

func TestReadingSpawningAndRemovingAllocateNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.SetTarget(w.create(spawned, child), child, w.create(spawned, numbered))
		w.SetResource(scored, true)
		one := make([]ecs.Entity, 1)
		equal(t, "allocations", testing.AllocsPerRun(20, func() {
			w.Create(ecs.SetOf(spawned, numbered), one)
			w.Change(one[0], ecs.SetOf(synced), none)
			w.Untagged(nil)
			w.EntityAt(w.Tables()[0], 0)
			w.Resource(scored)
			w.Remove(one[0])
			w.Get(one[0], numbered)
		}), 0)
	})
}
