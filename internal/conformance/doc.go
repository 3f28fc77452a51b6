// Package conformance holds the tests that every binding must pass: the contract
// of ecs.World, and whole sessions between each pair of ECSs. A new binding adds
// a kit to kits_test.go.
package conformance
