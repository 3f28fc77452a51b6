package recoverable

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/transport"
)

// knock opens a connection with the invite, and no party behind it.
func (tb *table) knock() (*peer, *transport.Conn) {
	p := tb.machine(tb.net.AddNode(), nil, 0)
	return p, must(p.endpoint.Dial(tb.invite(), 0))
}

func (tb *table) helloOf(p *peer) hello {
	id := p.profile.identity
	return hello{Game: "game", Fingerprint: tb.host.fingerprint, Public: id.public(), Signature: id.vouch(p.endpoint.PublicKey()), Run: mark{1}}
}

func TestBadHelloIsRefusedWithTheCause(t *testing.T) {
	tb := newTable(t, Config{})
	ann := tb.join("ann")
	edited := func(edit func(*hello)) func(hello) []byte {
		return func(h hello) []byte { edit(&h); return encode(h, kindHello, protocolVersion) }
	}
	for _, c := range []struct {
		name    string
		message func(hello) []byte
		want    error
	}{
		{"another user's key", edited(func(h *hello) { h.Public = ann.profile.identity.public() }), ErrAuthentication},
		{"another user's whole hello", edited(func(h *hello) { *h = tb.helloOf(ann) }), ErrAuthentication},
		{"another game", edited(func(h *hello) { h.Game = "chess" }), transport.ErrOtherGame},
		{"a huge token", edited(func(h *hello) { h.Token = make([]byte, maxToken+1) }), transport.ErrProtocol},
		{"a huge name", edited(func(h *hello) { h.Name = string(make([]byte, maxHello)) }), transport.ErrProtocol},
		{"an older version", func(h hello) []byte { return encode(h, kindHello, protocolVersion-1) }, transport.ErrUpdateHere},
		{"a newer version", func(hello) []byte { return []byte{kindHello, protocolVersion + 1, 0xff} }, transport.ErrUpdateThere},
		{"cut short", func(h hello) []byte { return encode(h, kindHello, protocolVersion)[:50] }, transport.ErrProtocol},
		{"another kind", func(hello) []byte { return encode(seat{}, kindSeat) }, transport.ErrProtocol},
	} {
		tb.forgetEvents()
		p, conn := tb.knock()
		tb.run(100 * time.Millisecond)
		send(conn, c.message(tb.helloOf(p)))
		conn.Flush()
		tb.until(func() bool { return conn.Err() != nil })
		t.Log(c.name)
		wantErr(t, farewellOf(conn).err, c.want)
		tb.expect(tb.host, "refused")
		tb.expect(ann, "")
	}
}

func TestClaimToAnotherUsersIDIsIgnored(t *testing.T) {
	tb := newTable(t, Config{Collision: AlwaysReconnect})
	ann := tb.join("ann")
	eve := tb.dial(Config{Name: "eve"})
	eve.guest.ticket.user = ann.User()
	tb.untilState(eve, Playing)
	if eve.User() != eve.profile.User() || ann.State() != Playing {
		t.Errorf("eve is %s, and ann is %s", eve.User(), ann.State())
	}
}

func TestTicketIsWorthlessWithoutItsIdentity(t *testing.T) {
	tb := newTable(t, Config{})
	ann := tb.join("ann")
	node := tb.net.AddNode()
	profile := must(MemoryProfile(node.Rand()))
	profile.ticket = ann.profile.ticket
	eve := tb.rejoin(node, profile, Config{})
	tb.untilState(eve, Ended)
	wantErr(t, eve.Err(), ErrAuthentication, "another user's")
}

func TestSilentApplicantsKeepNobodyOut(t *testing.T) {
	tb := newTable(t, Config{})
	for range maxApplicants + 10 {
		tb.knock()
		tb.tick()
	}
	tb.run(time.Second)
	if n := len(tb.host.host.applicants); n != maxApplicants {
		t.Errorf("%d applicants wait", n)
	}
	start := tb.net.Elapsed()
	tb.join("ann")
	if took := tb.net.Elapsed() - start; took > 2*time.Second {
		t.Errorf("joining took %v", took)
	}
	tb.run(applicantTimeout)
	if n := len(tb.host.host.applicants); n != 0 {
		t.Errorf("%d applicants still wait", n)
	}
}

func TestGuestThatSendsNonsenseIsDroppedAndTheRestPlayOn(t *testing.T) {
	tb := newTable(t, Config{})
	ann, eve := tb.join("ann"), tb.join("eve")
	tb.forgetEvents()
	send(eve.Conn(""), encode(Info{ID: "mine", Capacity: 1}, kindInfo))
	tb.until(func() bool { return ann.last(EventDropped).Kind != 0 })
	tb.expect(ann, "dropped eve fault")
	wantErr(t, tb.host.last(EventWarning).Err, transport.ErrProtocol)
}

func TestGuestGivesUpOnAHostThatKeepsSendingNonsense(t *testing.T) {
	tb := newTable(t, Config{})
	ann := tb.join("ann")
	for _, message := range [][]byte{
		encode(entry{User: User{ID: "x", Name: "\x1b[2J", Presence: Connected}}, kindUser),
		encode(ann.User(), kindForget),
		bytes.Repeat([]byte{0xdd}, 100),
	} {
		tb.untilState(ann, Playing)
		send(tb.host.Conn(ann.User()), message)
		tb.until(func() bool { return ann.State() != Playing })
	}
	wantErr(t, ann.Err(), transport.ErrProtocol)
	if len(ann.Users()) != 2 {
		t.Errorf("the users are %v", ann.Users())
	}
}

func TestHostCleansANameThatAGuestDidNot(t *testing.T) {
	tb := newTable(t, Config{})
	eve := tb.join("eve")
	send(eve.Conn(""), encode(seat{Name: "a\x1b\r\n\u202e\xffb"}, kindSeat))
	tb.run(time.Second)
	if user, _ := tb.host.Lookup(eve.User()); user.Name != "ab" {
		t.Errorf("the name is %q", user.Name)
	}
}

func TestABanPastTheLimitIsRefused(t *testing.T) {
	tb := newTable(t, Config{})
	tb.host.host.ledger.Bans = make([]ecs.UserID, maxBans)
	wantErr(t, tb.host.Ban("one more", ""), errLimit, "lift one")
}

func TestASavePastTheLimitIsRefused(t *testing.T) {
	tb := newTable(t, Config{})
	disk := &tb.host.disk
	disk.writes = slices.Grow(disk.writes, maxWrites)[:maxWrites]
	wantErr(t, tb.host.Save(filepath.Join(t.TempDir(), "save")), errLimit)
}

func TestAPeerThatReadsNoNewsIsDroppedAtTheLimit(t *testing.T) {
	tb := newTable(t, Config{})
	conn := tb.host.Conn(tb.join("ann").User())
	for range maxControlBacklog>>20 + 1 {
		send(conn, make([]byte, 1<<20))
	}
	if conn.Err() == nil || farewellOf(conn).reason != Fault {
		t.Errorf("the connection's error is %v", conn.Err())
	}
}

func TestNewsThatTakesSignaturesIsSpreadOverTicks(t *testing.T) {
	tb := newTable(t, Config{})
	ann := tb.join("ann")
	for range 100 {
		send(tb.host.Conn(ann.User()), encode(handover{}, kindHandover))
	}
	send(tb.host.Conn(ann.User()), encode(entry{User: User{ID: "last", Presence: Left}}, kindUser))
	ticks := 0
	tb.until(func() bool { ticks++; _, ok := ann.Lookup("last"); return ok })
	if ticks < 100/ballotsPerTick {
		t.Errorf("100 handovers were read in %d ticks", ticks)
	}
}
