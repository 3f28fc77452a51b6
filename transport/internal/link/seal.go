package link

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
)

// A sealed packet is
//
//	type (1) | receiver's connection ID (3) | packet number, low bits (4) | frames | tag (16)
//
// in AES-256-GCM, with the header as associated data and Noise's nonce: four
// zero bytes and the whole packet number. Integers are big-endian.
const (
	typePlain  = 0x80
	typeUrgent = 0x81 // to be acknowledged at once; with no frames, a ping

	headerSize = 8
	tagSize    = 16
	// Overhead is what sealing adds to the frames.
	Overhead = headerSize + tagSize
	// MaxID is the largest connection ID.
	MaxID = 1<<24 - 1
)

// Receiver returns the connection ID of what looks like a sealed packet.
func Receiver(packet []byte) (id uint32, ok bool) {
	if len(packet) < Overhead || packet[0]&^1 != typePlain {
		return 0, false
	}
	return binary.BigEndian.Uint32(packet) & MaxID, true
}

type sealer struct {
	send, receive cipher.AEAD
	peerID        uint32
	nonce         [12]byte // here, because a local one would escape to the heap
}

func newSealer(sendKey, receiveKey [32]byte, peerID uint32) sealer {
	return sealer{send: newGCM(sendKey), receive: newGCM(receiveKey), peerID: peerID}
}

func newGCM(key [32]byte) cipher.AEAD {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // only for a key of another length
	}
	gcm, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // only for another block size
	}
	return gcm
}

// seal fills in the header of packet and encrypts its frames in place.
func (s *sealer) seal(packet []byte, kind byte, number uint64) []byte {
	binary.BigEndian.PutUint32(packet, uint32(kind)<<24|s.peerID)
	binary.BigEndian.PutUint32(packet[4:], uint32(number))
	binary.BigEndian.PutUint64(s.nonce[4:], number)
	frames := s.send.Seal(packet[headerSize:headerSize], s.nonce[:], packet[headerSize:], packet[:headerSize])
	return packet[:headerSize+len(frames)]
}

// open decrypts packet in place and returns its frames.
func (s *sealer) open(packet []byte, number uint64) ([]byte, bool) {
	binary.BigEndian.PutUint64(s.nonce[4:], number)
	frames, err := s.receive.Open(packet[headerSize:headerSize], s.nonce[:], packet[headerSize:], packet[:headerSize])
	return frames, err == nil
}

// expand returns the number nearest to near that ends in the given low bits.
func expand(low uint32, bits uint, near uint64) uint64 {
	step := int64(uint64(low)-near) << (64 - bits) >> (64 - bits)
	if step < 0 && uint64(-step) > near {
		step += 1 << bits
	}
	return near + uint64(step)
}
