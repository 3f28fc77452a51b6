package tandem

import (
	"github.com/tandem/tandem/internal/lan"
	"github.com/tandem/tandem/internal/rendezvous"
	"github.com/tandem/tandem/transport"
)

// hostSide is how a host's invite reaches players: locked, announced, registered.
type hostSide struct {
	stale     bool // the invite or the seats have changed
	published bool
	shown     string // the code that the game has

	locking bool
	lock    *transport.Passphrase

	announcer      *lan.Announcer
	closeAnnouncer func()

	room      *rendezvous.Host
	closeRoom func()
	roomOpen  bool
	// serverErr is why there is no room, and warned that the game knows.
	serverErr error
	warned    bool
}

// advertise brings the beacons, the room and the game up to date.
func (c *connector) advertise() {
	h := &c.host
	if c.passphrase != "" && !h.locking {
		h.locking = true
		c.awaited++
		c.background(c.makeLock)
	}
	if !h.stale || c.awaited > 0 || !h.published && !c.endpoint.Diagnosis().Ready {
		return
	}
	invite, ok := c.endpoint.Invite()
	if !ok {
		return
	}
	h.stale, h.published = false, true
	session := lan.Session{Invite: invite.Code(), Game: c.game, Name: c.lanName, Capacity: c.party.Info().Capacity}
	if h.lock != nil {
		session.Invite, session.Locked = invite.LockedCode(*h.lock), true
	}
	for _, user := range c.party.Users() {
		if Presence(user.Presence) != PresenceLeft {
			session.Players++
		}
	}
	if c.onLAN {
		c.announce(session)
	}
	code := session.Invite
	if c.server != nil {
		code = c.register(session)
	}
	if code != "" && code != h.shown {
		h.shown = code
		c.party.tell(EventInvite, code, nil)
	}
}

func (c *connector) makeLock() {
	lock, err := transport.NewPassphrase(c.passphrase, c.party.config.Rand)
	c.post(func() {
		if err != nil {
			c.warn(err) // and no invite follows, since it would be unlocked
			return
		}
		c.host.lock = &lock
		c.awaited--
	})
}

func (c *connector) announce(session lan.Session) {
	h := &c.host
	if h.announcer != nil {
		h.announcer.Update(session)
		return
	}
	var err error
	if h.announcer, err = lan.Announce(c.lan, session); err != nil {
		c.onLAN = false
		c.warn(err)
		return
	}
	h.closeAnnouncer = c.closeLater(h.announcer.Close)
}

// register returns the code for the game to show: the room's, or the invite
// while the server fails, or none before the server has answered.
func (c *connector) register(session lan.Session) string {
	h := &c.host
	listing := rendezvous.Listing{
		Invite: session.Invite, Game: c.game, Name: c.roomName, Public: c.public,
		Players: session.Players, Capacity: session.Capacity, Locked: session.Locked,
	}
	if h.room == nil {
		c.openRoom(listing)
	}
	h.room.Update(listing)
	switch {
	case h.roomOpen:
		return string(h.room.Code())
	case h.serverErr == nil:
		return ""
	case !h.warned:
		h.warned = true
		c.warn(h.serverErr)
	}
	return session.Invite
}

func (c *connector) openRoom(listing rendezvous.Listing) {
	h := &c.host
	key, epoch := c.party.RoomKey()
	var room *rendezvous.Host
	room = c.server.Host(rendezvous.HostConfig{
		// A successor has the same key and a higher epoch, and so takes the room over.
		Key: key, Epoch: epoch, Listing: listing,
		// Straight to the endpoint, so that guests get through while the game loads
		// a level. Whoever has the code can send nonsense, which is not the game's business.
		OnReply: func(reply string) { _ = c.endpoint.Accept(reply) },
		OnStatus: func(err error) {
			c.post(func() {
				if h.room == room {
					h.stale, h.roomOpen, h.serverErr, h.warned = true, err == nil, err, h.warned && err != nil
				}
			})
		},
	})
	h.room, h.closeRoom = room, c.closeLater(room.Close)
}

// endRoom makes the room code worthless. The next advertise opens another.
func (h *hostSide) endRoom() {
	if h.room != nil {
		h.closeRoom()
		h.room, h.roomOpen = nil, false
	}
}

// withdraw takes back what a peer that does not host has advertised.
func (h *hostSide) withdraw() {
	h.endRoom()
	if h.announcer != nil {
		h.closeAnnouncer()
		h.announcer = nil
	}
	h.shown = ""
}
