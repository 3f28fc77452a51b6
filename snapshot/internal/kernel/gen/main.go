// Command gen writes the AVX2 kernels of the package above it. It is a module
// of its own so that games don't depend on avo. Run it with go generate.
package main

import . "github.com/mmcloughlin/avo/build"

func main() {
	ConstraintExpr("!purego")
	changes()
	rowShifts()
	for _, l := range []layout{single, pair, strided} {
		quantise(l, false)
		quantise(l, true)
	}
	for _, l := range []layout{single, pair} {
		restoreBits(l)
		restoreGrid(l, false)
		restoreGrid(l, true)
	}
	Generate()
}
