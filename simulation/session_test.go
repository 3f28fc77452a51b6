package simulation

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/internal/simnet"
)

var (
	seeds      = flag.Uint64("seeds", 24, "how many sessions to play")
	traceLines = flag.Int("steps", 25, "how many of a failed session's last steps to print")
)

const (
	tickLength = time.Second / 60
	playFor    = 15 * time.Second
	// healFor outlasts a timeout, an election and a rejoin, several times over.
	healFor = 90 * time.Second
)

type (
	// Stamp and Place are written together, with one number that is never used again.
	Stamp struct{ N int32 }
	Place struct {
		X float32 `tandem:"step=1"`
	}
	Tag    struct{ Text string }
	Secret struct {
		N int32 `tandem:"owner"`
	}
	Link struct{ To ecs.Entity }
	// Letter is numbered by one run of one player's game.
	Letter struct{ Run, N int32 }
)

// rules are one kind of game.
type rules struct {
	schema  *tandem.Schema
	letter  *tandem.Message[Letter]
	secrets bool
}

func newRules(secrets bool) rules {
	r := rules{schema: tandem.NewSchema("simulation"), secrets: secrets}
	r.letter = tandem.NewMessage[Letter](r.schema)
	tandem.Replicate[Stamp](r.schema)
	tandem.Replicate[Place](r.schema)
	tandem.Replicate[Tag](r.schema)
	tandem.Replicate[Link](r.schema)
	if secrets {
		tandem.Replicate[Secret](r.schema)
	}
	return r
}

// A game without secrets migrates. One with them has a single host, which comes
// back from its saves.
var games = [...]rules{newRules(false), newRules(false), newRules(true)}

// session is one seed's players, and what they have done.
type session struct {
	t *testing.T
	rules
	random  *rand.Rand
	net     *simnet.Network
	players []*player
	invite  string
	save    string
	runs    int32
	trace   []string
	ledger
}

// These seeds once left a guest refusing the only host that was still alive.
func TestSessionsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{810, 1591} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newSession(t, seed).play() })
	}
}

func TestSessions(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			newSession(t, seed).play()
		})
	}
}

func newSession(t *testing.T, seed uint64) *session {
	s := &session{
		t: t, rules: games[seed%uint64(len(games))], random: rand.New(rand.NewPCG(seed, 0)),
		net: simnet.New(seed), ledger: newLedger(),
	}
	if s.secrets {
		s.save = filepath.Join(t.TempDir(), "save")
	}
	// Most sessions are small, as most games are.
	for i := range 2 + s.random.IntN(1+s.random.IntN(1+s.random.IntN(15))) + 12*(s.random.IntN(20)/19) {
		if i < 16 {
			s.players = append(s.players, s.newPlayer(i))
		}
	}
	return s
}

func (s *session) play() {
	s.net.SetDefault(s.randomLink())
	s.players[0].host()
	for s.net.Elapsed() < playFor {
		if s.random.IntN(60) == 0 {
			s.disturbNetwork()
		}
		if s.random.IntN(40) == 0 {
			s.disturb(s.anyPlayer())
		}
		for _, p := range s.players {
			if !p.begun && s.invite != "" && s.random.IntN(40) == 0 {
				p.start()
			}
		}
		s.tick(true)
	}
	s.heal()
}

func (s *session) tick(acting bool) {
	for _, p := range s.players {
		p.tick(acting)
	}
	s.checkTick()
	s.net.Advance(tickLength)
}

// heal mends everything, does what the players would, and waits for agreement.
func (s *session) heal() {
	s.note("healed")
	s.net.HealAll()
	s.net.SetDefault(simnet.Link{Delay: 10 * time.Millisecond})
	for _, p := range s.players {
		p.stalledUntil = 0
	}
	var err error
	for quiet, start := 0, s.net.Elapsed(); quiet < 30; s.tick(false) {
		if s.net.Elapsed()-start > healFor {
			s.fail("no agreement after healing: %v", err)
		}
		if !s.rescue() {
			s.t.Skip("every peer that held the world has gone")
		}
		if err = s.disagreement(); err != nil {
			quiet = 0
		} else {
			quiet++
		}
	}
	s.checkAtRest()
}

func (s *session) anyPlayer() *player { return s.players[s.random.IntN(len(s.players))] }

func (s *session) note(format string, args ...any) {
	s.trace = append(s.trace, fmt.Sprintf("%7.3fs ", s.net.Elapsed().Seconds())+fmt.Sprintf(format, args...))
}

func (s *session) fail(format string, args ...any) {
	s.t.Helper()
	s.note(format, args...)
	s.t.Fatalf("%d players, secrets %v:\n%s", len(s.players), s.secrets, strings.Join(s.trace[max(len(s.trace)-*traceLines, 0):], "\n"))
}

// expect fails on any error but those allowed.
func (s *session) expect(err error, allowed ...error) {
	s.t.Helper()
	for _, a := range allowed {
		if errors.Is(err, a) {
			return
		}
	}
	if err != nil {
		s.fail("%v", err)
	}
}
