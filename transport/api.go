package transport

import (
	"io"
	"net/netip"
	"time"
)

const (
	// MaxDatagram is the largest unreliable payload.
	MaxDatagram = 1160
	// MaxMessage is the largest reliable message.
	MaxMessage = 4 << 20
	// MaxBacklog bounds the unacknowledged bytes of one channel.
	MaxBacklog = 64 << 20
	// Channels is the number of reliable channels.
	Channels = 4
)

// Channel numbers a reliable ordered channel, from 0 to [Channels]-1. A stalled
// channel never holds up another.
type Channel uint8

// PublicKey is the public half of a [Key] or a [SessionKey].
type PublicKey [32]byte

// Key is a peer's static X25519 private key. Any 32 random bytes make one.
type Key [32]byte

// NewKey makes a key. A nil random means crypto/rand.
func NewKey(random io.Reader) (Key, error) { panic(0) }

// Public returns the public half.
func (k Key) Public() PublicKey { panic(0) }

// SessionKey is all that it takes to host a session: its private key and the
// secret of its current invite. It passes to successors, and is comparable.
type SessionKey struct{ private Key }

// NewSessionKey makes the key of a new session. A nil random means crypto/rand.
func NewSessionKey(random io.Reader) (SessionKey, error) { panic(0) }

// Public returns the session's public key, which names it for good.
func (k SessionKey) Public() PublicKey { panic(0) }

// WithNewInvite returns the same session with another invite secret. Once it is
// given to [Endpoint.Host], older invites get no answer. Credentials still work.
func (k SessionKey) WithNewInvite(random io.Reader) (SessionKey, error) { panic(0) }

// Credential returns what lets a user [Endpoint.Redial] any host of this
// session. The same user always gets the same one.
func (k SessionKey) Credential(user []byte) Credential { panic(0) }

// MarshalBinary returns the key's versioned form, which is secret.
func (k SessionKey) MarshalBinary() ([]byte, error) { panic(0) }

// UnmarshalBinary reads what MarshalBinary wrote.
func (k *SessionKey) UnmarshalBinary(data []byte) error { panic(0) }

// Credential is one user's lasting way into a session. It is comparable.
type Credential struct{ session PublicKey }

// Session returns the session's public key.
func (c Credential) Session() PublicKey { panic(0) }

// MarshalBinary returns the credential's versioned form, which is secret.
func (c Credential) MarshalBinary() ([]byte, error) { panic(0) }

// UnmarshalBinary reads what MarshalBinary wrote.
func (c *Credential) UnmarshalBinary(data []byte) error { panic(0) }

// Invite lets its bearer dial a host. It prints without its secret or addresses.
type Invite struct{ addrs []netip.AddrPort }

// ParseInvite finds an invite to game in pasted text. It ignores spaces, line
// breaks, quotes, invisible characters and the words round the code.
func ParseInvite(text, game string) (Invite, error) { panic(0) }

// Code returns the invite as one word to paste. Keep it out of logs.
func (i Invite) Code() string { panic(0) }

// Session returns the session's public key.
func (i Invite) Session() PublicKey { panic(0) }

// Addrs returns the host's addresses.
func (i Invite) Addrs() []netip.AddrPort { panic(0) }

// MarshalBinary returns the invite's versioned form, which is secret.
func (i Invite) MarshalBinary() ([]byte, error) { panic(0) }

// UnmarshalBinary reads what MarshalBinary wrote.
func (i *Invite) UnmarshalBinary(data []byte) error { panic(0) }

// Endpoint is one peer's socket and all the connections on it.
type Endpoint struct{}

// Open binds the socket and starts asking the STUN servers for its public address.
func Open(config Config) (*Endpoint, error) { panic(0) }

// Now reads the endpoint's monotonic clock, which is virtual on a simulated network.
func (e *Endpoint) Now() time.Time { panic(0) }

