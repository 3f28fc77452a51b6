package main

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

// A player is a user and their machine, which outlast crashes.
type player struct {
	seat    int
	user    tandem.UserID
	profile string
	// game is nil from a crash until restartAt.
	game      *game
	wires     *wires
	restartAt time.Time
}

// A veteran never crashes and never hosts, so what its session leaks adds up over
// the whole run.
func (p *player) veteran() bool { return p.seat%4 == 3 }

func (p *player) playing() bool { return p.game != nil && p.game.State() == tandem.StatePlaying }

// wires opens a session's sockets, so that a crash can close them behind its back.
type wires struct {
	// tap, if set, is shown what the session sends, on another goroutine.
	tap func([]byte)

	mu    sync.Mutex
	conns []*net.UDPConn // the first is the session's own
	dead  bool
}

func (w *wires) open(local netip.AddrPort) (net.PacketConn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead {
		return nil, net.ErrClosed
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(local))
	if err != nil {
		return nil, err
	}
	if w.conns = append(w.conns, conn); w.tap != nil {
		return tapped{conn, w.tap}, nil
	}
	return conn, nil
}

func (w *wires) addr() *net.UDPAddr {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.conns[0].LocalAddr().(*net.UDPAddr)
}

func (w *wires) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dead = true
	for _, conn := range w.conns {
		conn.Close()
	}
}

// start hosts if nobody has yet, joins if the player is new, and else rejoins.
func (s *soak) start(p *player, tap func([]byte)) (err error) {
	if p.profile == "" {
		if p.profile, err = os.MkdirTemp(s.folder, ""); err != nil {
			return err
		}
	}
	g := newGame(s)
	p.wires = &wires{tap: tap}
	ctx, world, options := context.Background(), arche.Bind(&g.world), []tandem.Option{
		tandem.WithListen("127.0.0.1:0"), tandem.WithSTUN(), tandem.WithSockets(p.wires.open), tandem.WithProfile(p.profile),
		tandem.WithTickRate(s.rate), tandem.WithPlayerLimit(s.config.players + 2), tandem.WithStandbys(s.mayHost),
	}
	switch {
	case s.invite == "":
		g.Session, err = tandem.Host(ctx, world, schema, options...)
	case p.user == "":
		g.Session, err = tandem.Join(ctx, world, schema, s.invite, options...)
	default:
		g.Session, err = tandem.Rejoin(ctx, world, schema, options...)
	}
	if err == nil {
		p.game, p.user = g, g.Me()
	}
	return err
}

func (s *soak) mayHost(user tandem.UserID) bool {
	return slices.ContainsFunc(s.players, func(p *player) bool { return p.user == user && !p.veteran() })
}

// kill does what the death of a process does: the sockets close with no farewell,
// and the disk stays as it is. The next life gets a copy of the profile, because
// the old session must still be closed, and would tidy its own.
func (s *soak) kill(p *player, down time.Duration) error {
	p.wires.cut()
	old := p.profile
	var err error
	if p.profile, err = os.MkdirTemp(s.folder, ""); err == nil {
		err = errors.Join(copyFile(old, p.profile, "identity"), copyFile(old, p.profile, "ticket"))
	}
	s.discard(p.game, old)
	p.game, p.restartAt = nil, time.Now().Add(down)
	return err
}

// discard closes a game off the loop, since that may take half a second.
func (s *soak) discard(g *game, profile string) {
	s.closing.Go(func() {
		if err := errors.Join(g.Close(), os.RemoveAll(profile)); err != nil {
			s.fault("closing a session: %w", err)
		}
	})
}

func copyFile(from, to, name string) error {
	data, err := os.ReadFile(filepath.Join(from, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // Rejoin will say so
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, name), data, 0o600)
}

// tick runs one tick of a player's game.
func (s *soak) tick(p *player) {
	g := p.game
	for _, event := range g.Receive() {
		switch event.Kind {
		case tandem.EventInvite:
			s.invite = event.Code
		case tandem.EventMessage:
			if r, _ := tandem.OpenMessage(remarks, event); !g.hear(event.User, r) {
				s.fault("player %d heard a message twice, or out of order", p.seat)
			}
			s.messages++
		case tandem.EventOwnerChanged:
			if g.IsHost() {
				s.transfers++
			}
		case tandem.EventHostChanged:
			if g.IsHost() {
				s.migrations++
			}
		case tandem.EventDropped, tandem.EventHostLost:
			if s.crash+s.hostCrash == 0 {
				s.fault("player %d reports %v, though nobody crashed", p.seat, event.Kind)
			}
		case tandem.EventWarning:
			// A starved machine can leave a host unheard for long enough, and a host's own
			// plain entities are meant to go with it.
			if errors.Is(event.Err, tandem.ErrNoMajority) || errors.Is(event.Err, tandem.ErrGaveWay) || errors.Is(event.Err, tandem.ErrWentWithHost) {
				s.note("player %d: %v", p.seat, event.Err)
			} else {
				s.fault("player %d was warned: %w", p.seat, event.Err)
			}
		case tandem.EventEnded:
			s.fault("player %d's session ended: %w", p.seat, event.Err)
			s.check(p, s.kill(p, time.Second))
			return
		}
	}
	if s.active && p.playing() && p != s.visitor {
		g.move()
		if s.random.Float64()*float64(s.rate) < s.churn {
			s.check(p, g.churn())
		}
	}
	s.check(p, g.Send())
}
