// Package simulation holds one test, which plays whole sessions through the
// public API on a simulated network, and checks tandem's promises after each
// tick. Everything follows from a seed.
//
//	go test ./simulation -seeds 10000
//	go test ./simulation -run 'TestSessions/seed_77$' -seeds 78 -steps 500
package simulation
