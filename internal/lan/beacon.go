package lan

import (
	"encoding/binary"
	"strings"

	"github.com/tandem/tandem/internal/printable"
	"github.com/tandem/tandem/internal/roomapi"
)

// A beacon is one datagram, with big-endian numbers:
//
//	4  "TNDB"
//	1  version, 1
//	1  flags: 1 locked, 2 gone
//	8  ID, drawn at random by the announcer
//	2  players
//	2  capacity
//	1  length of the game's name, then that name
//	1  length of the session's name, then that name
//	   the invite, to the end
//
// The layout does not follow the protocol's version. A session of another one is
// listed, and its invite says which side must update.
const (
	magic      = "TNDB\x01"
	flagLocked = 1
	flagGone   = 2
	headerSize = len(magic) + 1 + 8 + 2 + 2
	maxBeacon  = headerSize + 2*(1+roomapi.MaxName) + roomapi.MaxWord
)

type beacon struct {
	Session
	id   uint64
	gone bool
}

// clean holds a session to the limits of a room on a server, so that a game can
// show both in one list.
func (s Session) clean() Session {
	d := roomapi.Details{Game: s.Game, Name: s.Name, Players: s.Players, Capacity: s.Capacity}.Clean()
	s.Game, s.Name, s.Players, s.Capacity = d.Game, d.Name, d.Players, d.Capacity
	return s
}

func gameName(game string) string { return printable.Line(game, roomapi.MaxName) }

func (b beacon) encode() []byte {
	var flags byte
	if b.Locked {
		flags |= flagLocked
	}
	if b.gone {
		flags |= flagGone
	}
	s := b.clean()
	p := binary.BigEndian.AppendUint64(append([]byte(magic), flags), b.id)
	p = binary.BigEndian.AppendUint16(p, uint16(s.Players))
	p = binary.BigEndian.AppendUint16(p, uint16(s.Capacity))
	for _, name := range []string{s.Game, s.Name} {
		p = append(append(p, byte(len(name))), name...)
	}
	return append(p, s.Invite...)
}

func decodeBeacon(p []byte) (b beacon, ok bool) {
	if len(p) < headerSize || len(p) > maxBeacon || !strings.HasPrefix(string(p), magic) {
		return beacon{}, false
	}
	p = p[len(magic):]
	b.Locked, b.gone = p[0]&flagLocked != 0, p[0]&flagGone != 0
	b.id = binary.BigEndian.Uint64(p[1:])
	b.Players, b.Capacity = int(binary.BigEndian.Uint16(p[9:])), int(binary.BigEndian.Uint16(p[11:]))
	p = p[13:]
	for _, name := range []*string{&b.Game, &b.Name} {
		if len(p) == 0 || len(p) <= int(p[0]) {
			return beacon{}, false
		}
		end := 1 + int(p[0])
		*name, p = string(p[1:end]), p[end:]
	}
	b.Invite = string(p)
	b.Session = b.clean()
	return b, roomapi.IsWord(b.Invite)
}
