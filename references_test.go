package tandem_test

import (
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/tandemtest"
)

func parentOf(p *tandemtest.Peer, child tandemtest.Entity) ecs.Entity {
	return p.World.Relations().Get(p.Local(child), ecs.ComponentID[ChildOf](p.World))
}

func setParent(p *tandemtest.Peer, child, parent tandemtest.Entity) {
	p.World.Relations().Set(p.Local(child), ecs.ComponentID[ChildOf](p.World), p.Local(parent))
}

func TestReferencesInACycleMapToLocalEntities(t *testing.T) {
	net, host, ann, bob := trio(t)
	bob.World.NewEntity() // so that handles differ between the worlds
	cat, dog := ann.Spawn(Follows{}), ann.Spawn(Follows{})
	ann.Set(cat, Follows{Target: ann.Local(dog)}, Bag{Items: []ecs.Entity{ann.Local(cat), ann.Local(dog)}})
	ann.Set(dog, Follows{Target: ann.Local(cat)})
	late := net.Join()
	net.Settle()
	for _, p := range []*tandemtest.Peer{host, bob, late} {
		p.Expect(cat, Follows{Target: p.Local(dog)}, Bag{Items: []ecs.Entity{p.Local(cat), p.Local(dog)}})
		p.Expect(dog, Follows{Target: p.Local(cat)})
	}
	net.ExpectAgreement()
}

func TestAReferenceIsZeroWhileItsTargetIsHiddenOrDead(t *testing.T) {
	net, host, ann, _ := trio(t)
	ghost := host.Spawn(Position{})
	check(t, host.Session.SetVisibility(host.Local(ghost), tandem.Visibility{}))
	hunter := host.Spawn(Follows{Target: host.Local(ghost)}, Bag{Items: []ecs.Entity{host.Local(ghost)}}, ChildOf{})
	setParent(host, hunter, ghost)
	expect := func(target ecs.Entity) {
		t.Helper()
		ann.Expect(hunter, Follows{Target: target}, Bag{Items: []ecs.Entity{target}})
		equal(t, "parent", parentOf(ann, hunter), target)
	}
	net.Settle()
	expect(ecs.Entity{})

	check(t, host.Session.SetVisibility(host.Local(ghost), tandem.Visibility{Everyone: true}))
	net.Settle()
	expect(ann.Local(ghost))

	host.Despawn(ghost)
	net.Settle()
	expect(ecs.Entity{})
}

func TestFillingInAReferenceLeavesSimulatedFieldsAlone(t *testing.T) {
	net, host, ann, _ := trio(t)
	shooter := host.Spawn(Position{})
	bullet := host.Spawn(tandem.Spawned{}, Follows{Target: host.Local(shooter), Timer: 10})
	net.Settle()
	tandemtest.Get[Follows](ann, bullet).Timer = 3
	host.Despawn(shooter)
	net.Settle()
	ann.Expect(bullet, Follows{Timer: 3})
}

func TestRelationsMapToLocalEntities(t *testing.T) {
	net, host, ann, bob := trio(t)
	child := ann.Spawn(ChildOf{}, Position{})
	mother, father := ann.Spawn(Position{}), host.Spawn(Position{})
	setParent(ann, child, mother)
	net.Settle()
	equal(t, "parent", parentOf(bob, child), bob.Local(mother))

	setParent(ann, child, father)
	ann.Set(child, Position{X: 1})
	net.Settle()
	equal(t, "new parent", parentOf(bob, child), bob.Local(father))
	bob.Expect(child, Position{X: 1})

	setParent(bob, child, mother)
	net.Settle()
	equal(t, "after meddling", parentOf(bob, child), bob.Local(father))
	net.ExpectAgreement()
}

func TestEntitiesSpawnedForAGuestKeepTheirReferences(t *testing.T) {
	net, host, ann, _ := trio(t)
	owner := tandem.Owner{User: ann.User()}
	rider, horse := host.Spawn(owner, ChildOf{}), host.Spawn(owner, Position{})
	host.Set(rider, Follows{Target: host.Local(horse)})
	setParent(host, rider, horse)
	net.Settle()
	for _, p := range []*tandemtest.Peer{host, ann} {
		p.Expect(rider, Follows{Target: p.Local(horse)}, owner)
		equal(t, "parent", parentOf(p, rider), p.Local(horse))
	}
	ann.Expect(rider, tandem.Mine{})
}

func TestComponentsWithPointersSurviveConstantCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	net, host, ann, bob := trio(t)
	var crates []tandemtest.Entity
	for i := range 40 {
		crates = append(crates, ann.Spawn(Label{"crate " + strconv.Itoa(i)}))
		ann.Set(crates[i/2], Burning{}, Bag{Data: []byte(strconv.Itoa(i / 2))})
		net.Tick()
	}
	net.Settle()
	runtime.GC()
	for i, crate := range crates[:20] {
		for _, p := range []*tandemtest.Peer{host, bob} {
			p.Expect(crate, Label{"crate " + strconv.Itoa(i)}, Bag{Data: []byte(strconv.Itoa(i))})
		}
	}
}
