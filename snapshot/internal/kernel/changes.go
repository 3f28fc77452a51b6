package kernel

import (
	"bytes"
	"encoding/binary"
)

// Changes sets bit i%64 of masks[i/64] for each value i that differs from its
// shadow, copies values to shadow, and reports whether any differed.
func Changes(masks []uint64, values, shadow []byte, size int) bool {
	if len(values) == 0 {
		return false
	}
	shadow = shadow[:len(values):len(shadow)]
	if found, ok := changesVectors(masks, values, shadow, size); ok {
		return found
	}
	found := false
	for block := 0; len(values) > 0; block++ {
		n := min(len(values), Rows*size)
		if !bytes.Equal(values[:n], shadow[:n]) {
			masks[block] |= differing(values[:n], shadow[:n], size)
			copy(shadow, values[:n])
			found = true
		}
		values, shadow = values[n:], shadow[n:]
	}
	return found
}

// differing returns a bit for each of up to 64 values that differ.
func differing(a, b []byte, size int) (mask uint64) {
	order := binary.NativeEndian
	// From the last value to the first, so that the shift is a constant.
	switch at := len(a) - size; {
	case size == 4:
		for ; at >= 0; at -= 4 {
			mask = mask<<1 | nonZero(order.Uint32(a[at:at+4])^order.Uint32(b[at:at+4]))
		}
	case size >= 8 && size <= 16: // two words, which may overlap
		for ; at >= 0; at -= size {
			x, y := a[at:at+size], b[at:at+size]
			diff := (order.Uint64(x) ^ order.Uint64(y)) | (order.Uint64(x[size-8:]) ^ order.Uint64(y[size-8:]))
			mask = mask<<1 | (diff|-diff)>>63
		}
	default:
		for ; at >= 0; at -= size {
			if mask <<= 1; !bytes.Equal(a[at:at+size], b[at:at+size]) {
				mask |= 1
			}
		}
	}
	return mask
}
