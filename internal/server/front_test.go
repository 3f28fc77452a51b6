package server

import (
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/pion/stun/v3"

	"github.com/tandem/tandem/internal/roomapi"
)

var (
	overUDP      = attribute(stun.AttrRequestedTransport, transportUDP, 0, 0, 0)
	loopbackPeer = attribute(stun.AttrXORPeerAddress, 0, 1, 0, 7, 127^0x21, 0x12, 0xa4, 1^0x42)
)

func attribute(kind stun.AttrType, value ...byte) stun.Setter {
	return stun.RawAttribute{Type: kind, Value: value}
}

// plainClient speaks TURN a message at a time.
type plainClient struct {
	roomapi.TURN
	t     *testing.T
	conn  net.PacketConn
	nonce stun.Nonce
}

func (f *fixture) plainClient(t *testing.T) *plainClient {
	c := &plainClient{TURN: f.credentials(time.Now(), alice), t: t, conn: loopbackSocket(t)}
	if err := c.nonce.GetFrom(c.exchange(stun.MustBuild(stun.TransactionID, stun.NewType(stun.MethodAllocate, stun.ClassRequest), overUDP))); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *plainClient) key() stun.MessageIntegrity {
	return stun.NewLongTermIntegrity(c.Username, realm, c.Password)
}

func (c *plainClient) signed(method stun.Method, attributes ...stun.Setter) *stun.Message {
	return stun.MustBuild(slices.Concat([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, attributes,
		[]stun.Setter{stun.NewUsername(c.Username), stun.NewRealm(realm), c.nonce, c.key()})...)
}

// exchange sends messages, and returns the first answer.
func (c *plainClient) exchange(messages ...*stun.Message) *stun.Message {
	for _, m := range messages {
		_, _ = c.conn.WriteTo(m.Raw, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(c.Address)))
	}
	_ = c.conn.SetReadDeadline(time.Now().Add(5 * time.Second))
	buffer, answer := make([]byte, 1500), new(stun.Message)
	if n, _, err := c.conn.ReadFrom(buffer); err != nil || stun.Decode(buffer[:n], answer) != nil {
		c.t.Errorf("no answer to %v: %v", messages[0], err)
	}
	return answer
}

// expect wants a code, or zero for a success. All but a challenge must be signed.
func (c *plainClient) expect(want stun.ErrorCode, request *stun.Message) {
	c.t.Helper()
	answer := c.exchange(request)
	var got stun.ErrorCodeAttribute
	_ = got.GetFrom(answer)
	challenge := answer.Contains(stun.AttrNonce) && answer.Contains(stun.AttrRealm)
	if signed := c.key().Check(answer) == nil; got.Code != want || challenge != (want == stun.CodeUnauthorized) || signed == challenge {
		c.t.Errorf("%v got %d for %d; signed: %v", request.Type, got.Code, want, signed)
	}
}

func TestRefusalsHaveTheStandardCodesAndAreSigned(t *testing.T) {
	f := serve(t, Config{Limits: Limits{RelaysPerClient: 1}})
	c, second := f.plainClient(t), f.plainClient(t)
	good := c.TURN
	c.expect(stun.CodeAllocMismatch, c.signed(stun.MethodRefresh))
	c.expect(stun.CodeUnsupportedTransProto, c.signed(stun.MethodAllocate, attribute(stun.AttrRequestedTransport, 6, 0, 0, 0)))
	c.expect(stun.CodeAddrFamilyNotSupported, c.signed(stun.MethodAllocate, overUDP, attribute(stun.AttrRequestedAddressFamily, familyIPv6, 0, 0, 0)))
	c.expect(stun.CodeUnknownAttribute, c.signed(stun.MethodAllocate, overUDP, attribute(stun.AttrDontFragment)))
	c.expect(stun.CodeBadRequest, c.signed(stun.MethodAllocate))
	c.Password = "guess"
	c.expect(stun.CodeUnauthorized, c.signed(stun.MethodAllocate, overUDP))
	c.TURN = f.credentials(time.Now().Add(-2*time.Hour), alice)
	c.expect(stun.CodeUnauthorized, c.signed(stun.MethodAllocate, overUDP))

	c.TURN = good
	c.expect(0, c.signed(stun.MethodAllocate, overUDP))
	c.expect(stun.CodeAllocMismatch, c.signed(stun.MethodAllocate, overUDP))
	second.expect(stun.CodeAllocQuotaReached, second.signed(stun.MethodAllocate, overUDP))
	c.expect(stun.CodeForbidden, c.signed(stun.MethodChannelBind, attribute(stun.AttrChannelNumber, 0x40, 0, 0, 0), loopbackPeer))
	c.TURN = f.credentials(time.Now(), bob)
	c.expect(stun.CodeWrongCredentials, c.signed(stun.MethodRefresh))
	c.TURN = good
	c.expect(0, c.signed(stun.MethodRefresh, attribute(stun.AttrLifetime, 0, 0, 0, 0)))
	c.expect(stun.CodeAllocMismatch, c.signed(stun.MethodCreatePermission, loopbackPeer))
}

