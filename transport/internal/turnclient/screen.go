package turnclient

import (
	"encoding/binary"
	"time"

	"github.com/pion/stun/v3"
)

// minLifetime is the shortest allocation that is accepted. pion refreshes one at half
// its lifetime, so zero would have it flood the server. RFC 8656 grants ten minutes or more.
const minLifetime = 2 * time.Second

// screen makes the checks of a server's answers that pion leaves out.
type screen struct {
	username, password string
	key                stun.MessageIntegrity // once the server has named its realm
}

// passes reports whether pion may be given a datagram. A success must prove that the
// server knows the password (RFC 8489, 9.2.5). Servers leave most refusals unsigned.
func (s *screen) passes(datagram []byte) bool {
	if !stun.IsMessage(datagram) {
		return true // channel data
	}
	m := &stun.Message{Raw: datagram}
	if m.Decode() != nil {
		return false
	}
	var realm stun.Realm
	if s.key == nil && m.Type.Class == stun.ClassErrorResponse && realm.GetFrom(m) == nil {
		s.key = stun.NewLongTermIntegrity(s.username, realm.String(), s.password)
	}
	if m.Type.Class != stun.ClassSuccessResponse {
		return true
	}
	if lifetime, _ := m.Get(stun.AttrLifetime); m.Type.Method == stun.MethodAllocate &&
		(len(lifetime) != 4 || time.Duration(binary.BigEndian.Uint32(lifetime))*time.Second < minLifetime) {
		return false
	}
	return s.key != nil && s.key.Check(m) == nil
}
