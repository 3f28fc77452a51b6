package foreign

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

// address is a net.Addr, but no *net.UDPAddr.
type address string

func (address) Network() string  { return "pipe" }
func (a address) String() string { return string(a) }

// pipe is one end of two channels. It has no deadlines.
type pipe struct {
	local, remote address
	in, out       chan []byte
	closed        chan struct{}
	once          sync.Once
}

func pipes(a, b address) (*pipe, *pipe) {
	there, back := make(chan []byte, 256), make(chan []byte, 256)
	return &pipe{local: a, remote: b, in: back, out: there, closed: make(chan struct{})},
		&pipe{local: b, remote: a, in: there, out: back, closed: make(chan struct{})}
}

func (p *pipe) ReadFrom(b []byte) (int, net.Addr, error) {
	select {
	case data := <-p.in:
		return copy(b, data), p.remote, nil
	case <-p.closed:
		return 0, nil, net.ErrClosed
	}
}

func (p *pipe) WriteTo(b []byte, to net.Addr) (int, error) {
	if to.String() == p.remote.String() {
		select {
		case p.out <- bytes.Clone(b):
		default:
		}
	}
	return len(b), nil
}

func (p *pipe) Close() error                   { p.once.Do(func() { close(p.closed) }); return nil }
func (p *pipe) LocalAddr() net.Addr            { return p.local }
func (*pipe) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*pipe) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*pipe) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

// options give a session the pipe, and refuse it any other socket.
func (p *pipe) options(t *testing.T) []tandem.Option {
	opened := false
	options := []tandem.Option{tandem.WithSTUN(), tandem.WithSockets(func(netip.AddrPort) (net.PacketConn, error) {
		if opened {
			return nil, errors.ErrUnsupported
		}
		opened = true
		return p, nil
	})}
	if runtime.GOOS == "js" {
		return options // where the default profile is in memory
	}
	return append(options, tandem.WithProfile(t.TempDir()))
}

type score struct{ Points int }

func total(world *ecs.World) (points int) {
	for query := generic.NewFilter1[score]().Query(world); query.Next(); {
		points += query.Get().Points
	}
	return points
}

func TestASessionRunsOnAnyPacketConn(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var sessions []*tandem.Session[ecs.Entity]
	var invite string
	playUntil := func(what string, done func() bool) {
		t.Helper()
		// js/wasm has one thread, and the sleep is what lets the other goroutines have it.
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
			for _, session := range sessions {
				for _, event := range session.Receive() {
					if event.Kind == tandem.EventInvite {
						invite = event.Code
					}
				}
				check(session.Send())
			}
			if time.Now().After(deadline) {
				t.Fatal("still waiting for", what)
			}
		}
	}

	schema := tandem.NewSchema("pipes")
	tandem.Replicate[score](schema)
	hostEnd, guestEnd := pipes("192.0.2.1:1", "192.0.2.2:2")
	hostWorld, guestWorld := ecs.NewWorld(), ecs.NewWorld()
	host, err := tandem.Host(t.Context(), arche.Bind(&hostWorld), schema, hostEnd.options(t)...)
	check(err)
	sessions = append(sessions, host)
	playUntil("the invite", func() bool { return invite != "" })
	guest, err := tandem.Join(t.Context(), arche.Bind(&guestWorld), schema, invite, guestEnd.options(t)...)
	check(err)
	sessions = append(sessions, guest)
	playUntil("the guest", func() bool { return guest.State() == tandem.StatePlaying })

	for _, world := range []*ecs.World{&hostWorld, &guestWorld} {
		scores := generic.NewMap2[score, tandem.Synced](world)
		entity, before := scores.New(), total(world)
		for _, points := range []int{7, 30} {
			mine, _ := scores.Get(entity)
			mine.Points = points
			playUntil("a score", func() bool { return total(&hostWorld) == before+points && total(&guestWorld) == before+points })
		}
	}

	check(errors.Join(guest.Close(), host.Close()))
	for _, end := range []*pipe{hostEnd, guestEnd} {
		select {
		case <-end.closed:
		default:
			t.Errorf("%s is left open", end.local)
		}
	}
}
