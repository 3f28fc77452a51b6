package tandem

import (
	"context"
	"time"

	"github.com/tandem/tandem/recoverable"
)

// Errors with which a host turns a guest away, or ends its session.
var (
	ErrFull           = recoverable.ErrFull
	ErrLocked         = recoverable.ErrLocked
	ErrKicked         = recoverable.ErrKicked
	ErrBanned         = recoverable.ErrBanned
	ErrAuthentication = recoverable.ErrAuthentication
	ErrCollision      = recoverable.ErrCollision
	ErrReplaced       = recoverable.ErrReplaced
	ErrHostClosed     = recoverable.ErrHostClosed
	ErrIdle           = recoverable.ErrIdle
)

// User is what every peer knows about one user.
type User struct {
	ID UserID
	// Name is printable text of at most 64 bytes. It may be empty, or another's too.
	Name     string
	Ready    bool
	Presence Presence
	// Reason says why the user is not connected.
	Reason Reason
}

// Presence says whether a user is in the game.
type Presence = recoverable.Presence

const (
	// PresenceConnected is a user who is in the game.
	PresenceConnected = recoverable.Connected
	// PresenceDropped is a user whose connection is lost, and whose seat is kept.
	PresenceDropped = recoverable.Dropped
	// PresenceLeft is a user with no seat, who is remembered and may return to a free one.
	PresenceLeft = recoverable.Left
)

// Users lists all whom the session remembers, this peer's user too, in the order
// of their first arrival. It is cheap enough for every frame. Later changes leave
// the slice as it is; do not change it yourself.
func (s *Session[E]) Users() []User { return s.users.of(s.party.Users()) }

// Lookup returns one of [Session.Users].
func (s *Session[E]) Lookup(id UserID) (User, bool) {
	user, ok := s.party.Lookup(id)
	return userOf(user), ok
}

// userList holds the party's list, which is replaced on a change, in this package's terms.
type userList struct {
	source []recoverable.User
	users  []User
}

func (l *userList) of(source []recoverable.User) []User {
	if len(source) != len(l.source) || len(source) > 0 && &source[0] != &l.source[0] {
		l.source, l.users = source, make([]User, len(source))
		for i, user := range source {
			l.users[i] = userOf(user)
		}
	}
	return l.users
}

func userOf(u recoverable.User) User {
	return User{u.ID, u.Name, u.Ready, u.Presence, userReasons[u.Reason]}
}

// Kick ends a user's connection, frees their seat and voids their ticket. Their
// session ends with [ErrKicked] and the message. Their [Recoverable] entities
// wait, and the invite lets them in again. Only the host can.
func (s *Session[E]) Kick(user UserID, message string) error {
	return s.changeWorld(func() error { return s.party.Kick(user, message) })
}

// Ban is a kick after which nothing lets the user in, and all their entities go.
// It is saved with the session. The user need not have been here. Only the host can.
func (s *Session[E]) Ban(user UserID, message string) error {
	return s.changeWorld(func() error { return s.party.Ban(user, message) })
}

// Unban lifts a ban. Only the host can.
func (s *Session[E]) Unban(user UserID) error { return s.party.Unban(user) }

// changeWorld makes a call that may add or remove entities, and so run hooks.
func (s *Session[E]) changeWorld(call func() error) error {
	if err := s.mayChangeWorld(); err != nil {
		return err
	}
	s.busy = true
	defer func() { s.busy = false }()
	return call()
}

// WithName sets this user's name. Without it, a returning user keeps theirs.
func WithName(name string) Option { return option(func(s *settings) { s.party.Name = name }) }

// WithConnectTimeout sets how long a guest waits to be let in. The default is ten
// minutes for [Join], since people may have a reply to pass on, and 15 s for [Rejoin].
func WithConnectTimeout(d time.Duration) Option {
	return option(func(s *settings) { s.party.ConnectTimeout = d })
}

// WithReconnectFor sets how long a guest tries to get back to a lost host, and how
// long a host keeps a dropped user's seat. The default is two minutes.
// [Session.Close] stops a guest's trying.
func WithReconnectFor(d time.Duration) Option {
	return option(func(s *settings) { s.party.ReconnectFor = d })
}

// WithHistory sets how many users the host remembers. The default is 50, and it is
// never under the player limit. When it is full, a new user takes the place of the
// one who has been away longest, whose entities go; but only once the time of
// [WithReconnectFor] has passed for that one.
func WithHistory(users int) Option { return option(func(s *settings) { s.party.History = users }) }

// Applicant is someone who asks to join.
type Applicant = recoverable.Applicant

// WithAuthenticate has the host ask the game who each applicant is. The hook checks
// the token of [WithToken] and returns the user's ID, printable text of at most 128
// bytes, or an error whose text the applicant is shown.
//
// Each call runs on a goroutine of its own, so it may wait for a server but must
// leave the world alone. Its context ends when the applicant goes, or after 30 s.
// It is not asked again when a running game reconnects.
func WithAuthenticate(hook func(ctx context.Context, applicant Applicant) (UserID, error)) Option {
	return option(func(s *settings) { s.party.Authenticate = hook })
}

// WithToken gives a guest up to 16 KB for the host's [WithAuthenticate]. It travels
// encrypted and is never stored, so [Rejoin] needs it too.
func WithToken(token []byte) Option { return option(func(s *settings) { s.party.Token = token }) }

// WithHostUser sets the ID of the host's own player, in a game with accounts.
func WithHostUser(id UserID) Option { return option(func(s *settings) { s.party.User = id }) }

// CollisionPolicy says what the host makes of a second connection with the ID of a
// connected user. That may be a game restarted after a crash that the host has not
// noticed yet, or a second player with a copy of the profile.
type CollisionPolicy = recoverable.CollisionPolicy

const (
	// WatchOld is the default. It is a collision if the old connection answers
	// within a window, and a reconnection if not. A game that is loading answers.
	WatchOld = recoverable.WatchOld
	// AlwaysReconnect lets the newcomer in. The old session ends with [ErrReplaced].
	AlwaysReconnect = recoverable.AlwaysReconnect
	// AlwaysCollide keeps the old connection until it ends or times out.
	AlwaysCollide = recoverable.AlwaysCollide
)

// WithCollisionPolicy sets the host's policy. After a collision the host gets an
// [EventCollision], and the newcomer's session ends with [ErrCollision].
func WithCollisionPolicy(policy CollisionPolicy) Option {
	return option(func(s *settings) { s.party.Collision = policy })
}

// WithCollisionWindow sets how long [WatchOld] watches. The default is 1 s. Keep it
// above twice the longest round trip.
func WithCollisionWindow(d time.Duration) Option {
	return option(func(s *settings) { s.party.CollisionWindow = d })
}

// WithCollisionsAdmitted lets the newcomer of a collision in as another user, who
// gets a new ID and none of the first one's entities.
func WithCollisionsAdmitted() Option {
	return option(func(s *settings) { s.party.AdmitCollisions = true })
}
