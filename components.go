package tandem

import "github.com/tandem/tandem/ecs"

// UserID names a user, who outlasts connections. The empty ID is the session.
type UserID = ecs.UserID

// The components that say what tandem does with an entity. They need no
// registration. Package ecs describes them in full.
type (
	// Spawned makes an entity exist on every peer. Its values are sent once, and
	// each peer may then simulate its copy.
	Spawned = ecs.Spawned
	// Synced keeps its owner's changes flowing. It implies Spawned.
	Synced = ecs.Synced
	// Recoverable makes it wait for an owner who drops. It implies Spawned.
	Recoverable = ecs.Recoverable
	// Placed matches, by a key, an entity that every peer loads by itself. It
	// implies Spawned.
	Placed = ecs.Placed
	// Mine is kept by tandem on the entities that this peer may write.
	Mine = ecs.Mine
	// Owner is kept by tandem on every replicated entity. The host puts it on a
	// new one to spawn that for a user, or for the session.
	Owner = ecs.Owner
	// Viewer marks the entities from which their owner sees; see [WithSight].
	Viewer = ecs.Viewer
	// Priority sends an entity first when a link is too narrow for everything.
	Priority = ecs.Priority
)

// Absence is what becomes of a [Recoverable] entity while its owner is away.
type Absence = ecs.Absence

const (
	// Frozen entities are written by nobody.
	Frozen = ecs.Frozen
	// RunByHost entities are the host's to write.
	RunByHost = ecs.RunByHost
	// UpForGrabs entities go to whoever requests them.
	UpForGrabs = ecs.UpForGrabs
)
