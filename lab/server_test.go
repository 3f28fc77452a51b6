//go:build lab

package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"go.uber.org/goleak"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

const rendezvousURL = "http://198.18.0.1:8080"

// startRendezvous runs `tandem serve` with its default limits, beside the lab's coturn.
func startRendezvous(t *testing.T, l *Lab, flags ...string) (stop func(syscall.Signal)) {
	t.Helper()
	command := []string{filepath.Join(programs, "tandem"), "serve", "-udp", "198.18.0.1:4478,198.18.0.1:4479", "-drain", "100ms"}
	cmd := l.Command("net", append(command, flags...)...)
	output, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func(signal syscall.Signal) {
		if cmd.ProcessState != nil {
			return
		}
		_ = cmd.Process.Signal(signal)
		if err := cmd.Wait(); err != nil && signal == syscall.SIGTERM {
			t.Errorf("the server did not stop cleanly: %v", err)
		}
	}
	t.Cleanup(func() { stop(syscall.SIGTERM) })
	if line, _ := bufio.NewReader(output).ReadString('\n'); !strings.Contains(line, "serving") {
		t.Fatalf("the server said %q", line)
	}
	return stop
}

func TestPairsPlayThroughTheServerWithinThreeSeconds(t *testing.T) {
	t.Parallel()
	kinds := []string{"linux", "symmetric"}
	if Long() {
		kinds = []string{"open", "full", "restricted", "port-restricted", "linux", "symmetric"}
	}
	var sites []string
	for i, kind := range kinds {
		sites = append(sites, fmt.Sprintf("h%d=%s", i, kind), fmt.Sprintf("g%d=%s", i, kind))
	}
	l := Up(t, sites...)
	startRendezvous(t, l)
	for h, hostKind := range kinds {
		for g, guestKind := range kinds {
			host := startGame(t, l, fmt.Sprint("h", h), gamePlan{Server: rendezvousURL})
			guest := startGame(t, l, fmt.Sprint("g", g), gamePlan{Server: rendezvousURL, Join: host.next("invite").Text})
			began, playing := guest.next("started").At, guest.heardAfter(time.Time{})
			took := playing.At.Sub(began).Round(time.Millisecond)
			t.Logf("host %-15s guest %-15s %-6s %v", hostKind, guestKind, playing.Text, took)
			if took > Limit(3*time.Second) {
				t.Error("that took over 3 s")
			}
			guest.never("reply", "warning")
			guest.quit()
			host.quit()
		}
	}
}

func TestServerSignalsANewAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, kinds, mover string
		flags              []string
	}{
		{"guest moves", "port-restricted", "b", []string{"-no-relay"}},
		{"host moves", "port-restricted", "a", []string{"-no-relay"}},
		{"relayed guest moves", "symmetric", "b", nil},
		{"relayed host moves", "symmetric", "a", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := Up(t, "a="+c.kinds, "b="+c.kinds)
			startRendezvous(t, l, c.flags...)
			host := startGame(t, l, "a", gamePlan{Server: rendezvousURL})
			guest := startGame(t, l, "b", gamePlan{Server: rendezvousURL, Join: host.next("invite").Text})
			guest.heardAfter(time.Time{})
			time.Sleep(1500 * time.Millisecond) // for the path to settle
			began := time.Now()
			l.Do("move", c.mover)
			moved := time.Now().Add(200 * time.Millisecond) // by when nothing is in flight
			took := max(host.heardAfter(moved).At.Sub(began), guest.heardAfter(moved).At.Sub(began))
			t.Log("playing again after", took.Round(time.Millisecond))
			if took > Limit(5*time.Second) {
				t.Error("that took over 5 s")
			}
			guest.never("reply", "ended")
		})
	}
}

func TestDirectGameDoesNotNeedItsServer(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=port-restricted", "b=port-restricted", "c=symmetric")
	stop := startRendezvous(t, l)
	host := startGame(t, l, "a", gamePlan{Server: rendezvousURL})
	code := host.next("invite").Text
	guest := startGame(t, l, "b", gamePlan{Server: rendezvousURL, Join: code})
	guest.until("a direct path", func(n gameNews) bool { return n.Kind == "heard" && n.Text == "direct" })
	time.Sleep(500 * time.Millisecond) // for the host to take it too

	stop(syscall.SIGKILL)
	host.next("warning")
	guest.heardAfter(time.Now().Add(2 * time.Second))
	guest.never("host lost")

	startRendezvous(t, l)
	host.until("the same code", func(n gameNews) bool { return n.Kind == "invite" && n.Text == code })
	startGame(t, l, "c", gamePlan{Server: rendezvousURL, Join: code, NoProbing: true}).heardAfter(time.Time{})
}