// LocalAddr returns the address that the socket is bound to.
func (e *Endpoint) LocalAddr() netip.AddrPort { panic(0) }

// PublicKey returns the public half of this peer's static key.
func (e *Endpoint) PublicKey() PublicKey { panic(0) }

// Poll returns the oldest event not yet seen.
func (e *Endpoint) Poll() (Event, bool) { panic(0) }

// Flush seals and sends what every connection has queued, on the caller's
// goroutine. With nothing queued it sends nothing.
func (e *Endpoint) Flush() { panic(0) }

// Drops returns the counts of datagrams thrown away.
func (e *Endpoint) Drops() Drops { panic(0) }

// Close closes every connection as [Conn.Close] does, and then the socket. It
// does not wait: see [Endpoint.Done]. A second call does nothing.
func (e *Endpoint) Close(code uint16, text string) { panic(0) }

// Done is closed once Close has finished and the port is free: at once if no
// reliable data was pending, and otherwise within about half a second.
func (e *Endpoint) Done() <-chan struct{} { panic(0) }

// Host starts to admit holders of the session's invite and credentials, or
// changes the key. An [EventInvite] follows. Open connections are not affected.
func (e *Endpoint) Host(key SessionKey) error { panic(0) }

// StopHosting admits nobody new and ends every Expect and Accept. Open
// connections are not affected.
func (e *Endpoint) StopHosting() { panic(0) }

// Invite returns the current invite, once an [EventInvite] has announced one.
func (e *Endpoint) Invite() (Invite, bool) { panic(0) }

// Accept takes a guest's reply, as pasted, and opens a path to that guest.
func (e *Endpoint) Accept(reply string) error { panic(0) }

// Expect keeps writing to an absent user's last addresses, from [Conn.Addrs],
// so that both NATs stay open for a [Endpoint.Redial], which also learns this
// host's address from it. It lasts for d, or until the user connects with their
// credential, and replaces an earlier call for that user. A d of zero cancels.
func (e *Endpoint) Expect(user []byte, addrs []netip.AddrPort, d time.Duration) error { panic(0) }

// Dial starts to connect to an invite's host. It retries four times a second
// until [EventConnected], until [Conn.Close] cancels it, or until the timeout, if
// not zero, ends it with [ErrNoAnswer]. After a second it offers an [EventReply].
func (e *Endpoint) Dial(invite Invite, timeout time.Duration) (*Conn, error) { panic(0) }

// Redial is [Endpoint.Dial] with a credential. It connects to whichever of
// addrs hosts the session, or to a host that is writing to this endpoint.
func (e *Endpoint) Redial(credential Credential, addrs []netip.AddrPort, timeout time.Duration) (*Conn, error) {
	panic(0)
}

// Introduce makes what the peers of two open connections need to reach each
// other. Send each its own introduction, for [Endpoint.Meet].
func (e *Endpoint) Introduce(a, b *Conn) (forA, forB []byte, err error) { panic(0) }

// Meet connects to the peer that an introduction names, who must call Meet with
// the other half. It goes on as [Endpoint.Dial] does, but offers no reply. When
// the connection has ended, both may use the same introduction again.
func (e *Endpoint) Meet(introduction []byte, timeout time.Duration) (*Conn, error) { panic(0) }

// Conditions makes a network worse, to try a game on. Each applies both to what
// is sent and to what is received, so the round trip grows by twice Delay.
type Conditions struct {
	Delay  time.Duration
	Jitter time.Duration // a further delay, from zero up to this
	Loss   float64       // from 0 to 1
}

// SetConditions applies conditions from now on. The zero value lifts them.
func (e *Endpoint) SetConditions(conditions Conditions) error { panic(0) }

// Via says what a connection was opened with.
type Via uint8

// The ways to open a connection.
const (
	ViaInvite Via = iota + 1
	ViaCredential
	ViaIntroduction
)

// Conn is a connection to one peer, or a dial that may become one.
type Conn struct{ via Via }

