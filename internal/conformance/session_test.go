package conformance

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/internal/short"
	"github.com/tandem/tandem/tandemtest"
)

func TestSpawnsChangesAndDespawnsReachEveryone(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		for _, owner := range []*player{host, ann} {
			ball := owner.Spawn(Position{X: 1}, Health{5}, Sprite{"ball"})
			bullet := owner.Spawn(tandem.Spawned{}, Position{X: 1})
			net.Settle()
			bob.Expect(ball, Position{X: 1}, Health{5}, tandem.Owner{User: owner.User()})
			equal(t, "a local component arrived", bob.Has(ball, Sprite{}), false)

			owner.Set(bullet, Position{X: 2})
			owner.Set(ball, Position{X: 2}, Burning{}, Label{"hot", []byte{1, 2}})
			owner.Remove(ball, Health{})
			net.Settle()
			bob.Expect(bullet, Position{X: 1})
			bob.Expect(ball, Position{X: 2}, Burning{}, Label{"hot", []byte{1, 2}})
			equal(t, "a removed component stayed", bob.Has(ball, Health{}), false)

			owner.Despawn(bullet)
			net.Settle()
			bob.ExpectAbsent(bullet)
			net.ExpectAgreement()
		}
	})
}

func TestOnlyTheOwnerWrites(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		crate, lid := host.Spawn(Position{X: 1}, Health{5}), host.Spawn(Health{1})
		host.relate(lid, host.childOf, crate)
		net.Settle()
		ann.Set(crate, Position{X: 9}, Burning{}, tandem.Mine{})
		bob.Despawn(crate)
		net.Settle()
		ann.Expect(crate, Position{X: 1})
		equal(t, "parent, once it is back", bob.target(lid, bob.childOf), crate)
		net.ExpectAgreement()

		check(t, host.give(crate, ann.User()))
		net.Settle()
		equal(t, "the host writes", host.Has(crate, tandem.Mine{}), false)
		ann.Set(crate, Position{X: 3})
		net.Settle()
		host.Expect(crate, Position{X: 3}, tandem.Owner{User: ann.User()})
	})
}

func TestReferencesHoldEachPeersOwnHandles(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		a, b := host.Spawn(Health{1}), ann.Spawn(Health{2})
		net.Settle()
		bag := ann.Spawn(ann.links(a, b, a))
		net.Settle()
		for _, p := range []*player{host, bob} {
			p.Expect(bag, p.links(a, b, a))
		}
		host.Despawn(a)
		net.Settle()
		for _, p := range []*player{host, bob} {
			p.Expect(bag, p.links(0, b, 0))
		}
	})
}

func TestRelationsFollowTheirTargets(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		for _, owner := range []*player{host, ann} {
			sailor := owner.Spawn(owner.inSlot(3))
			expect := func(want id) {
				t.Helper()
				net.Settle()
				for _, p := range []*player{host, ann, bob} {
					equal(t, "ship", p.target(sailor, p.childOf), want)
					p.Expect(sailor, p.inSlot(3))
				}
			}
			first, second := owner.Spawn(Health{}), owner.Spawn(Health{})
			owner.relate(sailor, owner.childOf, first)
			expect(first)
			owner.relate(sailor, owner.childOf, second)
			expect(second)

			// The same row of the same memory, as the ECS reuses the table for a new target.
			owner.Despawn(second)
			third := owner.Spawn(Health{})
			owner.relate(sailor, owner.childOf, third)
			expect(third)

			bob.relate(sailor, bob.childOf, first)
			expect(third)
			owner.Despawn(third)
			expect(0)
		}
		net.ExpectAgreement()
	})
}

