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
	"github.com/tandem/tandem/internal/simnet"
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
		game: "game", user: "ann", credential: sampleKey().Credential([]byte("ann")), port: 4000,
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
		encode(heirs{[]ecs.UserID{"ann"}, []string{"192.0.2.2:4000"}}, kindHeirs),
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

func FuzzProfileFiles(f *testing.F) {
	f.Add(sampleIdentity().signer.Seed())
	f.Add(must(ticketFormat.Open(must(sampleTicket().file()))))
	f.Add(must(sampleTicket().file()))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Wrapped, the data gets past the checksum.
		for _, file := range [][]byte{data, identityFormat.Wrap(data), ticketFormat.Wrap(data)} {
			if id, err := parseIdentity(file); err == nil && !bytes.Equal(id.file(), file) {
				t.Errorf("an identity was read from %x", file)
			}
			if ticket, err := parseTicket(file); err == nil {
				if again := must(parseTicket(must(ticket.file()))); !reflect.DeepEqual(again, ticket) {
					t.Errorf("%v was written as %v", ticket, again)
				}
			}
		}
	})
}

func FuzzSave(f *testing.F) {
	f.Add(sampleSave())
	f.Fuzz(func(t *testing.T, body []byte) {
		save, err := parseSave(body)
		if err != nil {
			return
		}
		again := must(parseSave(must(appendLedger(nil, save.session, &save.ledger))))
		if !reflect.DeepEqual(again.ledger, save.ledger) {
			t.Errorf("%+v was written as %+v", save.ledger, again.ledger)
		}
	})
}

func FuzzControlMessages(f *testing.F) {
	for _, message := range sampleMessages() {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		kind, body := split(message)
		_, greeting := split(body)
		_, _ = unmarshal[hello](greeting)
		_, _ = unmarshal[seat](body)
		_, _ = unmarshal[report](body)
		if c, err := unmarshal[claim](body); err == nil && sampleNode().Yield(0, c.News) {
			t.Errorf("a host stepped down for %+v", c)
		}
		endpoint := must(transport.Open(transport.Config{Network: simnet.New(1).AddNode()}))
		p := &Party{user: "ann", endpoint: endpoint, profile: &Profile{}, node: election.New(9, sampleIdentity().signer, nobody{})}
		p.node.Join(0, sampleNode().News())
		if m, err := unmarshal[election.Message](message); err == nil {
			p.node.Step(time.Minute, 6, m)
		}
		g := &guest{Party: p, ticket: sampleTicket()}
		g.guest, g.conn = g, must(endpoint.Redial(g.ticket.credential, nil, 0))
		if w, err := unmarshal[welcome](body); err == nil && w.valid() {
			g.catchUp(w.Users)
		}
		g.takeNews(kind, body)
		for _, user := range g.Users() {
			if !validUserID(user.ID) || user.Name != cleanName(user.Name) {
				t.Errorf("the game was shown %+v", user)
			}
		}
	})
}
