package recoverable

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/recoverable/internal/election"
	"github.com/tandem/tandem/replication"
	"github.com/tandem/tandem/snapshot"
	"github.com/tandem/tandem/transport"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func sampleIdentity() identity { return must(identityFromSeed(bytes.Repeat([]byte{7}, 32))) }

func sampleKey() transport.SessionKey {
	return must(transport.NewSessionKey(rand.NewChaCha8([32]byte{1})))
}

func sampleTicket() Ticket {
	return Ticket{
		game: "game", user: "ann", credential: sampleKey().Credential([]byte("ann")), port: 4000, hosted: true,
		addrs: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:7777"), netip.MustParseAddrPort("[2001:db8::1]:7777")},
	}
}

var (
	sampleEntry  = entry{User{"ann", "Ann", true, Dropped, Timeout}, 3}
	sampleInfo   = Info{ID: "session", Host: "bob", Players: 4, Locked: true, Round: 2}
	sampleLedger = ledger{
		Clock: time.Minute, Lobby: true, Round: 2, Aliases: 1, Bans: []ecs.UserID{"eve"},
		History: []record{{
			Entry: sampleEntry, Account: "ann", Key: [32]byte{1}, Run: mark{2}, Ousted: mark{3},
			Addrs: []string{"192.0.2.2:4000"}, AwaySince: time.Second, Expiry: time.Hour,
			Reclaims: []replication.ID{1<<32 | 5, 1<<63 | 6},
		}},
	}
)

func sampleSave() []byte {
	return append(must(appendLedger(nil, sampleKey().Public(), &sampleLedger)), "world"...)
}

func sampleMessages() [][]byte {
	id := sampleIdentity()
	node := sampleNode()
	sampleClaim := claim{"bob", node.News(), election.Signature{5}}
	return [][]byte{
		encode(hello{
			Game: "game", Fingerprint: [16]byte{1}, Public: id.public(), Signature: id.vouch([32]byte{2}),
			Run: mark{3}, Holding: mark{4}, As: "ann", Name: "Ann", Token: []byte("token"),
		}, kindHello, protocolVersion),
		encode(welcome{"ann", []byte("credential"), sampleInfo, []entry{sampleEntry}, sampleClaim, true}, kindWelcome),
		encode(seat{"Ann", true, 2}, kindSeat),
		encode(sampleEntry, kindUser),
		encode(ecs.UserID("ann"), kindForget),
		encode(sampleInfo, kindInfo),
		encode(heirs{[]ecs.UserID{"ann"}, []string{"192.0.2.2:4000"}, true}, kindHeirs),
		encode(meeting{7, "ann", []byte("introduction")}, kindMeet),
		encode(report{true, []election.ID{7, 8}, time.Millisecond}, kindReport),
		encode(legacy{must(sampleKey().MarshalBinary()), sampleSave(), []ecs.UserID{"ann"}}, kindLegacy),
		encode(handover{node.News(), true, true}, kindHandover),
		encode(sampleClaim, kindClaim),
		encode(node.News()),
	}
}

type nobody struct{}

func (nobody) Send(election.ID, election.Message) {}
func (nobody) HangUp() bool                       { return true }

func sampleNode() *election.Node {
	node := election.New(6, sampleIdentity().signer, nobody{})
	node.Found(0)
	return node
}

// golden checks that data is what this format has always been, and returns that.
func golden(t *testing.T, name string, data []byte) []byte {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want := must(os.ReadFile(path))
	if !bytes.Equal(data, want) {
		t.Errorf("%s has changed, so it needs a new version:\n got %x\nwant %x", name, data, want)
	}
	return want
}

func TestIdentityFileAlwaysGivesTheSameUser(t *testing.T) {
	p := Profile{identity: must(parseIdentity(golden(t, "identity", sampleIdentity().file())))}
	key := p.Key()
	golden(t, "user", append([]byte(p.User()+"\n"), key[:]...))
}

func TestTicketFormat(t *testing.T) {
	got := must(parseTicket(golden(t, "ticket", must(sampleTicket().file()))))
	if !reflect.DeepEqual(got, sampleTicket()) {
		t.Errorf("read %#v", got)
	}
}

func TestSessionKeyFormat(t *testing.T) {
	golden(t, "key2", must(keyFile(sampleKey(), 7777)))
	if key, port, err := readKey(filepath.Join("testdata", "key2.golden")); key != sampleKey() || port != 7777 || err != nil {
		t.Errorf("the key reads with port %d and %v", port, err)
	}
	if key, _, err := readKey(filepath.Join("testdata", "key.golden")); key != sampleKey() || err != nil {
		t.Error("read another key")
	}
}

func TestSaveFormat(t *testing.T) {
	save := must(parseSave(golden(t, "save", sampleSave())))
	if !reflect.DeepEqual(save.ledger, sampleLedger) || string(save.world) != "world" || save.session != sampleKey().Public() {
		t.Errorf("read %+v", save)
	}
}

func TestControlMessageFormat(t *testing.T) {
	golden(t, "messages", slices.Concat(sampleMessages()...))
}

func TestSaveBodyIsRefusedWithTheCause(t *testing.T) {
	body := sampleSave()
	for size := range len(body) - len("world") {
		_, err := parseSave(body[:size])
		wantErr(t, err, snapshot.ErrSaveCorrupt)
	}
	body[0]++
	_, err := parseSave(body)
	wantErr(t, err, snapshot.ErrSaveVersion)
}

func TestLargestRosterFitsInAWelcome(t *testing.T) {
	e := entry{User{ID: ecs.UserID(bytes.Repeat([]byte{'i'}, MaxUserID)), Name: string(bytes.Repeat([]byte{'n'}, MaxName))}, 1 << 31}
	if _, err := marshal(nil, welcome{Users: slices.Repeat([]entry{e}, MaxHistory)}); err != nil {
		t.Error(err)
	}
}
