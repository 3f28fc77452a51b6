package arche

import (
	"reflect"
	"unsafe"
)

// Invariant: p is nil, or arche has just returned it as the start of at least
// size bytes of one column or resource, or of a value that is laid out like t.

func typed(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

func memory(p unsafe.Pointer, size int) []byte {
	if p == nil {
		return nil
	}
	return unsafe.Slice((*byte)(p), size)
}
