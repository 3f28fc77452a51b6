// Package short thins out tests under -short, with which CI repeats them in builds
// that are ten times slower. Only tests that run on one goroutine should use it.
package short

import "testing"

// Seeds returns how many of a test's n seeds or rounds to run: all, or under
// -short one in sixteen, and two at least.
func Seeds[N int | uint64](n N) N {
	if testing.Short() {
		return min(n, max(n/16, 2))
	}
	return n
}

// Skip leaves a long test out under -short.
func Skip(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too long for -short")
	}
}