func TestRelayedGameComesBackWithItsServer(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=symmetric", "b=symmetric")
	stop := startRendezvous(t, l)
	host := startGame(t, l, "a", gamePlan{Server: rendezvousURL})
	guest := startGame(t, l, "b", gamePlan{Server: rendezvousURL, Join: host.next("invite").Text})
	guest.heardAfter(time.Time{})
	stop(syscall.SIGTERM)
	startRendezvous(t, l)
	back := time.Now()
	t.Log("playing again after", guest.heardAfter(back.Add(200*time.Millisecond)).At.Sub(back).Round(time.Millisecond))
}

func TestRoomCodeOutlivesAKilledHost(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=port-restricted", "b=port-restricted", "c=port-restricted", "d=port-restricted")
	startRendezvous(t, l)
	host := startGame(t, l, "a", gamePlan{Server: rendezvousURL})
	plan := gamePlan{Server: rendezvousURL, Join: host.next("invite").Text}
	guests := []*game{startGame(t, l, "b", plan), startGame(t, l, "c", plan)}
	for _, guest := range guests {
		guest.heardAfter(time.Time{})
	}
	time.Sleep(3 * time.Second) // for both to become standbys and voters
	host.kill()
	for _, guest := range guests {
		guest.next("host changed")
	}
	startGame(t, l, "d", plan).heardAfter(time.Time{})
}

func TestWithoutProbingOrARelayAFailedJoinSaysWhy(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=port-restricted", "b=symmetric")
	startRendezvous(t, l, "-no-relay")
	plan := gamePlan{Server: rendezvousURL, NoProbing: true, Timeout: 4 * time.Second}
	plan.Join = startGame(t, l, "a", plan).next("invite").Text
	expectWords(t, startGame(t, l, "b", plan).next("ended").Text, "did not answer", "symmetric NAT", "relay")
}

func TestJoinNamesAServerThatNeverAnswers(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=full")
	l.Do("cut", "a")
	guest := startGame(t, l, "a", gamePlan{Server: rendezvousURL, STUN: []string{STUN1}, Join: "K7M-2QX-9FD"})
	began, ended := guest.next("started"), guest.next("ended")
	if expectWords(t, ended.Text, "cannot reach the rendezvous server"); ended.At.Sub(began.At) > 6*time.Second {
		t.Error("that took", ended.At.Sub(began.At))
	}
}

