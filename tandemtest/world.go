package tandemtest

import (
	"reflect"
	"slices"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs"
)

// editor reads and writes a peer's world as its game would, whatever the ECS. It
// has a binding of its own, as it also meets types that are not in the schema.
type editor struct {
	ecs.World
	t     T
	bind  func() ecs.World
	types []reflect.Type
}

func newEditor(t T, bind func() ecs.World) *editor {
	ed := &editor{t: t, bind: bind}
	ed.component(reflect.TypeFor[tandem.Spawned]())
	return ed
}

// component returns a type's number. A new type replaces the editor's World.
func (ed *editor) component(typ reflect.Type) ecs.Component {
	i := slices.Index(ed.types, typ)
	if i < 0 {
		i, ed.types, ed.World = len(ed.types), append(ed.types, typ), ed.bind()
		if _, err := ed.Use(ed.types, ecs.Set{}); err != nil {
			ed.t.Fatalf("tandemtest: %v", err)
		}
	}
	return ecs.Component(i)
}

// pointer returns a pointer to an entity's component, and whether it has one.
func (ed *editor) pointer(e ecs.Entity, typ reflect.Type) (reflect.Value, bool) {
	c := ed.component(typ)
	memory := ed.Get(e, c)
	return reflect.NewAt(typ, reflect.ValueOf(memory).UnsafePointer()), memory != nil
}

func (ed *editor) set(e ecs.Entity, components []Component) {
	ed.t.Helper()
	for _, value := range components {
		typ := reflect.TypeOf(value)
		c := ed.component(typ)
		ed.Change(e, ecs.SetOf(c), ecs.Set{})
		if pointer, ok := ed.pointer(e, typ); ok {
			pointer.Elem().Set(reflect.ValueOf(value))
		} else {
			ed.t.Fatalf("tandemtest: the ECS did not add %v to the entity", typ)
		}
	}
}

func (ed *editor) remove(e ecs.Entity, components []Component) {
	for _, value := range components {
		c := ed.component(reflect.TypeOf(value))
		ed.Change(e, ecs.Set{}, ecs.SetOf(c))
	}
}