// PeerKey returns the peer's static key. After Dial or Redial that is the
// session's public key, since a host answers with the session's key.
func (c *Conn) PeerKey() PublicKey { panic(0) }

// Via says what the connection was opened with.
func (c *Conn) Via() Via { panic(0) }

// Dialled reports whether the Conn came from Dial, Redial or Meet, and not from hosting.
func (c *Conn) Dialled() bool { panic(0) }

// IssuedTo reports whether a guest came with the credential of this user.
func (c *Conn) IssuedTo(user []byte) bool { panic(0) }

// Binding returns the handshake's hash: the same on both sides, and on no other
// connection. A signature over it cannot be replayed elsewhere.
func (c *Conn) Binding() [32]byte { panic(0) }

// Addrs returns the peer's addresses, the one in use first, for a later
// [Endpoint.Redial] or [Endpoint.Expect]. It works after the connection has ended.
func (c *Conn) Addrs() []netip.AddrPort { panic(0) }

// Try adds addresses at which the peer may now be, to a dial or an open connection.
func (c *Conn) Try(addrs []netip.AddrPort) { panic(0) }

// Err returns why the connection ended, or nil.
func (c *Conn) Err() error { panic(0) }

// SendDatagram copies an unreliable payload of at most [MaxDatagram] bytes for
// the next Flush, which sends it whatever the budget: ask [Conn.Budget] first.
// It arrives at most once, in any order.
func (c *Conn) SendDatagram(payload []byte) error { panic(0) }

// ReadDatagram returns the oldest datagram waiting. It is valid until the next
// ReadDatagram on this connection. Beyond 2 MB unread, the oldest are dropped.
func (c *Conn) ReadDatagram() ([]byte, bool) { panic(0) }

// SendMessage copies a reliable message of at most [MaxMessage] bytes. It starts
// to leave at the next Flush, ahead of that tick's datagrams.
func (c *Conn) SendMessage(channel Channel, message []byte) error { panic(0) }

// ReadMessage returns a channel's next message. It is valid until the next
// ReadMessage on that channel. With 1 MB unread, the sender is held back.
func (c *Conn) ReadMessage(channel Channel) ([]byte, bool) { panic(0) }

// Backlog returns how many of a channel's bytes have never been sent, and how
// many, those included, the peer has not acknowledged.
func (c *Conn) Backlog(channel Channel) (unsent, unacked int) { panic(0) }

// Budget returns how many bytes of datagrams may be sent now. SendDatagram
// lowers it. Reliable data that waits takes up to half of what the path bears.
// On the slowest path it still reaches [MaxDatagram] when all is acknowledged.
func (c *Conn) Budget() int { panic(0) }

// Flush is [Endpoint.Flush] for this connection alone.
func (c *Conn) Flush() { panic(0) }

// Silence returns the time since the peer was last heard.
func (c *Conn) Silence() time.Duration { panic(0) }

// Ping asks the peer's endpoint for an answer at once, whatever its game is
// doing, and asks again until one comes. The answer resets [Conn.Silence].
func (c *Conn) Ping() { panic(0) }

// SetKeepAlive sets the silence after which the peer is pinged. A ping and its
// answer take about 30 bytes each. Zero means [DefaultKeepAlive].
func (c *Conn) SetKeepAlive(interval time.Duration) { panic(0) }

// SetTimeout overrides [Config.Timeout] for this connection. Zero restores it.
func (c *Conn) SetTimeout(timeout time.Duration) { panic(0) }

// Stats returns the connection's figures.
func (c *Conn) Stats() Stats { panic(0) }

// Close cancels a dial or ends a connection. Pending reliable data gets half a
// second to arrive, and then the peer gets a [CloseError] with the code and the
// first 1,000 bytes of text. The local [EventClosed] comes at once.
func (c *Conn) Close(code uint16, text string) { panic(0) }