func expectWords(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

// The rest of this file is a small game on the public API. The test binary runs
// as that game when gameVariable holds a plan.
const gameVariable = "TANDEM_LAB_GAME"

type gamePlan struct {
	Profile            string
	Join               string // a code; without one it hosts
	Server             string
	STUN               []string
	NoProbing, MapPort bool
	Timeout            time.Duration
	LAN                string
	Browse             bool          // only report the LAN's listings
	Lease              time.Duration // only map port 4000, with this lease
}

// gameNews is a line of the game's output. Its Kind is an event's, or "started",
// or "heard" when the other player's counter has moved, with the path as Text.
type gameNews struct {
	Kind, Text string
	At         time.Time
	Listings   []tandem.Listing
}

type gameCounter struct{ Ticks int32 }

func init() {
	encoded := os.Getenv(gameVariable)
	if encoded == "" {
		return
	}
	var plan gamePlan
	if err := json.Unmarshal([]byte(encoded), &plan); err != nil {
		log.Fatal(err)
	}
	ctx, quit := context.WithTimeout(context.Background(), 3*time.Minute)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		quit()
	}()
	before := goleak.IgnoreCurrent()
	if err := errors.Join(plan.run(ctx), goleak.Find(before)); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func report(news gameNews) {
	news.At = time.Now()
	_ = json.NewEncoder(os.Stdout).Encode(news)
}

func (p gamePlan) options() []tandem.Option {
	options := []tandem.Option{tandem.WithProfile(p.Profile), tandem.WithConnectTimeout(p.Timeout)}
	add := func(wanted bool, option tandem.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	add(p.Server != "", tandem.WithServer(p.Server))
	add(p.Server == "" || p.STUN != nil, tandem.WithSTUN(p.STUN...))
	add(p.NoProbing, tandem.WithoutProbing())
	add(p.MapPort, tandem.WithPortMapping())
	add(p.LAN != "", tandem.WithLAN(p.LAN))
	return options
}

func (p gamePlan) run(ctx context.Context) (err error) {
	schema, world := tandem.NewSchema("lab"), ecs.NewWorld()
	tandem.Replicate[gameCounter](schema)
	var session *tandem.Session[ecs.Entity]
	switch report(gameNews{Kind: "started"}); {
	case p.Browse:
		return reportListings(ctx, schema)
	case p.Lease != 0:
		return reportMapping(ctx, p.Lease)
	case p.Join != "":
		session, err = tandem.Join(ctx, arche.Bind(&world), schema, p.Join, p.options()...)
	default:
		session, err = tandem.Host(ctx, arche.Bind(&world), schema, p.options()...)
	}
	if err != nil {
		return err
	}
	counter, mine := ecs.ComponentID[gameCounter](&world), ecs.ComponentID[tandem.Mine](&world)
	world.NewEntity(counter, ecs.ComponentID[tandem.Synced](&world), ecs.ComponentID[tandem.Recoverable](&world))
	var heard int32
	for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
		for _, event := range session.Receive() {
			news := gameNews{Kind: event.Kind.String(), Text: event.Code}
			if event.Err != nil {
				news.Text = event.Err.Error()
			}
			report(news)
		}
		var theirs int32
		for query := world.Query(ecs.All(counter)); query.Next(); {
			if c := (*gameCounter)(query.Get(counter)); query.Has(mine) {
				c.Ticks++
			} else {
				theirs += c.Ticks
			}
		}
		if peers := session.Stats().Peers; theirs > heard && len(peers) > 0 && session.State() == tandem.StatePlaying {
			report(gameNews{Kind: "heard", Text: peers[0].Path})
		}
		heard = theirs
		_ = session.Send() // an event has told of the end
	}
	return session.Close()
}

// game is that game, as a test sees it.
type game struct {
	t     *testing.T
	cmd   *exec.Cmd
	input io.Closer
	read  sync.WaitGroup

	mu   sync.Mutex
	news []gameNews
	seen int
}

func startGame(t *testing.T, l *Lab, site string, plan gamePlan) *game {
	t.Helper()
	plan.Profile = t.TempDir()
	self, _ := os.Executable()
	encoded, _ := json.Marshal(plan)
	g := &game{t: t, cmd: l.Command(site, self)}
	g.cmd.Env, g.cmd.Stderr = append(g.cmd.Env, gameVariable+"="+string(encoded)), os.Stderr
	g.input, _ = g.cmd.StdinPipe()
	output, _ := g.cmd.StdoutPipe()
	if err := g.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.kill)
	g.read.Go(func() {
		for lines := json.NewDecoder(output); ; {
			var news gameNews
			if lines.Decode(&news) != nil {
				return
			}
			g.mu.Lock()
			g.news = append(g.news, news)
			g.mu.Unlock()
		}
	})
	return g
}

func (g *game) kill() {
	_ = g.cmd.Process.Kill() // it may have quit
	g.read.Wait()
	_ = g.cmd.Wait()
}

func (g *game) quit() {
	g.t.Helper()
	defer time.AfterFunc(5*time.Second, func() { _ = g.cmd.Process.Kill() }).Stop()
	g.input.Close()
	g.read.Wait()
	if err := g.cmd.Wait(); err != nil {
		g.t.Errorf("the game did not close cleanly: %v", err)
	}
}

// until returns the next news that matches, and passes over the rest.
func (g *game) until(what string, match func(gameNews) bool) gameNews {
	g.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		g.mu.Lock()
		news := g.news
		g.mu.Unlock()
		for g.seen < len(news) {
			if g.seen++; match(news[g.seen-1]) {
				return news[g.seen-1]
			}
		}
		if time.Now().After(deadline) {
			g.t.Fatalf("never %s, but %v", what, slices.DeleteFunc(slices.Clone(news), func(n gameNews) bool { return n.Kind == "heard" }))
		}
	}
}

func (g *game) next(kind string) gameNews {
	g.t.Helper()
	return g.until(kind, func(n gameNews) bool { return n.Kind == kind })
}

func (g *game) heardAfter(at time.Time) gameNews {
	g.t.Helper()
	return g.until("heard from the other player", func(n gameNews) bool { return n.Kind == "heard" && n.At.After(at) })
}

func (g *game) never(kinds ...string) {
	g.t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, news := range g.news {
		if slices.Contains(kinds, news.Kind) {
			g.t.Errorf("unexpected %s: %s", news.Kind, news.Text)
		}
	}
}
