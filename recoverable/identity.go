package recoverable

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"io"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/recoverable/internal/envelope"
)

// The body of an identity file is the 32-byte seed of an Ed25519 key.
var identityFormat = envelope.Format{Kind: "tandem identity", Version: 1}

// Each use of a key or hash has its own label, so that no output of one can
// stand in for another's.
const (
	labelNoiseKey = "tandem noise key 1"
	labelVouch    = "tandem vouches for noise key 1\n"
	labelUserID   = "tandem user 1\n"
)

// userIDBytes of a hash make a user ID: 128 bits, or 26 characters.
const userIDBytes = 16

var userIDText = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// identity is a user's lasting key, and the Noise key that follows from it.
type identity struct {
	signer ed25519.PrivateKey
	noise  [32]byte
}

func newIdentity(random io.Reader) (identity, error) {
	seed := make([]byte, ed25519.SeedSize)
	if _, err := io.ReadFull(random, seed); err != nil {
		return identity{}, fmt.Errorf("tandem: no randomness for a new identity: %w", err)
	}
	return identityFromSeed(seed)
}

func identityFromSeed(seed []byte) (identity, error) {
	noise, err := hkdf.Key(sha256.New, seed, nil, labelNoiseKey, 32)
	if err != nil {
		return identity{}, err
	}
	return identity{signer: ed25519.NewKeyFromSeed(seed), noise: [32]byte(noise)}, nil
}

func parseIdentity(file []byte) (identity, error) {
	seed, err := identityFormat.Open(file)
	if err != nil {
		return identity{}, err
	}
	if len(seed) != ed25519.SeedSize {
		return identity{}, envelope.ErrChecksum
	}
	return identityFromSeed(seed)
}

func (i identity) file() []byte { return identityFormat.Wrap(i.signer.Seed()) }

func (i identity) public() [32]byte { return [32]byte(i.signer[ed25519.SeedSize:]) }

// vouch signs a public Noise key. The signature is of no use to anyone who
// overhears it, since the handshake proves who holds that Noise key.
func (i identity) vouch(noisePublic [32]byte) [ed25519.SignatureSize]byte {
	return [ed25519.SignatureSize]byte(ed25519.Sign(i.signer, append([]byte(labelVouch), noisePublic[:]...)))
}

func vouched(public, noisePublic [32]byte, signature [ed25519.SignatureSize]byte) bool {
	return ed25519.Verify(public[:], append([]byte(labelVouch), noisePublic[:]...), signature[:])
}

// deriveUserID names the user whom source, as a rule a public key, stands for.
func deriveUserID(source []byte) ecs.UserID {
	sum := sha256.Sum256(append([]byte(labelUserID), source...))
	return ecs.UserID(userIDText.EncodeToString(sum[:userIDBytes]))
}
