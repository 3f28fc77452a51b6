// Package connect tests the transport between real processes behind real NATs.
// This prints the table of all pairs:
//
//	go test -tags lab -v -run TestPairs ./lab/connect
//
// LAB_RUNS=20 repeats it, and LAB_LONG=1 adds the tests that take minutes. Give
// those -timeout 30m.
package connect
