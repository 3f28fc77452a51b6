// Package simulation plays whole sessions through the public API, on a simulated
// network and a virtual clock. Everything follows from a seed.
//
//	go test ./simulation                                       # the quick share
//	go test ./simulation -seeds 10000 -timeout 1h              # -v counts what happened
//	go test ./simulation -run TestSessions -from 77 -seeds 1   # one seed
//
// A seed that fails prints a trace of its last steps, as many as -steps says.
//
// A seed makes 2 to 16 players, who act (game_test.go) while they and the network
// fail (faults_test.go). Then all is healed, and they must come to agree.
//
// After each player's tick these are checked:
//
//   - entities_test.go: a host takes writes only from the owner, and no Recoverable
//     entity goes before its time.
//   - secrets_test.go: no world holds what is hidden from it, and no payload holds a
//     hidden string. For packed numbers, a game with one host is played again with
//     other hidden values, and every datagram must come out the same.
//   - letters_test.go: a reliable message arrives once and in order. At the end none
//     is missing, unless its sender was told, either game has stopped, or one of the two
//     was away after the session had changed its host.
//   - promises_test.go: at most one host has a majority, until a player takes over or
//     pastes an invite, and no backlog outgrows the work done. At the end all are empty.
//
// When you add an action or a fault, draw only on the session's randomness, and list
// it in occurrences, which the quick share must all bring about. Such a change gives
// every seed another meaning, so keep what a seed finds as an ordinary test.
package simulation