func TestAClientOnIPv6GetsIPv4UnlessItAsks(t *testing.T) {
	conn, err := net.ListenPacket("udp6", "[::1]:0")
	if err != nil {
		t.Skip(err)
	}
	defer conn.Close()
	f := serve(t, Config{UDP: []string{"[::1]:0"}, RelayPrivate: true, PublicIP: netip.MustParseAddr("127.0.0.1")})
	c := &plainClient{TURN: f.credentials(time.Now(), alice), t: t, conn: conn}
	c.Address = netip.AddrPortFrom(netip.IPv6Loopback(), netip.MustParseAddrPort(c.Address).Port()).String()
	_ = c.nonce.GetFrom(c.exchange(c.signed(stun.MethodAllocate, overUDP)))
	c.expect(0, c.signed(stun.MethodAllocate, overUDP))
	c.expect(0, c.signed(stun.MethodCreatePermission, loopbackPeer))
}

func TestWhatFollowsASignatureIsIgnored(t *testing.T) {
	f := serve(t, Config{})
	c := f.plainClient(t)
	c.expect(0, c.signed(stun.MethodAllocate, overUDP))
	refresh := c.signed(stun.MethodRefresh)
	refresh.Add(stun.AttrLifetime, make([]byte, 4))
	if c.expect(0, refresh); f.relay.server.AllocationCount() != 1 {
		t.Error("an unsigned lifetime ended the allocation")
	}
}

func TestIndicationsAndBrokenRequestsGetNoAnswer(t *testing.T) {
	c := serve(t, Config{}).plainClient(t)
	notSTUN := stun.MustBuild(stun.TransactionID, stun.BindingRequest)
	notSTUN.Raw[0] |= 0x80
	for name, m := range map[string]*stun.Message{
		"an unknown attribute": stun.MustBuild(stun.TransactionID, stun.NewType(stun.MethodSend, stun.ClassIndication), attribute(0x7777)),
		"a wrong fingerprint":  stun.MustBuild(stun.TransactionID, stun.BindingRequest, attribute(stun.AttrFingerprint, 0, 0, 0, 0)),
		"the first bit":        notSTUN,
	} {
		c.conn = loopbackSocket(t)
		if good := stun.MustBuild(stun.TransactionID, stun.BindingRequest); c.exchange(m, good).TransactionID != good.TransactionID {
			t.Errorf("%s was answered", name)
		}
	}
}

func TestASendThatForbidsFragmentsIsDropped(t *testing.T) {
	if readMessage(stun.MustBuild(stun.NewType(stun.MethodSend, stun.ClassIndication), attribute(stun.AttrDontFragment)).Raw) != nil {
		t.Error("it was let in")
	}
}

func FuzzDatagram(f *testing.F) {
	s := serve(f, Config{})
	c := &plainClient{TURN: s.credentials(time.Now(), alice), nonce: stun.NewNonce("n")}
	f.Add(c.signed(stun.MethodAllocate, overUDP).Raw)
	f.Add(stun.MustBuild(stun.NewType(stun.MethodSend, stun.ClassIndication), attribute(stun.AttrData, 1), stun.Fingerprint).Raw)
	front := &frontSocket{relay: s.relay}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if m := readMessage(slices.Clone(datagram)); m != nil {
			if err := stun.Decode(m.Raw, new(stun.Message)); err != nil {
				t.Error(err)
			}
			front.mend(m, &stun.Message{Raw: errorResponse(m, stun.CodeInsufficientCapacity)})
		}
	})
}
