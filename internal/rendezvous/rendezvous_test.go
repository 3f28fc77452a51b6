package rendezvous_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tandem/tandem/internal/rendezvous"
	"github.com/tandem/tandem/internal/server"
	"github.com/tandem/tandem/internal/server/testcert"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, config server.Config) (url string, stop func()) {
	t.Helper()
	if config.UDP = []string{"127.0.0.1:0"}; config.HTTP == "" {
		config.HTTP = "127.0.0.1:0"
	}
	config.Limits.RequestRate = 10_000 // the tests ask again and again
	s, err := server.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() { _ = s.Shutdown(context.Background()) })
	t.Cleanup(stop)
	return s.URL(), stop
}

func clientOf(t testing.TB, url string) *rendezvous.Client {
	client, err := rendezvous.NewClient(url, nil)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func servedClient(t *testing.T) *rendezvous.Client {
	t.Parallel()
	url, _ := serve(t, server.Config{})
	return clientOf(t, url)
}

type host struct {
	*rendezvous.Host
	replies chan string
	status  chan error
}

func startHost(t *testing.T, client *rendezvous.Client, key string, epoch uint64, listing rendezvous.Listing) host {
	h := host{replies: make(chan string, 100), status: make(chan error, 100)}
	h.Host = client.Host(rendezvous.HostConfig{
		Key: []byte(key), Epoch: epoch, Listing: listing,
		OnReply: func(reply string) { h.replies <- reply }, OnStatus: func(err error) { h.status <- err },
	})
	t.Cleanup(h.Close)
	return h
}

func next[T any](t *testing.T, from chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(15 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func inviteOf(t *testing.T, client *rendezvous.Client, code rendezvous.Code) string {
	t.Helper()
	_, invite, err := client.LookUp(t.Context(), code)
	is(t, err, nil)
	return invite
}

var listing = rendezvous.Listing{Game: "game", Invite: "first"}

func TestEachReplyReachesTheHostOnce(t *testing.T) {
	client := servedClient(t)
	h := startHost(t, client, "key", 0, listing)
	is(t, next(t, h.status), nil)
	for _, reply := range []string{"one", "two", "three"} {
		is(t, client.Reply(t.Context(), h.Code(), reply), nil)
		if got := next(t, h.replies); got != reply {
			t.Fatalf("got %q, want %q", got, reply)
		}
	}
}

func TestGuestsGetTheNewestInvite(t *testing.T) {
	client := servedClient(t)
	h := startHost(t, client, "key", 0, listing)
	is(t, next(t, h.status), nil)
	h.Update(rendezvous.Listing{Game: "game", Invite: "moved"})
	for deadline := time.Now().Add(10 * time.Second); inviteOf(t, client, h.Code()) != "moved"; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the invite did not change")
		}
	}
	if len(h.status) > 0 {
		t.Errorf("an update was reported as %v", <-h.status)
	}
}

func TestRoomEndsWithItsSession(t *testing.T) {
	client := servedClient(t)
	h := startHost(t, client, "key", 0, listing)
	is(t, next(t, h.status), nil)
	h.Close()
	_, _, err := client.LookUp(t.Context(), h.Code())
	is(t, err, rendezvous.ErrNoRoom)
}

func TestCodeOutlastsARestartOfTheServer(t *testing.T) {
	url, stop := serve(t, server.Config{}) // not in parallel: another test could take the port
	client := clientOf(t, url)
	h := startHost(t, client, "key", 0, listing)
	is(t, next(t, h.status), nil)
	is(t, client.Reply(t.Context(), h.Code(), "before"), nil)
	next(t, h.replies)

	stop()
	is(t, next(t, h.status), rendezvous.ErrUnreachable)
	serve(t, server.Config{HTTP: strings.TrimPrefix(url, "http://")})
	is(t, next(t, h.status), nil)
	is(t, client.Reply(t.Context(), h.Code(), "after"), nil)
	if got := next(t, h.replies); got != "after" {
		t.Errorf("got %q", got)
	}
}

func TestSuccessorWithTheKeyKeepsTheCode(t *testing.T) {
	client := servedClient(t)
	former := startHost(t, client, "key", 0, listing)
	is(t, next(t, former.status), nil)
	successor := startHost(t, client, "key", 1, rendezvous.Listing{Game: "game", Invite: "second"})
	is(t, next(t, successor.status), nil)
	is(t, next(t, former.status), rendezvous.ErrSuperseded)
	former.Close()

	if invite := inviteOf(t, client, former.Code()); invite != "second" {
		t.Errorf("the code leads to %q", invite)
	}
	is(t, client.Reply(t.Context(), former.Code(), "reply"), nil)
	next(t, successor.replies)
}

func TestListHasEveryPublicRoom(t *testing.T) {
	t.Parallel()
	url, _ := serve(t, server.Config{Limits: server.Limits{RoomsPerClient: 200}})
	client := clientOf(t, url)
	var want []rendezvous.Room
	for n := range 120 {
		l := rendezvous.Listing{Game: "game", Invite: "i", Name: fmt.Sprint("room ", n), Players: n, Capacity: 200, Locked: n%2 == 0, Public: n%10 != 0}
		h := startHost(t, client, l.Name, 0, l)
		if is(t, next(t, h.status), nil); l.Public {
			want = append(want, rendezvous.Room{Code: h.Code(), Game: l.Game, Name: l.Name, Players: n, Capacity: 200, Locked: l.Locked})
		}
	}
	slices.SortFunc(want, func(a, b rendezvous.Room) int { return strings.Compare(string(a.Code), string(b.Code)) })
	if got, err := client.List(t.Context(), "game"); !slices.Equal(got, want) {
		t.Errorf("got %d rooms of %d: %v", len(got), len(want), err)
	}
}

func TestGuessingEndsInBeingToldToWait(t *testing.T) {
	client := servedClient(t)
	err := rendezvous.ErrNoRoom
	for try := 0; try < 30 && errors.Is(err, rendezvous.ErrNoRoom); try++ {
		_, _, err = client.LookUp(t.Context(), "000-000-000")
	}
	if is(t, err, rendezvous.ErrBusy); !strings.Contains(err.Error(), "wrong room codes from this address; try again in 10s") {
		t.Error(err)
	}
}

func TestOnlyATrustedCertificateIsAccepted(t *testing.T) {
	t.Parallel()
	cert := testcert.New(t)
	url, _ := serve(t, server.Config{CertFile: cert.CertFile, KeyFile: cert.KeyFile})
	_, err := clientOf(t, url).Servers(t.Context())
	if is(t, err, rendezvous.ErrUnreachable); !strings.Contains(err.Error(), "certificate") {
		t.Error(err)
	}
	trusting, _ := rendezvous.NewClient(url, cert.Trust)
	if servers, err := trusting.Servers(t.Context()); err != nil || servers.Relay != servers.STUN[0] || servers.Lifetime != time.Hour {
		t.Errorf("%+v, %v", servers, err)
	}
}

func TestBadURLsAndCodesNeedNoServer(t *testing.T) {
	for _, url := range []string{"", "play.example.com", "ftp://play.example.com", "https://", "https://a:b@play.example.com", "http://%"} {
		_, err := rendezvous.NewClient(url, nil)
		is(t, err, rendezvous.ErrBadURL)
	}
	_, err := rendezvous.ParseCode("../../metrics")
	is(t, err, rendezvous.ErrBadCode)
}

func TestCodeIsFoundInASentence(t *testing.T) {
	if code, err := rendezvous.ParseCode("a face-to-face game at (k7m-2qx-9fd)!"); code != "K7M-2QX-9FD" {
		t.Errorf("%q, %v", code, err)
	}
}

func TestSilentServerIsGivenUpWithoutNamingTheRoom(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	is(t, err, nil)
	defer listener.Close()
	client := clientOf(t, "http://"+listener.Addr().String())
	client.SetTimeout(50 * time.Millisecond)
	_, _, err = client.LookUp(t.Context(), "K7M-2QX-9FD")
	if is(t, err, rendezvous.ErrUnreachable); !strings.Contains(err.Error(), "no answer") || strings.Contains(err.Error(), "K7M") {
		t.Error(err)
	}
}

func TestNonsenseIsNamed(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a web page":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"other JSON":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"stun":["nowhere"]}`) },
		"no such page": http.NotFound,
		"a redirect":   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"a flood":      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", 1<<20)) },
	} {
		t.Run(name, func(t *testing.T) {
			stranger := httptest.NewServer(handler)
			t.Cleanup(stranger.Close)
			client := clientOf(t, stranger.URL)
			_, err := client.Servers(t.Context())
			is(t, err, rendezvous.ErrNonsense)
			_, _, err = client.LookUp(t.Context(), "K7M-2QX-9FD")
			is(t, err, rendezvous.ErrNonsense)
			_, err = client.List(t.Context(), "game")
			is(t, err, rendezvous.ErrNonsense)
			is(t, next(t, startHost(t, client, "key", 0, listing).status), rendezvous.ErrNonsense)
		})
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(false, `{"code":"K7M-2QX-9FD","name":"\u001b[2J","invite":"i"}`)
	f.Add(false, `{"rooms":[{"code":"K7M-2QX-9FD","name":"a\nb"}],"more":true}`)
	f.Add(false, `{"stun":["a:1"],"turn":{"address":"a:1","username":"u","password":"p","ttl":-9223372036854775807}}`)
	f.Add(false, `{"replies":["r","\u001b[2J"],"after":2}`)
	f.Add(true, `{"error":"too_frequent","message":"\u001b[2J"}`)
	var mu sync.Mutex
	var status int
	var answer string
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	}))
	defer stranger.Close()
	client := clientOf(f, stranger.URL)
	f.Fuzz(func(t *testing.T, refuse bool, body string) {
		mu.Lock()
		if status, answer = http.StatusOK, body; refuse {
			status = http.StatusBadRequest
		}
		mu.Unlock()
		servers, _ := client.Servers(t.Context())
		rooms, _ := client.List(t.Context(), "game")
		room, invite, err := client.LookUp(t.Context(), "K7M-2QX-9FD")
		var replies []string
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hosting := client.HostOnce(ctx, func(reply string) { replies = append(replies, reply); cancel() })
		if shown := fmt.Sprint(servers, rooms, room, invite, err, replies, hosting); strings.ContainsAny(shown, "\x1b\n\r") {
			t.Errorf("unsafe to print: %q", shown)
		}
		if servers.Relay != "" && servers.Lifetime < time.Second {
			t.Errorf("credentials last %v", servers.Lifetime)
		}
	})
}
