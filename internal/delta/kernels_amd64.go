//go:build amd64 && !purego

package delta

import (
	"golang.org/x/sys/cpu"

	"github.com/tandem/tandem/internal/bitio"
)

var vectorised = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// The kernels check no bounds, so each caller first indexes the last element
// that its kernel may touch.

func diff(a, b []uint32) uint64 {
	n := len(a) &^ (Rows - 1)
	if !vectorised || n == 0 {
		return diffGo(a, b)
	}
	_ = b[n-1]
	return diffAVX2(&a[0], &b[0], 4*n)
}

func pack(w *bitio.Writer, now, base, older []uint32, slope uint32) {
	n := len(now) &^ (Rows - 1)
	if !vectorised || n == 0 {
		packGo(w, now, base, older, slope)
		return
	}
	out := w.Buf[w.Pos>>3:]
	_, _, _ = base[n-1], older[n-1], out[MaxPacked(n/Rows)+8]
	w.Pos = w.Pos&^7 + packAVX2(&out[0], w.Pos&7, &now[0], &base[0], &older[0], 4*n, slope)
}

func unpack(r *bitio.Reader, now, base, older []uint32, slope uint32) {
	n := len(now) &^ (Rows - 1)
	if !vectorised || n == 0 {
		unpackGo(r, now, base, older, slope)
		return
	}
	_, _, _ = base[n-1], older[n-1], r.Buf[r.End+8]
	r.Pos = unpackAVX2(&r.Buf[0], r.Pos, r.End, &now[0], &base[0], &older[0], 4*n, slope)
}

func prefetch(a, b, c []uint32) { prefetchSSE(&a[0], &b[0], &c[0], 4*len(a)) }
