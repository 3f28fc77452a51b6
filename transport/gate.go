package transport

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
)

// Every packet that is not sealed passes a gate. This layout and the version
// packet stay the same in all versions:
//
//	type (1) | version (1) | gate's tag (4) | body | MAC of all before it (16)
const (
	typeHello   = 0x90 // sender's ID (3) | cookie (16) | Noise message 1
	typeWelcome = 0x91 // receiver's ID (3) | sender's ID (3) | Noise message 2
	typeCookie  = 0x92 // receiver's ID (3) | cookie (16)
	typeKnock   = 0x93 // empty; from the side that dials
	typeBeckon  = 0x94 // empty; from the side that answers
	typeVersion = 0x95 // empty; the answer to another version's hello or knock

	gateHeader   = 6
	macSize      = 16
	gateOverhead = gateHeader + macSize
	idSize       = 3
)

type gateTag [4]byte

// gate is a cheap proof that a packet's sender holds a secret, checked before
// any Diffie-Hellman is spent on it.
type gate struct {
	tag gateTag
	mac hash.Hash
	sum [sha256.Size]byte
}

func newGate(s secret) *gate {
	key, tag := derive(s[:], "tandem mac", nil), derive(s[:], "tandem tag", nil)
	return &gate{tag: gateTag(tag[:]), mac: hmac.New(sha256.New, key[:])}
}

func isGated(packet []byte) bool {
	return len(packet) >= gateOverhead && packet[0] >= typeHello && packet[0] <= typeVersion
}

func gatedBody(packet []byte) []byte { return packet[gateHeader : len(packet)-macSize] }

func (g *gate) sign(b []byte) []byte {
	g.mac.Reset()
	g.mac.Write(b)
	return g.mac.Sum(g.sum[:0])[:macSize]
}

// packet builds a packet in buffer.
func (g *gate) packet(buffer []byte, kind byte, body ...[]byte) []byte {
	packet := append(append(buffer[:0], kind, protocolVersion), g.tag[:]...)
	for _, part := range body {
		packet = append(packet, part...)
	}
	return append(packet, g.sign(packet)...)
}

// names reports whether a packet claims to be for this gate, which may be nil.
func (g *gate) names(packet []byte) bool { return g != nil && g.tag == gateTag(packet[2:]) }

func (g *gate) admits(packet []byte) bool {
	end := len(packet) - macSize
	return hmac.Equal(g.sign(packet[:end]), packet[end:])
}

func appendID(b []byte, id uint32) []byte { return append(b, byte(id>>16), byte(id>>8), byte(id)) }

func readID(b []byte) uint32 { return uint32(b[0])<<16 | uint32(b[1])<<8 | uint32(b[2]) }
