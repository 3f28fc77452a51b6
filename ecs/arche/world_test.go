package arche_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem/ecs"
	binding "github.com/tandem/tandem/ecs/arche"
)

type (
	number  struct{ N uint8 }
	childOf struct{ arche.Relation }
	likes   struct{ arche.Relation }
	local   struct{ arche.Relation }
)

const (
	spawned ecs.Component = iota
	synced
	numbered
	child
	liking
)

func bind(t *testing.T) (*arche.World, ecs.World) {
	t.Helper()
	game := arche.NewWorld(4)
	world := binding.Bind(&game).World
	relations, err := world.Use([]reflect.Type{
		reflect.TypeFor[ecs.Spawned](), reflect.TypeFor[ecs.Synced](), reflect.TypeFor[number](), reflect.TypeFor[childOf](), reflect.TypeFor[likes](),
	}, ecs.SetOf(synced))
	if err != nil || relations != ecs.SetOf(child, liking) {
		t.Fatalf("Use gave %v, %v", relations, err)
	}
	return &game, world
}

func create(world ecs.World, components ecs.Set) ecs.Entity {
	var one [1]ecs.Entity
	world.Create(components, one[:])
	return one[0]
}

func TestCreatedEntitiesAreTheLastRowsOfOneTable(t *testing.T) {
	_, world := bind(t)
	var all []ecs.Entity
	for _, n := range []int{3, 0, 1000, 1, 300} {
		batch := make([]ecs.Entity, n)
		world.Create(ecs.SetOf(spawned, numbered, child), batch)
		all = append(all, batch...)
	}
	table := world.Tables()[0]
	for row, e := range all {
		if table.Len != len(all) || world.EntityAt(table, row) != e {
			t.Fatalf("row %d of %d holds another entity", row, table.Len)
		}
	}
}

func TestTablesHoldEachEntityOnceWithItsOwnMemory(t *testing.T) {
	game, world := bind(t)
	random := rand.New(rand.NewPCG(1, 2))
	shapes := []ecs.Set{ecs.SetOf(spawned, numbered), ecs.SetOf(spawned, synced, numbered), ecs.SetOf(spawned, numbered, child)}
	var living []ecs.Entity
	for range 300 {
		for range random.IntN(20) {
			if i := random.IntN(2*len(living) + 1); i < len(living) {
				world.Remove(living[i])
				living = slices.Delete(living, i, i+1)
				continue
			}
			e := create(world, shapes[random.IntN(len(shapes))])
			living = append(living, e)
			world.SetTarget(e, child, living[random.IntN(min(4, len(living)))])
		}
		var found []ecs.Entity
		for _, table := range world.Tables() {
			for row := range table.Len {
				e := world.EntityAt(table, row)
				found = append(found, e)
				if set, _ := world.Components(e); set != table.Components || &table.Columns[numbered][row] != &world.Get(e, numbered)[0] {
					t.Fatalf("row %d is not its entity's", row)
				}
			}
		}
		if slices.Sort(found); !slices.Equal(found, slices.Sorted(slices.Values(living))) || game.IsLocked() {
			t.Fatalf("the tables hold %d entities of %d", len(found), len(living))
		}
	}
}

func TestDeadEntitiesAreHarmless(t *testing.T) {
	game, world := bind(t)
	removed, reset := create(world, ecs.SetOf(numbered)), create(world, ecs.SetOf(numbered))
	world.Remove(removed)
	for i, e := range []ecs.Entity{removed, 0, reset} {
		if i == 2 {
			game.Reset()
		}
		world.Remove(e)
		world.Change(e, ecs.SetOf(synced), ecs.SetOf(numbered))
		world.SetTarget(e, child, e)
		if _, alive := world.Components(e); alive || world.Get(e, numbered) != nil || world.Target(e, child) != 0 {
			t.Errorf("entity %x seems alive", e)
		}
	}
}

func TestASecondRelationIsLeftOffInsteadOfPanicking(t *testing.T) {
	game, world := bind(t)
	both := create(world, ecs.SetOf(child, liking))
	withLocal := ecs.Untyped(game.NewEntity(arche.ComponentID[local](game)))
	world.Change(withLocal, ecs.SetOf(child, numbered), ecs.Set{})
	first, _ := world.Components(both)
	second, _ := world.Components(withLocal)
	if first != ecs.SetOf(child) || second != ecs.SetOf(numbered) {
		t.Errorf("components: %v and %v", first, second)
	}
}

func TestTooManyComponentTypesIsAnError(t *testing.T) {
	game := arche.NewWorld()
	for i := range arche.MaskTotalBits {
		arche.TypeID(&game, reflect.ArrayOf(i, reflect.TypeFor[byte]()))
	}
	if _, err := binding.Bind(&game).World.Use([]reflect.Type{reflect.TypeFor[ecs.Spawned]()}, ecs.Set{}); err == nil {
		t.Error("no error")
	}
}
