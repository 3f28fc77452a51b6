package bench

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/bench/internal/rig"
	"github.com/tandem/tandem/internal/simnet"
)

// The benchmarks here do one job at its usual size and at ten times that, and report
// the time and the memory for each unit of work. Those should be about the same at both.

// Word is a message, and Inscription a component.
type (
	Word        struct{ Text string }
	Inscription struct{ Text string }
)

// arena is a host and its clients, with nothing in the world yet.
type arena struct {
	*rig.Rig
	tb   testing.TB
	word *tandem.Message[Word]
	// heard counts the messages that the host has had, and warning is its last.
	heard   int
	warning error
}

func newArena(tb testing.TB, clients int, options ...tandem.Option) *arena {
	schema := newSchema(false)
	tandem.Replicate[Inscription](schema)
	a := &arena{tb: tb, word: tandem.NewMessage[Word](schema)}
	var err error
	a.Rig, err = rig.New(rig.Config{Schema: schema, Hz: hz, Seed: 1, Options: options}, func(*rig.Peer) func([]rig.Event) {
		return func(events []rig.Event) {
			for i := range events {
				switch events[i].Kind {
				case tandem.EventMessage:
					a.heard++
				case tandem.EventWarning:
					a.warning = events[i].Err
				}
			}
		}
	})
	check(tb, err)
	a.join(clients)
	return a
}

func (a *arena) join(clients int) {
	for range clients {
		_, err := a.Join(simnet.Link{Delay: time.Second / hz})
		check(a.tb, err)
	}
	check(a.tb, a.Until(a.Playing))
	a.settle()
}

func (a *arena) peers() []*rig.Peer { return append([]*rig.Peer{a.Host}, a.Clients...) }

// settle ticks until all that was sent has arrived.
func (a *arena) settle() {
	quiet := 0
	check(a.tb, a.Until(func() bool {
		quiet++
		for _, p := range a.peers() {
			if !p.Session.Delivered() {
				quiet = 0
			}
		}
		return quiet > 3
	}))
}

func populate(p *rig.Peer, n int, more ...ecs.ID) (all []ecs.Entity) {
	ids := append(more, ecs.ComponentID[Position](p.World), ecs.ComponentID[tandem.Synced](p.World))
	for range n {
		all = append(all, p.World.NewEntity(ids...))
	}
	return all
}

// job prepares some work, and returns it with its number of units.
type job func(a *arena, size int) (units int, work func())

// measure reports what a job costs all peers together, or the host alone.
func measure(b *testing.B, usual int, hostOnly bool, prepare job) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var busy time.Duration
			var before, after runtime.MemStats
			var units, allocated float64
			for b.Loop() {
				a := newArena(b, 1)
				n, work := prepare(a, size)
				for _, p := range a.peers() {
					p.Busy = 0
				}
				runtime.GC()
				runtime.ReadMemStats(&before)
				work()
				runtime.ReadMemStats(&after)
				for _, p := range a.peers() {
					if p == a.Host || !hostOnly {
						busy += p.Busy
					}
				}
				units, allocated = units+float64(n), allocated+float64(after.TotalAlloc-before.TotalAlloc)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(busy)/units, "ns/unit")
			b.ReportMetric(allocated/units, "B/unit")
		})
	}
}

