package replication

import (
	"reflect"
	"unsafe"
)

// memoryOf views what a pointer points to.
//
// Invariant: the memory keeps its type, so the collector sees its pointers as
// long as they are written through a plan.
func memoryOf(pointer reflect.Value) []byte {
	return unsafe.Slice((*byte)(pointer.UnsafePointer()), pointer.Type().Elem().Size())
}
