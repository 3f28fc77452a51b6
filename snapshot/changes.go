package snapshot

import "github.com/tandem/tandem/snapshot/internal/kernel"

// Changes compares values of size bytes each with their shadow copy, which has
// the same length. It sets bit i%64 of masks[i/64] for each value i that
// differs, brings the shadow up to date, and reports whether any differed.
func Changes(masks []uint64, values, shadow []byte, size int) bool {
	return kernel.Changes(masks, values, shadow, size)
}
