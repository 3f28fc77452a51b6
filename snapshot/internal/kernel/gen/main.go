// Command gen writes the AVX2 kernels of the package above it. It is a module
// of its own so that games don't depend on avo. Run it with go generate.
package main

import . "github.com/mmcloughlin/avo/build"

func main() {
	ConstraintExpr("!purego")
	changes()
	shifts = rowShifts()
	for _, k := range []kernel{
		{bits, single}, {bits, pair}, {bits, strided},
		{grid32, single}, {grid32, pair}, {grid32, strided},
		{grid64, strided},
	} {
		k.quantise()
		k.restore(false)
		k.restore(true)
	}
	Generate()
}