// BenchmarkScaleEntities has an entity as its unit.
func BenchmarkScaleEntities(b *testing.B) {
	run := func(name string, byGuest bool, change func(a *arena, p *rig.Peer, all []ecs.Entity)) {
		b.Run(name, func(b *testing.B) {
			measure(b, 10_000, false, func(a *arena, n int) (int, func()) {
				p := a.Host
				if byGuest {
					p = a.Clients[0]
				}
				all := populate(p, n)
				if change == nil {
					return n, a.settle
				}
				a.settle()
				return n, func() { change(a, p, all); a.settle() }
			})
		})
	}
	run("GuestSpawns", true, nil)
	run("Despawn", false, func(a *arena, p *rig.Peer, all []ecs.Entity) {
		for _, e := range all {
			p.World.RemoveEntity(e)
		}
		check(a.tb, a.Run(150)) // until their pages are closed
	})
	run("Replace", false, func(a *arena, p *rig.Peer, all []ecs.Entity) {
		for i := 0; i < len(all); i += 2 {
			p.World.RemoveEntity(all[i])
		}
		populate(p, len(all)/2)
	})
	run("Hide", false, func(a *arena, p *rig.Peer, all []ecs.Entity) {
		for _, e := range all {
			check(a.tb, p.Session.SetVisibility(e, tandem.Visibility{}))
		}
	})
	run("ReleaseAndDespawn", true, func(a *arena, p *rig.Peer, all []ecs.Entity) {
		for i := 0; i < len(all); i += 2 {
			check(a.tb, p.Session.Release(all[i]))
			p.World.RemoveEntity(all[i+1])
		}
	})
	run("OwnerKicked", true, func(a *arena, p *rig.Peer, _ []ecs.Entity) {
		start := time.Now()
		check(a.tb, a.Host.Session.Kick(p.Session.User(), ""))
		a.Host.Busy, a.Clients = a.Host.Busy+time.Since(start), nil
	})
}

// BenchmarkScalePlayers times the host. Each player's news goes to every player, so
// the unit is a pair of them, except for messages that go to one.
func BenchmarkScalePlayers(b *testing.B) {
	const ticks = 30
	b.Run("Join", func(b *testing.B) {
		measure(b, 16, true, func(a *arena, n int) (int, func()) { return n * n, func() { a.join(n - 2) } })
	})
	play := func(name string, pairs bool, act func(a *arena, p *rig.Peer, avatar ecs.Entity)) {
		b.Run(name, func(b *testing.B) {
			measure(b, 16, true, func(a *arena, n int) (int, func()) {
				a.join(n - 2)
				var avatars []ecs.Entity
				for _, p := range a.peers() {
					avatars = append(avatars, populate(p, 1)...)
				}
				a.settle()
				if pairs {
					n *= n
				}
				return n * ticks, func() {
					for range ticks {
						for i, p := range a.peers() {
							act(a, p, avatars[i])
						}
						check(a.tb, a.Tick())
					}
				}
			})
		})
	}
	play("Move", true, func(_ *arena, p *rig.Peer, avatar ecs.Entity) {
		(*Position)(p.World.Get(avatar, ecs.ComponentID[Position](p.World))).X++
	})
	play("Shout", true, func(a *arena, p *rig.Peer, _ ecs.Entity) { check(a.tb, a.word.Send(p.Session.ToAll(), Word{})) })
	play("Whisper", false, func(a *arena, p *rig.Peer, _ ecs.Entity) {
		for range 50 {
			check(a.tb, a.word.Send(p.Session.ToUser(p.Session.User()), Word{}))
		}
	})
}

// BenchmarkScaleMessages queues 1 or 10 MB in one tick, and runs until all have
// arrived. The unit is a message.
func BenchmarkScaleMessages(b *testing.B) {
	for _, length := range []int{64, 100_000} {
		for _, from := range []string{"Host", "Guest"} {
			b.Run(fmt.Sprint(from, "Sends", length), func(b *testing.B) {
				measure(b, 1_000_000, false, func(a *arena, bytes int) (int, func()) {
					p, word, n := a.Host, Word{strings.Repeat("x", length)}, bytes/length
					if from == "Guest" {
						p = a.Clients[0]
					}
					return n, func() {
						start := time.Now()
						for range n {
							check(b, a.word.Send(p.Session.ToAll(), word))
						}
						p.Busy += time.Since(start)
						if a.settle(); a.heard != n {
							b.Fatalf("%d of %d messages arrived", a.heard, n)
						}
					}
				})
			})
		}
	}
}
