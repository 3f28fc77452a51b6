// Package tandem keeps the entities of a game's ECS world the same on several
// players' machines, with no server.
//
// A game lists its components in a [Schema], opens a [Session] with [Host] or
// [Join], and tags entities [Spawned], [Synced] or [Recoverable]. Each tick it
// calls [Session.Receive], runs its systems on the entities tagged [Mine], and
// calls [Session.Send]. No call waits for the network, and the world is touched
// only inside them.
//
// The manuals are in the repository's docs folder.
package tandem
