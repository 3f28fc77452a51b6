package transport_test

import (
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/tandem/tandem/transport"
)

// next stands in for a game loop that polls once a tick.
func next(e *transport.Endpoint, kind transport.EventKind) transport.Event {
	for range 5000 {
		for event, ok := e.Poll(); ok; event, ok = e.Poll() {
			if event.Kind == kind {
				return event
			}
		}
		time.Sleep(time.Millisecond)
	}
	log.Fatal("nothing happened")
	return transport.Event{}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func Example() {
	config := transport.Config{Game: "my-game", Listen: netip.MustParseAddrPort("127.0.0.1:0")}
	host, guest := must(transport.Open(config)), must(transport.Open(config))
	defer host.Close(0, "")

	check(host.Host(must(transport.NewSessionKey(nil))))
	code := next(host, transport.EventInvite).Invite.Code()

	invite := must(transport.ParseInvite("join me: "+code, "my-game"))
	toHost := must(guest.Dial(invite, time.Minute))
	next(guest, transport.EventConnected)
	check(toHost.SendMessage(0, []byte("hello")))
	guest.Close(1, "good night")

	closed := next(host, transport.EventClosed)
	message, _ := closed.Conn.ReadMessage(0)
	fmt.Printf("%s\n%v\n", message, closed.Err)
	// Output:
	// hello
	// tandem: closed by the peer with code 1: "good night"
}

func ExampleUnlockInvite() {
	host := must(transport.Open(transport.Config{Game: "my-game", Listen: netip.MustParseAddrPort("127.0.0.1:0")}))
	defer host.Close(0, "")
	check(host.Host(must(transport.NewSessionKey(nil))))
	code := next(host, transport.EventInvite).Invite.LockedCode(must(transport.NewPassphrase("green tea", nil)))

	_, err := transport.UnlockInvite(code, "my-game", "")
	fmt.Println(err)
	_, err = transport.UnlockInvite(code, "my-game", "green tea")
	fmt.Println(err)
	// Output:
	// tandem: the invite needs a passphrase; ask the host for it
	// <nil>
}

func ExampleEndpoint_Diagnosis() {
	endpoint := must(transport.Open(transport.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0")}))
	defer endpoint.Close(0, "")
	fmt.Println(endpoint.Diagnosis())
	// Output:
	// No STUN server is in use, so only players on this network, or with an open port, can be reached.
}
