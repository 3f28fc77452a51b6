package tandem

import (
	"errors"

	"github.com/tandem/tandem/recoverable"
	"github.com/tandem/tandem/replication"
	"github.com/tandem/tandem/snapshot"
	"github.com/tandem/tandem/transport"
)

// Errors about a schema. Match these and the rest with [errors.Is]; their text
// names the cause and says what to do.
var (
	ErrType          = snapshot.ErrType            // a field that can't be replicated
	ErrTag           = snapshot.ErrTag             // a tag that can't be parsed
	ErrRegistration  = replication.ErrRegistration // a name used twice, or an option that doesn't apply
	ErrSchema        = snapshot.ErrSchema          // another schema than the host's
	ErrNotRegistered = errors.New("tandem: not registered")
)

// Errors about a pasted code.
var (
	ErrNoCode       = transport.ErrNoCode
	ErrCodeCut      = transport.ErrCodeCut
	ErrCodeMistyped = transport.ErrCodeMistyped
	ErrCodeKind     = transport.ErrCodeKind
	ErrOtherGame    = transport.ErrOtherGame
	ErrOwnCode      = transport.ErrOwnCode
	ErrOtherSession = transport.ErrOtherSession
)

// Errors about opening and keeping a session.
var (
	ErrConfig       = recoverable.ErrConfig
	ErrWorldInUse   = replication.ErrWorldInUse
	ErrListen       = transport.ErrListen
	ErrSTUN         = transport.ErrSTUN
	ErrNoAnswer     = transport.ErrNoAnswer
	ErrUpdateHere   = transport.ErrUpdateHere
	ErrUpdateThere  = transport.ErrUpdateThere
	ErrProfile      = recoverable.ErrProfile
	ErrProfileInUse = recoverable.ErrProfileInUse
	ErrDamaged      = recoverable.ErrDamaged
	ErrNoTicket     = recoverable.ErrNoTicket
	ErrSessionGone  = recoverable.ErrSessionGone
	ErrHostLeft     = recoverable.ErrHostLeft
	ErrHostGone     = recoverable.ErrHostGone
	ErrEnded        = recoverable.ErrEnded
)

// Errors in an [EventWarning] that names a guest to the host, whose game may kick it.
var (
	ErrThrottled = replication.ErrThrottled // it sends more than the host takes
	ErrLagging   = replication.ErrLagging   // it takes less than the host sends
	ErrIgnored   = replication.ErrIgnored   // it keeps sending what it may not
	// ErrProtocol is a connection that was closed for [ReasonFault], and its text says
	// why. A guest gets it in an [EventHostLost], and ends with it after the third.
	ErrProtocol = transport.ErrProtocol
)

// Errors about a call, or in an [EventWarning].
var (
	ErrQueryOpen     = replication.ErrQueryOpen
	ErrNotReplicated = replication.ErrNotReplicated
	ErrNotHost       = replication.ErrNotHost
	ErrNotOwner      = replication.ErrNotOwner
	ErrNoUser        = replication.ErrNoUser
	ErrLimit         = replication.ErrLimit
	ErrTooLarge      = snapshot.ErrTooLarge // a message or a component
	ErrOwnerWritten  = replication.ErrOwnerWritten
	ErrWriteUndone   = replication.ErrWriteUndone // to an entity that is not Mine, or a guest's to a resource
	ErrClamped       = replication.ErrClamped
	ErrNoStep        = replication.ErrNoStep
	ErrNotSynced     = replication.ErrNotSynced
	ErrInHook        = errors.New("tandem: a hook can't make this call; note what to do, and do it after Receive")
)
