package transport

// EventKind says what an [Event] reports.
type EventKind uint8

const (
	// EventInvite says that the host's Invite is ready, or has changed.
	EventInvite EventKind = iota + 1
	// EventReply says that nothing gets through on Conn. Reply is a code for the
	// host to [Endpoint.Accept]. It comes again if this peer's address changes.
	EventReply
	// EventSTUNFailed says, in Err, that no STUN server answered. LAN play works.
	EventSTUNFailed
	// EventConnected says that Conn is open, whichever side dialled.
	EventConnected
	// EventClosed says that Conn has ended or its dial has failed, and Err why.
	// Every Conn gets exactly one. What arrived before it can still be read.
	EventClosed
	// EventPath says that Conn has moved to another address or kind of path.
	EventPath
	// EventRelayFailed says, in Err, that the relay cannot be used.
	EventRelayFailed
)

// Event is something that happened on an endpoint. Kind says which fields are set.
type Event struct {
	Kind   EventKind
	Conn   *Conn
	Invite Invite
	Reply  string
	Err    error
}
