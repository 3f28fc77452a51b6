package recoverable

import (
	"errors"
	"reflect"
	"sync"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/snapshot"
)

// A control message is one byte for its kind, and then a struct below as a
// msgpack array of its fields. A hello has the protocol's version between the
// two. A refusal is no message, but a close code.
//
//	guest                  host
//	hello        ->
//	             <-        welcome, or schema if the fingerprints differ
//	schema       ->        (only in answer to one)
//	seat         ->
//	             <-        user, forget, info
const (
	kindHello   = 1
	kindSchema  = 2 // snapshot.AppendDescriptions
	kindWelcome = 3
	kindSeat    = 4
	kindUser    = 5 // an entry
	kindForget  = 6 // a user ID
	kindInfo    = 7 // an Info
)

// protocolVersion covers the control messages and all that the engine sends.
const protocolVersion = 1

const (
	// maxHello leaves room for a token and the rest.
	maxHello = MaxToken + 4<<10
	// maxSeat leaves room for a name.
	maxSeat = 4 * MaxName
)

var errNonsense = errors.New("a control message makes no sense")

type hello struct {
	Game        string
	Fingerprint [16]byte
	// Public is the guest's Ed25519 key, and Signature its word for the Noise key
	// of this connection.
	Public    [32]byte
	Signature [64]byte
	// Run is the same in every hello of one process, and in no other's.
	Run mark
	// Holding names a connection that the guest still has but hears nothing on.
	Holding mark
	// As is the ID that this session gave the guest before, if any.
	As    ecs.UserID
	Name  string
	Token []byte
}

// mark names a connection by its handshake, or a process by its first connection.
type mark [16]byte

type welcome struct {
	User       ecs.UserID
	Credential []byte
	Info       Info
	Users      []entry
}

// seat is a guest's wish for its own name and ready flag.
type seat struct {
	Name  string
	Ready bool
	// Round keeps a flag that was on its way from outlasting the match it was for.
	Round uint32
}

// plans holds a compiled plan for each type that this package encodes.
var plans sync.Map

func planOf[T any]() *snapshot.Plan {
	t := reflect.TypeFor[T]()
	if plan, ok := plans.Load(t); ok {
		return plan.(*snapshot.Plan)
	}
	plan, err := snapshot.Compile(t, snapshot.Options{Name: t.Name()})
	if err != nil {
		panic(err) // the types are this package's own
	}
	plans.Store(t, plan)
	return plan
}

func marshal[T any](dst []byte, value T) ([]byte, error) {
	return planOf[T]().Marshal(dst, snapshot.Bytes(&value), nil)
}

// unmarshal checks lengths and depth before it allocates.
func unmarshal[T any](data []byte) (T, error) {
	value := new(T)
	err := planOf[T]().Unmarshal(snapshot.Bytes(value), data, nil)
	return *value, err
}

// encode makes a control message. The limits on what goes into one keep it small
// enough; were it not, the peer would refuse the bare header.
func encode[T any](value T, header ...byte) []byte {
	message, err := marshal(header, value)
	if err != nil {
		return header
	}
	return message
}

// split returns a control message's kind, which is zero if it is empty, and the rest.
func split(message []byte) (kind byte, body []byte) {
	if len(message) == 0 {
		return 0, nil
	}
	return message[0], message[1:]
}

func (p *Party) schemaMessage() []byte {
	message, err := snapshot.AppendDescriptions([]byte{kindSchema}, p.config.Schema)
	if err != nil {
		return []byte{kindSchema}
	}
	return message
}

// compareSchema names the difference from a peer's schema message.
func (p *Party) compareSchema(body []byte, where string) error {
	if theirs, err := snapshot.ParseDescriptions(body); err == nil {
		if err := snapshot.Compare(p.config.Schema, theirs, where); err != nil {
			return err
		}
	}
	return snapshot.ErrSchema
}

func (e entry) valid() bool {
	u := e.User
	return validUserID(u.ID) && u.Name == cleanName(u.Name) &&
		u.Presence >= Connected && u.Presence <= Left && u.Reason <= Fault
}

func (i Info) valid() bool {
	return validUserID(ecs.UserID(i.ID)) && (i.Host == "" || validUserID(i.Host)) &&
		i.Players > 0 && i.Players <= MaxHistory
}
