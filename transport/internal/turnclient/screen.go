package turnclient

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v3"
)

// minLifetime is the shortest allocation that is accepted. pion refreshes one at half
// its lifetime, so zero would have it flood the server. RFC 8656 grants ten minutes or more.
const minLifetime = 2 * time.Second

// screen is the socket to the server. It follows pion's requests, and makes the checks
// of the answers that pion leaves out.
type screen struct {
	net.PacketConn
	username, password string

	mu sync.Mutex
	// From the last request that was signed:
	realm stun.Realm
	nonce stun.Nonce
	key   stun.MessageIntegrity
	// Of the last Allocate request:
	id       [stun.TransactionIDSize]byte
	refusal  Refusal
	unproven bool // an answer was dropped for its signature

	overdueAt time.Time // by when pion should have refreshed the allocation
}

// IsSTUN reports whether a datagram has a STUN header. pion's test overlooks the first
// two bits, and would take channel data that starts with the magic cookie.
func IsSTUN(datagram []byte) bool { return stun.IsMessage(datagram) && datagram[0]>>6 == 0 }

func (s *screen) WriteTo(datagram []byte, to net.Addr) (int, error) {
	if m := (stun.Message{Raw: datagram}); IsSTUN(datagram) && m.Decode() == nil && m.Type.Class == stun.ClassRequest {
		s.follow(&m)
	}
	return s.PacketConn.WriteTo(datagram, to)
}

func (s *screen) follow(request *stun.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.Type.Method == stun.MethodAllocate && request.TransactionID != s.id {
		s.id, s.refusal, s.unproven = request.TransactionID, Refusal{}, false
	}
	if realm, err := request.Get(stun.AttrRealm); err == nil {
		nonce, _ := request.Get(stun.AttrNonce)
		s.realm, s.nonce = slices.Clone(realm), slices.Clone(nonce)
		s.key = stun.NewLongTermIntegrity(s.username, string(realm), s.password)
	}
}

// filter returns what pion may be given of a datagram, or nil. It may change the datagram.
func (s *screen) filter(datagram []byte) []byte {
	if len(datagram) > 0 && datagram[0]>>4 == 4 {
		return datagram // channel data, of which pion checks the length and the number
	}
	m := &stun.Message{Raw: datagram}
	if !IsSTUN(datagram) || m.Decode() != nil || m.Contains(stun.AttrFingerprint) && stun.Fingerprint.Check(m) != nil {
		return nil
	}
	cutAfterIntegrity(m)
	s.mu.Lock()
	defer s.mu.Unlock()
	signed := s.key != nil && s.key.Check(m) == nil
	var code stun.ErrorCodeAttribute
	_ = code.GetFrom(m)
	if !signed && needsSignature(m, code.Code) {
		s.unproven = s.unproven || m.TransactionID == s.id
		return nil
	}
	if slices.ContainsFunc(m.Attributes, func(a stun.RawAttribute) bool { return a.Type.Required() && !a.Type.Known() }) ||
		!WholeAddress(m, stun.AttrXORRelayedAddress) && m.Contains(stun.AttrXORRelayedAddress) ||
		!WholeAddress(m, stun.AttrXORPeerAddress) && m.Contains(stun.AttrXORPeerAddress) {
		return nil
	}
	switch method := m.Type.Method; {
	case m.Type.Class == stun.ClassErrorResponse && m.TransactionID == s.id:
		s.refusal = Refusal{code: code.Code}
		var other stun.AlternateServer
		if code.Code == stun.CodeTryAlternate && signed && WholeAddress(m, stun.AttrAlternateServer) && other.GetFrom(m) == nil {
			ip, _ := netip.AddrFromSlice(other.IP)
			s.refusal.alternate = netip.AddrPortFrom(ip.Unmap(), uint16(other.Port))
		}
	case m.Type.Class == stun.ClassSuccessResponse && (method == stun.MethodAllocate || method == stun.MethodRefresh):
		seconds, _ := m.Get(stun.AttrLifetime)
		if len(seconds) != 4 {
			return nil
		}
		lifetime := time.Duration(binary.BigEndian.Uint32(seconds)) * time.Second
		if method == stun.MethodAllocate && lifetime < minLifetime {
			return nil
		}
		s.overdueAt = time.Now().Add(lifetime / 8 * 5) // a little after pion's turn
	}
	return m.Raw
}

// needsSignature reports whether a message must prove that the server knows the password.
// RFC 8489, 9.2.5 asks it of all answers but the two challenges. Servers leave most refusals
// unsigned, though, and dropping those would hide the reason.
func needsSignature(m *stun.Message, code stun.ErrorCode) bool {
	switch {
	case m.Type.Class == stun.ClassSuccessResponse:
		return true
	case m.Type.Class != stun.ClassErrorResponse, code == stun.CodeUnauthorized, code == stun.CodeStaleNonce:
		return false
	}
	// pion gives the allocation up when a channel is refused with 400.
	return m.Contains(stun.AttrMessageIntegrity) || code == stun.CodeBadRequest && m.Type.Method != stun.MethodAllocate
}

// cutAfterIntegrity removes what the signature does not cover, which pion would read.
func cutAfterIntegrity(m *stun.Message) {
	const header = 20
	length := 0
	for i, a := range m.Attributes {
		if length += 4 + (len(a.Value)+3)&^3; a.Type == stun.AttrMessageIntegrity {
			m.Raw, m.Attributes, m.Length = m.Raw[:header+length], m.Attributes[:i+1], uint32(length)
			m.WriteLength()
			return
		}
	}
}

// WholeAddress reports whether a message has an address of the right size for its family, and
// readies it for pion. pion pads one that is cut short with zeros, and reads the byte before
// the family, which RFC 8489 says to ignore.
func WholeAddress(m *stun.Message, attribute stun.AttrType) bool {
	value, _ := m.Get(attribute)
	if len(value) < 2 || len(value) != 12*int(value[1])-4 { // 8 for family 1, and 20 for 2
		return false
	}
	value[0] = 0
	return true
}

// failure says why pion got no allocation.
func (s *screen) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.refusal.code != 0:
		return s.refusal
	case s.unproven:
		return ErrUnproven
	}
	return ErrNoAnswer
}

// overdueRefresh returns a Refresh request if pion's has failed or would come too late, or nil.
// pion tries once at each half of the first lifetime, so its second try finds the allocation gone.
func (s *screen) overdueRefresh() *stun.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.overdueAt) {
		return nil
	}
	request, err := stun.Build(stun.TransactionID, stun.NewType(stun.MethodRefresh, stun.ClassRequest),
		stun.NewUsername(s.username), s.realm, s.nonce, s.key, stun.Fingerprint)
	if err != nil {
		return nil
	}
	return request
}
