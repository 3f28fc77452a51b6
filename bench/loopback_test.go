package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

type session = tandem.Session[ecs.Entity]

// loopback is the field on real sockets, ticking in step.
type loopback struct {
	b       *testing.B
	host    *session
	clients []*session
	field   *field
	invite  string
}

func (l *loopback) options() []tandem.Option {
	return []tandem.Option{
		tandem.WithListen("127.0.0.1:0"), tandem.WithSTUN(), tandem.WithProfile(l.b.TempDir()),
		tandem.WithSendBudget(tandem.Unlimited), tandem.WithPlayerLimit(1000),
	}
}

func newLoopback(b *testing.B, s scene) *loopback {
	schema, world := newSchema(false), ecs.NewWorld()
	l := &loopback{b: b, field: newField(&world, s)}
	var err error
	l.host, err = tandem.Host(b.Context(), arche.Bind(&world), schema, l.options()...)
	check(b, err)
	b.Cleanup(func() { l.host.Close() })
	l.until(func() bool { return l.invite != "" })
	for range s.clients {
		world := ecs.NewWorld()
		client, err := tandem.Join(b.Context(), arche.Bind(&world), schema, l.invite, l.options()...)
		check(b, err)
		b.Cleanup(func() { client.Close() })
		l.clients = append(l.clients, client)
	}
	l.until(func() bool {
		return !slices.ContainsFunc(l.clients, func(c *session) bool { return c.State() != tandem.StatePlaying })
	})
	return l
}

func (l *loopback) until(done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			l.b.Fatal("not connected after a minute")
		}
		for _, s := range append(slices.Clip(l.clients), l.host) {
			for _, event := range s.Receive() {
				if s == l.host && event.Kind == tandem.EventInvite {
					l.invite = event.Code
				}
			}
			check(l.b, s.Send())
		}
	}
}

// tick returns the time that the host's game loop spent in Receive and Send.
func (l *loopback) tick() (busy time.Duration) {
	start := time.Now()
	events := l.host.Receive()
	busy = time.Since(start)
	l.field.update(events)
	start = time.Now()
	check(l.b, l.host.Send())
	busy += time.Since(start)

	for _, client := range l.clients {
		// Even loopback may lose a datagram, so a client waits no longer than a real tick.
		for client.Receive(); client.Tick() != l.host.Tick() && time.Since(start) < time.Second/hz; client.Receive() {
			runtime.Gosched()
		}
		check(l.b, client.Send())
	}
	return busy
}

// BenchmarkLoopback is the host's game loop with its system calls. The clients
// share the process and its caches, and their allocations count too.
func BenchmarkLoopback(b *testing.B) {
	for _, percent := range []int{10, 100} {
		for _, clients := range []int{1, 16} {
			b.Run(fmt.Sprintf("entities=10000/moving=%d/clients=%d", percent, clients), func(b *testing.B) {
				l := newLoopback(b, scene{entities: 10000, percent: percent, clients: clients})
				for range 4 * warmTicks {
					l.tick()
				}
				watch := newStopwatch()
				for b.Loop() {
					watch.add(l.tick())
				}
				watch.report(b)
			})
		}
	}
}
