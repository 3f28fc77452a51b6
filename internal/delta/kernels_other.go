//go:build !amd64 || purego

package delta

import "github.com/tandem/tandem/internal/bitio"

func diff(a, b []uint32) uint64 { return diffGo(a, b) }

func pack(w *bitio.Writer, now, base, older []uint32, slope uint32) {
	packGo(w, now, base, older, slope)
}

func unpack(r *bitio.Reader, now, base, older []uint32, slope uint32) {
	unpackGo(r, now, base, older, slope)
}

func prefetch(_, _, _ []uint32) {}