func TestTwoRelationsSurviveAnOwnerWhoseECSHoldsOne(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, _ := net.trio()
		maker, other := host, ann
		if !maker.manyRelations {
			maker, other = ann, host
		}
		if !maker.manyRelations {
			t.Skip("no game here can make such an entity")
		}
		sailor, ship, parrot := maker.Spawn(Position{}), maker.Spawn(Health{}), maker.Spawn(Health{})
		maker.relate(sailor, maker.childOf, ship)
		maker.relate(sailor, maker.likes, parrot)
		net.Settle()
		maker.Set(sailor, Position{X: 2})
		net.Settle()
		other.Expect(sailor, Position{X: 2})
		equal(t, "ship", other.target(sailor, other.childOf), ship)
		equal(t, "the game sees the parrot", other.target(sailor, other.likes) == parrot, other.manyRelations)

		check(t, host.give(sailor, other.User()))
		net.Settle()
		other.Set(sailor, Position{X: 3}, Burning{})
		net.join()
		net.Settle()
		maker.Expect(sailor, Position{X: 3})
		equal(t, "parrot", maker.target(sailor, maker.likes), parrot)
		net.ExpectAgreement()

		check(t, host.give(sailor, maker.User()))
		net.Settle()
		maker.Remove(sailor, maker.inSlot(0))
		net.Settle()
		equal(t, "parrot, once there is room", other.target(sailor, other.likes), parrot)
		net.ExpectAgreement()
	})
}

func TestALocalRelationDoesNotStopACopysValues(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, _ := net.trio()
		sailor, ship := host.Spawn(Position{}), host.Spawn(Health{})
		net.Settle()
		ann.relate(sailor, ann.near, ship)
		host.relate(sailor, host.childOf, ship)
		net.Settle()
		host.Set(sailor, Position{X: 2})
		net.Settle()
		ann.Expect(sailor, Position{X: 2})
		net.ExpectAgreement()
	})
}

func TestResourcesComeChangeAndGo(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, _ := net.trio()
		host.game().setScore(&Score{1})
		net.Settle()
		equal(t, "score", *ann.game().score(), Score{1})
		host.game().score().Points++
		net.Settle()
		equal(t, "score", *ann.game().score(), Score{2})
		host.game().setScore(nil)
		net.Settle()
		equal(t, "score", ann.game().score(), nil)
	})
}

// scene spawns one of everything for the session, and returns a check of it.
func scene(t *testing.T, host *player) (ship id, expect func(p *player)) {
	ship = host.Spawn(tandem.Owner{}, Position{X: 4}, Label{"Argo", []byte{7}})
	sailor := host.Spawn(tandem.Owner{}, host.inSlot(2), host.links(ship, ship))
	host.relate(sailor, host.childOf, ship)
	host.game().setScore(&Score{9})
	return ship, func(p *player) {
		t.Helper()
		p.Expect(ship, Position{X: 4}, Label{"Argo", []byte{7}})
		p.Expect(sailor, p.inSlot(2), p.links(ship, ship))
		equal(t, "ship", p.target(sailor, p.childOf), ship)
		equal(t, "score", *p.game().score(), Score{9})
	}
}

func TestASaveLoadsInEitherECS(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, path := net.host(), filepath.Join(t.TempDir(), "save")
		_, expect := scene(t, host)
		net.Settle()
		check(t, host.session().Save(path))

		later := net.reversed()
		loader, guest := later.host(tandem.FromSave(path)), later.join()
		later.Settle()
		expect(loader)
		expect(guest)
		equal(t, "hash", loader.session().Hash(), host.session().Hash())
	})
}

func TestAGuestSucceedsAHostOfEitherECS(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		ship, expect := scene(t, host)
		net.Run(2 * time.Second)
		host.Crash()
		net.Until(func() bool { return ann.session().IsHost() || bob.session().IsHost() })
		if bob.session().IsHost() {
			ann, bob = bob, ann
		}
		host.Rejoin()
		net.Settle()
		for _, p := range []*player{host, ann, bob} {
			expect(p)
		}
		ann.Set(ship, Position{X: 5})
		net.Settle()
		host.Expect(ship, Position{X: 5})
		net.ExpectAgreement()
	})
}

func TestACrashedGuestGetsItsEntityBack(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, _ := net.trio()
		hero := ann.Spawn(tandem.Recoverable{}, Label{Text: "Ann"})
		net.Settle()
		ann.Crash()
		ann.Rejoin()
		net.Settle()
		ann.Expect(hero, tandem.Mine{}, Label{Text: "Ann"})
		ann.Set(hero, Health{1})
		net.Settle()
		host.Expect(hero, Health{1})
	})
}

