package snapshot

import "bytes"

// Changes compares values of size bytes each with their shadow copy, which has
// the same length. It sets bit i%64 of masks[i/64] for each value i that
// differs, brings the shadow up to date, and reports whether any differed.
func Changes(masks []uint64, values, shadow []byte, size int) bool {
	found := false
	for word := 0; len(values) > 0; word++ {
		n := min(len(values), Rows*size)
		if !bytes.Equal(values[:n], shadow[:n]) {
			for i := range n / size {
				if !bytes.Equal(values[i*size:][:size], shadow[i*size:][:size]) {
					masks[word] |= 1 << i
				}
			}
			copy(shadow, values[:n])
			found = true
		}
		values, shadow = values[n:], shadow[n:]
	}
	return found
}
