package ecs

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// Invariant of the casts in this file: E is a type that DeclareEntity has
// accepted, so it is eight bytes long, and it holds no pointer.

// Entity is the eight bytes of an ECS's own entity value. Zero is no entity.
type Entity uint64

var entityTypes sync.Map // of reflect.Type

// DeclareEntity tells tandem that fields of type E refer to entities. A binding
// calls it from its init function.
func DeclareEntity[E comparable]() {
	t := reflect.TypeFor[E]()
	if t.Size() != unsafe.Sizeof(Entity(0)) {
		panic(fmt.Sprintf("tandem: entity type %v is %d bytes long, and must be 8", t, t.Size()))
	}
	entityTypes.Store(t, true)
}

// IsEntity reports whether t was given to [DeclareEntity].
func IsEntity(t reflect.Type) bool {
	_, ok := entityTypes.Load(t)
	return ok
}

// Untyped returns the bytes of an ECS's entity.
func Untyped[E comparable](e E) Entity {
	var raw Entity
	*(*E)(unsafe.Pointer(&raw)) = e
	return raw
}

// Typed undoes [Untyped].
func Typed[E comparable](e Entity) E {
	return *(*E)(unsafe.Pointer(&e))
}