func TestAResetWorldLosesItsOwnEntitiesAndGetsTheOthersBack(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		_, expect := scene(t, host)
		var old []id
		for range 20 {
			old = append(old, ann.Spawn(Health{1}))
		}
		net.Settle()
		ann.game().reset()
		fresh := ann.local(ann.Spawn(Health{2})) // with the handle that an old one had
		net.Settle()
		expect(ann)
		bob.Expect(ann.networkID(fresh), Health{2})
		for _, e := range old {
			bob.ExpectAbsent(e)
		}
		net.ExpectAgreement()

		host.game().reset()
		net.Settle()
		equal(t, "entities", bob.session().Stats().Entities, 0)
		net.ExpectAgreement()
	})
}

func TestTheGamesListenersHearOfRemoteEntitiesAndMayChangeThem(t *testing.T) {
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		var created, removed []ecs.Entity
		ann.game().onCreate(func(e ecs.Entity) {
			created = append(created, e)
			ann.game().relate(e, ann.near, 0) // moves it to another table
		})
		bob.game().onRemove(func(e ecs.Entity) { removed = append(removed, e) })
		var crates []id
		for i := range int32(600) {
			crates = append(crates, host.Spawn(Health{i}, Label{Text: fmt.Sprint(i)}))
		}
		net.Settle()
		equal(t, "created", len(created), len(crates))
		for i, crate := range crates {
			ann.Expect(crate, Health{int32(i)}, Label{Text: fmt.Sprint(i)})
		}
		last := bob.local(crates[0])
		host.Despawn(crates[0])
		net.Settle()
		equal(t, "removed", slices.Equal(removed, []ecs.Entity{last}), true)
		net.ExpectAgreement()
	})
}

func TestPointersSurviveConstantCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	text := func(i int) string { return fmt.Sprintf("%024d", i) }
	eachPairing(t, func(t *testing.T, net *network) {
		host, guest := net.host(), net.join()
		var crates []id
		for i := range 200 {
			crates = append(crates, host.Spawn(Label{Text: text(i)}))
		}
		net.Settle()
		for i, crate := range crates {
			guest.Set(crate, Sprite{text(i)}) // tandem's moves carry it along
		}
		var garbage [64]string
		for round := range 16 {
			for i, crate := range crates {
				if round%2 == 0 {
					host.Set(crate, Burning{})
				} else {
					host.Remove(crate, Burning{})
				}
				garbage[i%len(garbage)] = text(-1)
			}
			net.Tick()
		}
		net.Settle()
		runtime.KeepAlive(garbage)
		for i, crate := range crates {
			host.Expect(crate, Label{Text: text(i)})
			guest.Expect(crate, Label{Text: text(i)}, Sprite{text(i)})
		}
	})
}

func TestRandomPlayOnABadLinkEndsInAgreement(t *testing.T) {
	short.Skip(t)
	eachPairing(t, func(t *testing.T, net *network) {
		host, ann, bob := net.trio()
		net.SetLinks(tandemtest.Link{Delay: 30 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.2, Reorder: 0.1, Duplicate: 0.1})
		players, random := []*player{host, ann, bob}, rand.New(rand.NewPCG(3, 4))
		var all []id
		for step := range int32(1500) {
			if step%10 == 0 {
				net.Tick()
			}
			p := players[random.IntN(len(players))]
			if len(all) < 10 || random.IntN(12) == 0 {
				all = append(all, p.Spawn(Position{}))
				continue
			}
			// Whoever owns it: what is not the player's to change is put back.
			e, other := all[len(all)-1-random.IntN(10)], all[random.IntN(len(all))]
			if e == other || !p.Has(e) || !p.Has(other) {
				continue
			}
			switch random.IntN(8) {
			case 0:
				p.Despawn(other)
			case 1:
				p.Set(e, Health{step}, Label{Text: fmt.Sprint(step)})
			case 2:
				p.Remove(e, Health{}, p.inSlot(0))
			case 3:
				p.Set(e, p.links(other, e))
			case 4, 5:
				p.relate(e, p.childOf, other)
			default:
				p.Set(e, Position{X: float32(step)})
			}
		}
		net.join()
		net.Settle()
		net.ExpectAgreement()
		if n := host.session().Stats().Entities; n < 20 {
			t.Errorf("only %d entities are left to agree on", n)
		}
	})
}
