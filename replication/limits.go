package replication

// Limits on what a peer can make this one hold or do.
const (
	// MaxEntities is the most replicated entities that peers can put in a world.
	MaxEntities = 1 << 21
	// MaxEntitiesPerUser is the most entities that a guest can own by spawning.
	MaxEntitiesPerUser = 1 << 18
	// MaxQueued is the most bytes of records that may wait for one peer. Past
	// half of it a message is refused, and past all of it the link is dropped.
	MaxQueued = 64 << 20
	// MaxUnreliable is the size of the largest unreliable message, which has to
	// fit in a datagram beside the longest user ID.
	MaxUnreliable = 1000

	// maxBlobs bounds the variable-size parts of one entity together.
	maxBlobs = 8 << 20
	// maxRecord leaves room for maxBlobs and the widest row of lanes.
	maxRecord = maxBlobs + 1<<20
	// maxShapes bounds the sets of components that peers can bring, as each one
	// makes a table in the world that is never freed.
	maxShapes = 4096
	// maxNames bounds the user IDs that one link has given numbers to.
	maxNames = 1 << 16
	// maxName is the length of the longest user ID.
	maxName = 128
	// maxMirrored bounds the pages that a guest can make the host hold, and
	// maxMirroredByHost those that the host can make a guest hold.
	maxMirrored       = 64 << 20
	maxMirroredByHost = 1 << 30

	// One Receive reads this much from a link and leaves the rest for the next,
	// so that a peer that never stops sending can't hold up the game.
	maxDatagramsPerTick = 1024
	recordsFromHost     = 4 << 20
	recordsFromGuest    = 256 << 10
	// itemCost is charged against those for each frame, record and entity, besides its bytes.
	itemCost = 32

	// While more than congested bytes wait for a connected guest, the host reads
	// only a trickle of records from each guest in a tick. That is enough to play
	// on, and keeps one who floods from pushing another past MaxQueued.
	congested = 8 << 20
	trickle   = 512
)
