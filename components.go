package tandem

import "github.com/tandem/tandem/ecs"

// UserID names a user, who outlasts connections.
type UserID = ecs.UserID

// Shared owns what belongs to the session and to no user, such as enemies: the host
// spawns them with Owner{User: Shared}. The host of the moment writes them, and they
// outlive it. Any other spawn of the host's is its player's, and goes with that player.
const Shared = ecs.Shared

// The components that say what tandem does with an entity. They need no
// registration. Package ecs describes them in full.
type (
	// Spawned makes an entity exist on every peer. Its values are sent once, and
	// each peer may then simulate its copy.
	Spawned = ecs.Spawned
	// Synced keeps its owner's changes flowing. It implies Spawned.
	Synced = ecs.Synced
	// Recoverable makes it wait for an owner who drops. It implies Spawned only:
	// its changes flow, and so come back, only if it is Synced too. Its fields,
	// WhileAway, Reclaim and KeepFor, are described at [ecs.Recoverable].
	Recoverable = ecs.Recoverable
	// Placed matches, by its Key string, an entity that every peer loads by itself. It
	// implies Spawned.
	Placed = ecs.Placed
	// Mine is kept by tandem on the entities that this peer may write.
	Mine = ecs.Mine
	// Owner is kept by tandem on every replicated entity. Its User is who owns
	// that, and Away is set while they are not connected. The host puts it on a
	// new entity to spawn that for a user, or for [Shared].
	Owner = ecs.Owner
	// Viewer marks the entities from which their owner sees; see [WithSight].
	Viewer = ecs.Viewer
	// Priority sends an entity more often, by its Weight, when a link is too
	// narrow for everything. See [ecs.Priority].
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
