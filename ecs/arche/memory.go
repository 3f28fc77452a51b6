package arche

import "unsafe"

// Invariant: p is nil, or arche has just returned it as the start of at least
// size bytes of one column or resource.

func memory(p unsafe.Pointer, size int) []byte {
	if p == nil {
		return nil
	}
	return unsafe.Slice((*byte)(p), size)
}
