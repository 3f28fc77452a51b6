package tandem_test

import (
	"fmt"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// The session's entities pass to the next host, so a system that moves what is Mine just goes on.
func Example_hostMigration() {
	type Enemy struct{ HP int32 }
	type Mind struct{ Seed uint32 }
	schema := tandem.NewSchema("example")
	tandem.Replicate[Enemy](schema)
	tandem.Replicate[Mind](schema, tandem.ForStandbys())

	net := tandemtest.New(outsideATest{}, arche.ECS, schema)
	host, ann := net.Host(), net.Join(tandem.WithName("Ann"))
	net.Settle()
	bob := net.Join(tandem.WithoutMigration()) // never a standby
	enemy := host.Spawn(Enemy{HP: 10}, Mind{Seed: 42}, tandem.Owner{User: tandem.Shared})
	net.Run(time.Second)

	host.Crash()
	net.Run(2 * time.Second)
	successor, _ := bob.Session.User(bob.EventsOf(tandem.EventHostChanged)[0].User)
	fmt.Println(successor.Name, "hosts:", ann.Session.IsHost(), "and writes the enemy:", ann.Has(enemy, tandem.Mine{}))
	fmt.Println("its seed, for Ann and for Bob:", tandemtest.Get[Mind](ann, enemy).Seed, tandemtest.Get[Mind](bob, enemy).Seed)
	// Output:
	// Ann hosts: true and writes the enemy: true
	// its seed, for Ann and for Bob: 42 0
}

func ExampleSession_HandOver() {
	net := tandemtest.New(outsideATest{}, arche.ECS, tandem.NewSchema("example"))
	host, guest := net.Host(), net.Join()
	net.Until(func() bool { return len(host.Session.Standbys()) > 0 })

	fmt.Println(host.Session.HandOver(guest.User()))
	net.Run(time.Second)
	fmt.Println(guest.Session.IsHost(), host.Session.IsHost(), host.Session.State())
	// Output:
	// <nil>
	// true false playing
}

// One of two players is no majority, so the game decides when to stop waiting.
func ExampleSession_TakeOver() {
	net := tandemtest.New(outsideATest{}, arche.ECS, tandem.NewSchema("example"))
	host, guest := net.Host(), net.Join()
	net.Run(time.Second)

	host.Crash()
	net.Run(10 * time.Second)
	fmt.Println(guest.Session.State())
	fmt.Println(guest.Session.TakeOver(), guest.Session.State(), guest.Session.IsHost())
	// Output:
	// reconnecting
	// <nil> playing true
}

func ExampleWithTakeOver() {
	net := tandemtest.New(outsideATest{}, arche.ECS, tandem.NewSchema("example"), tandem.WithTakeOver())
	host, guest := net.Host(), net.Join()
	net.Settle()

	host.Crash()
	net.Run(6 * time.Second)
	fmt.Println(guest.Session.State(), guest.Session.IsHost())
	// Output: playing true
}
