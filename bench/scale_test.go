//go:build unix

package bench

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/bench/internal/rig"
	"github.com/tandem/tandem/internal/simnet"
)

// The benchmarks here do one job at its usual size and at ten times that, and report
// the time and the memory for each unit of work. Those should be about the same at both.

// Word is a message, and the others are components.
type (
	Word        struct{ Text string }
	Inscription struct{ Text string }
	ChildOf     struct{ ecs.Relation }
)

// arena is a host and its clients, with nothing in the world yet.
type arena struct {
	*rig.Rig
	tb   testing.TB
	word *tandem.Message[Word]
	// heard counts the messages that the host has had, and warning is its first.
	heard   int
	warning error
}

func newArena(tb testing.TB, clients int, options ...tandem.Option) *arena {
	schema := newSchema(false)
	tandem.Replicate[Inscription](schema)
	tandem.Replicate[ChildOf](schema)
	a := &arena{tb: tb, word: tandem.NewMessage[Word](schema)}
	var err error
	a.Rig, err = rig.New(rig.Config{Schema: schema, Hz: hz, Seed: 1, Options: options}, func(*rig.Peer) func([]rig.Event) {
		return func(events []rig.Event) {
			for i := range events {
				switch events[i].Kind {
				case tandem.EventMessage:
					a.heard++
				case tandem.EventWarning:
					a.warning = cmp.Or(a.warning, events[i].Err)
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
	ids := append([]ecs.ID{ecs.ComponentID[Position](p.World), ecs.ComponentID[tandem.Synced](p.World)}, more...)
	for range n {
		all = append(all, p.World.NewEntity(ids...))
	}
	return all
}

// job prepares some work, and returns it with its number of units.
type job func(a *arena, size int) (units int, work func())

// cpuTime is the process's, the collector's included. Unlike the clock, it leaves out
// the time that other programs take.
func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	check(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure reports what a job costs all peers and the simulated network together.
func measure(b *testing.B, usual int, prepare job) {
	for _, size := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var before, after runtime.MemStats
			var units, busy, allocated float64
			for b.Loop() {
				n, work := prepare(newArena(b, 1), size)
				runtime.GC()
				runtime.ReadMemStats(&before)
				start := cpuTime(b)
				work()
				busy += float64(cpuTime(b) - start)
				runtime.ReadMemStats(&after)
				units, allocated = units+float64(n), allocated+float64(after.TotalAlloc-before.TotalAlloc)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(busy/units, "cpu-ns/unit")
			b.ReportMetric(allocated/units, "B/unit")
		})
	}
}

// BenchmarkScaleEntities has an entity as its unit.
func BenchmarkScaleEntities(b *testing.B) {
	run := func(name string, byGuest bool, change func(a *arena, p *rig.Peer, all []ecs.Entity)) {
		b.Run(name, func(b *testing.B) {
			measure(b, 10_000, func(a *arena, n int) (int, func()) {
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
			check(a.tb, p.Session.Give(all[i], tandem.Shared))
			p.World.RemoveEntity(all[i+1])
		}
	})
	run("OwnerKicked", true, func(a *arena, p *rig.Peer, _ []ecs.Entity) {
		check(a.tb, a.Host.Session.Kick(p.Session.Me(), ""))
		a.Clients = nil
	})
}

// BenchmarkScaleRelations has as its unit a parent with one child, which takes a table.
func BenchmarkScaleRelations(b *testing.B) {
	measure(b, 1000, func(a *arena, n int) (int, func()) {
		childOf := ecs.ComponentID[ChildOf](a.Host.World)
		for _, parent := range populate(a.Host, n) {
			a.Host.World.Relations().Set(populate(a.Host, 1, childOf)[0], childOf, parent)
		}
		return n, a.settle
	})
}

// BenchmarkScalePlayers has a pair of players as its unit, since each one's news goes
// to all. For messages that go to one player, it is a player. All but Join are for a tick.
func BenchmarkScalePlayers(b *testing.B) {
	const ticks = 30
	b.Run("Join", func(b *testing.B) {
		measure(b, 16, func(a *arena, n int) (int, func()) { return n * n, func() { a.join(n - 2) } })
	})
	play := func(name string, pairs bool, act func(a *arena, p *rig.Peer, avatar ecs.Entity)) {
		b.Run(name, func(b *testing.B) {
			measure(b, 16, func(a *arena, n int) (int, func()) {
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
	play("SpawnHiddenFromOne", true, func(a *arena, p *rig.Peer, _ ecs.Entity) {
		if e := populate(a.Host, 1)[0]; a.Ticks()%10 == 0 {
			check(a.tb, a.Host.Session.SetVisibility(e, tandem.Visibility{Everyone: true, Except: []tandem.UserID{p.Session.Me()}}))
		} else {
			a.Host.World.RemoveEntity(e)
		}
	})
	play("Shout", true, func(a *arena, p *rig.Peer, _ ecs.Entity) { check(a.tb, a.word.Send(p.Session.ToAll(), Word{})) })
	play("Whisper", false, func(a *arena, p *rig.Peer, _ ecs.Entity) {
		for range 50 {
			check(a.tb, a.word.Send(p.Session.ToUser(p.Session.Me()), Word{}))
		}
	})
}

// BenchmarkScaleMessages queues 1 or 10 MB in one tick, and runs until all have
// arrived. The unit is a message.
func BenchmarkScaleMessages(b *testing.B) {
	for _, length := range []int{64, 100_000} {
		for _, from := range []string{"Host", "Guest"} {
			b.Run(fmt.Sprint(from, "Sends", length), func(b *testing.B) {
				measure(b, 1_000_000, func(a *arena, bytes int) (int, func()) {
					p, word, n := a.Host, Word{strings.Repeat("x", length)}, bytes/length
					if from == "Guest" {
						p = a.Clients[0]
					}
					return n, func() {
						for range n {
							check(b, a.word.Send(p.Session.ToAll(), word))
						}
						if a.settle(); a.heard != n {
							b.Fatalf("%d of %d messages arrived", a.heard, n)
						}
					}
				})
			})
		}
	}
}
