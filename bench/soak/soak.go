package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// patience is how long joining, electing or agreeing may take on a starved machine.
	patience = time.Minute
	// maxFaults ends a run that has gone wrong.
	maxFaults = 20
)

// tally is what happened in a run.
type tally struct {
	spawns, despawns, transfers, messages int
	crashes, hostCrashes, migrations      int
	ticks, visits                         int
	slowestVisit                          time.Duration
}

// A soak runs every player's game on one goroutine.
type soak struct {
	config
	tally
	out     io.Writer
	folder  string
	random  *rand.Rand
	began   time.Time
	ticker  *time.Ticker
	closing sync.WaitGroup

	players []*player
	visitor *player // a new guest during a flood
	invite  string
	lives   int32
	active  bool // the games change their worlds

	mu     sync.Mutex
	faults []error
}

func run(ctx context.Context, c config, out io.Writer) (tally, error) {
	folder, err := os.MkdirTemp("", "tandem-soak")
	if err != nil {
		return tally{}, err
	}
	defer os.RemoveAll(folder)
	s := &soak{config: c, out: out, folder: folder, random: rand.New(rand.NewPCG(c.seed, 0)), began: time.Now()}
	s.ticker = time.NewTicker(time.Second / time.Duration(c.rate))
	defer s.ticker.Stop()
	// The runtime opens descriptors of its own along with the first socket.
	if first, err := net.ListenPacket("udp", "127.0.0.1:0"); err == nil {
		first.Close()
	}
	before := measure()

	var f *flood
	if c.flood > 0 {
		f = new(flood)
	}
	if s.gather(f) {
		s.play(ctx, f)
		s.agree()
	}
	for _, p := range s.everyone() {
		if p.game != nil {
			p.wires.cut() // or each host would hand over to the next
			s.discard(p.game, p.profile)
			p.game = nil
		}
	}
	s.closing.Wait()
	s.expectReturnTo(before)
	return s.tally, errors.Join(s.faults...)
}

func (s *soak) note(format string, args ...any) {
	fmt.Fprintf(s.out, "%7v  %s\n", time.Since(s.began).Round(time.Second), fmt.Sprintf(format, args...))
}

func (s *soak) fault(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.faults) < maxFaults {
		s.faults = append(s.faults, fmt.Errorf("at %v: %w", time.Since(s.began).Round(time.Second), fmt.Errorf(format, args...)))
	}
}

func (s *soak) hopeless() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.faults) == maxFaults
}

func (s *soak) check(p *player, err error) {
	if err != nil {
		s.fault("player %d: %w", p.seat, err)
	}
}

func (s *soak) everyone() []*player {
	if s.visitor == nil {
		return s.players
	}
	return append(slices.Clip(s.players), s.visitor)
}

// step waits for the next tick, and runs it on every machine.
func (s *soak) step() {
	now := <-s.ticker.C
	for _, p := range s.everyone() {
		if p.game == nil && now.After(p.restartAt) {
			s.check(p, s.start(p, nil))
		}
		if p.game != nil {
			s.tick(p)
		}
	}
}

// until steps until something is so, and reports whether that was in time.
func (s *soak) until(what string, done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); s.step() {
		if time.Now().After(deadline) || s.hopeless() {
			s.fault("gave up waiting until %s:\n%s", what, s.describe())
			return false
		}
	}
	return true
}

func (s *soak) describe() string {
	var text strings.Builder
	for _, p := range s.players {
		if g := p.game; g != nil {
			fmt.Fprintf(&text, "  player %2d: %v, hosts: %t, %d entities, %d avatars, hash %016x, delivered: %t\n",
				p.seat, g.State(), g.IsHost(), g.Stats().Entities, g.avatars(), g.Hash(), g.Delivered())
		}
	}
	return text.String()
}

// host returns the one player who hosts, or nil if none or several do.
func (s *soak) host() (host *player) {
	for _, p := range s.players {
		if p.game != nil && p.game.IsHost() {
			if host != nil {
				return nil
			}
			host = p
		}
	}
	return host
}

// absent counts the players who are down or on their way back.
func (s *soak) absent() (count int) {
	for _, p := range s.players {
		if !p.playing() {
			count++
		}
	}
	return count
}

