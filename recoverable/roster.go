package recoverable

import (
	"slices"

	"github.com/tandem/tandem/ecs"
)

// User is what every peer knows about one user.
type User struct {
	ID ecs.UserID
	// Name is printable, at most maxName bytes long, and may be empty or shared.
	Name     string
	Ready    bool
	Presence Presence
	// Reason says why the user is not connected.
	Reason Reason
}

// Presence says whether a user is in the game.
type Presence uint8

const (
	// Connected users are in the game.
	Connected Presence = iota + 1
	// Dropped users have lost their connection, and their seat is kept.
	Dropped
	// Left is a user with no seat, who is remembered and may return to a free one.
	Left
)

// String returns the presence in lower case.
func (p Presence) String() string { return nameOf(p, "", "connected", "dropped", "left") }

// Reason says why a user's connection ended.
type Reason uint8

const (
	// Quit is a user's own choice.
	Quit Reason = iota + 1
	// Timeout is silence: a crash, a sleep or a dead link.
	Timeout
	// Kicked is the host's choice.
	Kicked
	// Banned is a kick that lasts.
	Banned
	// Replaced is a newer connection of the same user.
	Replaced
	// HostClosed is the end of the session.
	HostClosed
	// Fault is a peer that sent nonsense, or fell too far behind.
	Fault
)

// String returns the reason in lower case.
func (r Reason) String() string {
	return nameOf(r, "", "quit", "timeout", "kicked", "banned", "replaced", "host closed", "fault")
}

// Info is what every peer knows about the session. It is zero on a guest that
// has not been let in yet.
type Info struct {
	// ID names the session for good. It is no secret, and admits nobody.
	ID string
	// Host is the user who hosts, or empty for a dedicated host.
	Host ecs.UserID
	// Capacity is the player limit.
	Capacity int
	Locked   bool
	Lobby    bool
	// Round counts the returns to the lobby.
	Round uint32
}

// entry is a user as the host announces them.
type entry struct {
	User User
	// Visits counts their arrivals, which shows a return to a guest that was away
	// for the whole of it.
	Visits uint32
}

// roster is the list of users that the game sees. The host and its guests feed
// it the same entries, so that all get the same events.
type roster struct {
	entries []entry
	users   []User // a copy for the game, made on demand and never written again
}

func (r *roster) index(id ecs.UserID) int {
	return slices.IndexFunc(r.entries, func(e entry) bool { return e.User.ID == id })
}

func (r *roster) get(id ecs.UserID) (entry, bool) {
	if i := r.index(id); i >= 0 {
		return r.entries[i], true
	}
	return entry{}, false
}

// put stores e, and returns what it replaced.
func (r *roster) put(e entry) (old entry) {
	r.users = nil
	if i := r.index(e.User.ID); i >= 0 {
		old, r.entries[i] = r.entries[i], e
		return old
	}
	r.entries = append(r.entries, e)
	return entry{}
}

func (r *roster) remove(id ecs.UserID) {
	r.users = nil
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return e.User.ID == id })
}

func (r *roster) moveLast(id ecs.UserID) {
	if e, ok := r.get(id); ok {
		r.remove(id)
		r.put(e)
	}
}

func (r *roster) list() []User {
	if r.users == nil {
		for _, e := range r.entries {
			r.users = append(r.users, e.User)
		}
	}
	return r.users
}

// update stores e, and emits what has changed.
func (p *Party) update(e entry) {
	old := p.roster.put(e)
	known, was, user := old.User.ID != "", old.User.Presence, e.User
	switch {
	case user.Presence == Connected && (was != Connected || old.Visits != e.Visits):
		p.emit(Event{Kind: EventJoined, User: user, Returning: known})
	case user.Presence == Dropped && was == Connected:
		p.emit(Event{Kind: EventDropped, User: user, Reason: user.Reason})
	case user.Presence == Left && known && was != Left:
		p.emit(Event{Kind: EventLeft, User: user, Reason: user.Reason})
	case known && (old.User.Name != user.Name || old.User.Ready != user.Ready):
		p.emit(Event{Kind: EventLobby, User: user})
	}
}

// setInfo stores info, and emits what has changed.
func (p *Party) setInfo(info Info) {
	old := p.info
	p.info, old.Host = info, info.Host // a change of host has an event of its own
	if old.ID != "" && old != info {
		p.emit(Event{Kind: EventLobby})
	}
	p.refreshState()
}
