package delta

import "github.com/tandem/tandem/internal/bitio"

//go:generate env GOWORK=off go run -C gen . -out ../avx2_amd64.s -stubs ../avx2_amd64.go -pkg delta

// Diff returns the rows in which two columns of one width differ.
func Diff(a, b []uint32) uint64 { return diff(a, b) }

// Equal reports whether Diff would find no rows, and stops at the first.
func Equal(a, b []uint32) bool {
	for i := 0; i < len(a); i += Rows {
		if *lane(a, i) != *lane(b, i) {
			return false
		}
	}
	return true
}

// Prefetch hints that three columns of one width are about to be read.
func Prefetch(a, b, c []uint32) { prefetch(a, b, c) }

// Pack writes now against base and the state before it, older. With only one
// baseline, pass it as both. w must have room for MaxPacked bytes.
func Pack(w *bitio.Writer, now, base, older []uint32, slope uint32) {
	pack(w, now, base, older, slope)
}

// PackSame writes what Pack does for a column that equals its baseline.
func PackSame(w *bitio.Writer) { w.Write(0, 1) }

// UnpackSame starts reading a column. If it returns false, call Unpack.
func UnpackSame(r *bitio.Reader) bool { return r.Read(1) == 0 }

// Unpack fills now with the column that Pack wrote. Any bits make some column:
// ask r afterwards whether there were enough.
func Unpack(r *bitio.Reader, now, base, older []uint32, slope uint32) {
	unpack(r, now, base, older, slope)
}