// gather brings everyone in and fills the world. A flood overhears one guest.
func (s *soak) gather(f *flood) bool {
	for seat := range s.config.players {
		p := &player{seat: seat}
		var tap func([]byte)
		if f != nil && seat == 1 {
			tap = f.overhear
		}
		if err := s.start(p, tap); err != nil {
			s.check(p, err)
			return false
		}
		s.players = append(s.players, p)
		p.game.spawnAvatar(seat)
		if !s.until("there is an invite", func() bool { return s.invite != "" }) {
			return false
		}
	}
	if !s.until("all have joined", func() bool { return s.absent() == 0 }) {
		return false
	}
	for _, p := range s.players {
		p.game.populate()
	}
	return s.until("all hold the first world", s.agreed)
}

func (s *soak) play(ctx context.Context, f *flood) {
	s.note("%d players, %d entities, %d ticks a second, %g%% moving", len(s.players), s.entities, s.rate, 100*s.moving)
	if f != nil {
		if err := f.start(s); err != nil {
			s.fault("starting the flood: %w", err)
			return
		}
		defer f.finish(s)
	}
	s.began, s.active, s.tally = time.Now(), true, tally{}
	defer func() { s.active = false }()
	var samples []sample
	nextCrash, nextHostCrash, hostSeen := s.crash, s.hostCrash, time.Duration(0)
	for now := time.Duration(0); now < s.length && ctx.Err() == nil && !s.hopeless(); now = time.Since(s.began) {
		s.step()
		s.ticks++
		if len(samples) < sampleCount && now >= s.length*time.Duration(len(samples)+1)/(sampleCount+1) {
			samples = append(samples, s.sample(len(samples)))
		}
		if f != nil {
			f.visit(s)
		}
		host := s.host()
		if host != nil {
			hostSeen = now
		}
		switch {
		case now-hostSeen > patience:
			s.fault("there has not been exactly one host for %v:\n%s", patience, s.describe())
			return
		case host == nil:
		case s.hostCrash > 0 && now >= nextHostCrash:
			if s.canElect(host) {
				s.crashPlayer(host)
				s.hostCrashes++
				nextHostCrash = now + s.hostCrash
			}
		case s.crash > 0 && now >= nextCrash:
			if p := s.players[s.random.IntN(len(s.players))]; p != host && !p.veteran() && p.game != nil && s.absent() <= (len(s.players)-1)/4 {
				s.crashPlayer(p)
				nextCrash = now + s.crash
			}
		}
	}
	s.note("%.1f ticks a second; %d spawns, %d despawns, %d transfers, %d messages heard",
		float64(s.ticks)/time.Since(s.began).Seconds(), s.spawns, s.despawns, s.transfers, s.messages)
	s.note("%d crashes, %d of them the host's; %d changes of host", s.crashes, s.hostCrashes, s.migrations)
	s.expectFlat(samples)
}

// canElect reports whether a standby and a majority of the voters would outlive
// the host. Five voters can spare one more.
func (s *soak) canElect(host *player) bool {
	spare, standbys := min(len(s.players)/5, 1), host.game.Standbys()
	return s.absent() <= spare && host.game.HasMajority() &&
		slices.ContainsFunc(s.players, func(p *player) bool { return p.playing() && slices.Contains(standbys, p.user) })
}

// crashPlayer keeps a player down for up to twice the time between crashes. By
// default, some are back before their connection has timed out, and some after.
func (s *soak) crashPlayer(p *player) {
	s.check(p, s.kill(p, time.Duration(s.random.Int64N(int64(2*s.crash+1)))))
	s.crashes++
}

// agreed reports whether all play under one host, with all delivered, equal
// worlds and every avatar back with its user.
func (s *soak) agreed() bool {
	host := s.host()
	if host == nil || s.absent() > 0 || slices.ContainsFunc(s.players, func(p *player) bool { return !p.game.Delivered() }) {
		return false
	}
	hash := host.game.Hash()
	return !slices.ContainsFunc(s.players, func(p *player) bool {
		return p.game.Info().Host != host.user || p.game.avatars() != len(s.players) || p.game.Hash() != hash
	})
}

func (s *soak) agree() {
	if s.until("all agree", s.agreed) {
		host := s.host().game
		s.note("all %d agree: %d entities, hash %016x", len(s.players), host.Stats().Entities, host.Hash())
	}
}
