// Package recoverable is a session's membership: who the users are, who is let
// in, how they come back, which entities wait for them, and who hosts next.
//
// A [Party] is one peer's share of it, as host or as guest. It is a state machine
// that drives a transport endpoint and a replication engine, all on the game's
// goroutine. Each tick runs in this order:
//
//	party.Receive()
//	engine.Receive(now)
//	// the game
//	engine.Send(now)
//	party.Send()
//
// Games use the root package, which does this for them. docs/recovery.md is the
// manual, and docs/migration.md that of changing hosts.
package recoverable
