package transport

import (
	"github.com/flynn/noise"

	"github.com/tandem/tandem/transport/internal/link"
)

// The sizes of the Noise_IKpsk2_25519_AESGCM_SHA256 messages. The first carries
// a user's tag, which is zero without a credential.
const (
	keySize     = 32
	aeadTag     = 16
	cookieSize  = 16
	helloSize   = idSize + cookieSize + keySize + keySize + aeadTag + len(userTag{}) + aeadTag
	welcomeSize = 2*idSize + keySize + aeadTag
)

func keypair(private Key, public PublicKey) noise.DHKey {
	return noise.DHKey{Private: private[:], Public: public[:]}
}

// handshake completes a Noise config with what all of ours share.
func (e *Endpoint) handshake(config noise.Config) *noise.HandshakeState {
	config.CipherSuite = noise.NewCipherSuite(&curve{DHFunc: noise.DH25519}, noise.CipherAESGCM, noise.HashSHA256)
	config.Random = e.entropy
	config.Prologue = append([]byte{'t', 'a', 'n', 'd', 'e', 'm', protocolVersion}, e.game[:]...)
	state, err := noise.NewHandshakeState(config)
	if err != nil {
		panic(err) // only for a pre-shared key of another length
	}
	return state
}

// establish gives a connection the keys that a handshake has agreed: the
// dialler's and the answerer's. It returns the gate for finding new paths.
func (c *Conn) establish(state *noise.HandshakeState, diallers, answerers *noise.CipherState, peerID uint32) *gate {
	send, receive := diallers.UnsafeKey(), answerers.UnsafeKey()
	paths := newGate(deriveShort(send[:], "tandem paths", receive[:]))
	if c.dial == nil {
		send, receive = receive, send
	}
	c.link = link.New(c.e.now, send, receive, peerID, c.e.config.MaxRate)
	c.binding = [32]byte(state.ChannelBinding())
	return paths
}
