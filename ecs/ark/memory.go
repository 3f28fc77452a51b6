package ark

import "unsafe"

// Invariant: Ark has just returned p as the start of at least size bytes of one
// column or resource.

func memory(p unsafe.Pointer, size int) []byte {
	return unsafe.Slice((*byte)(p), size)
}
