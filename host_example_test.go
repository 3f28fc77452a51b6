package tandem_test

import (
	"fmt"
	"log"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// The host deals a hand, part of which only its owner sees.
func ExampleSession_Give() {
	net, host, guest := twoPlayers() // whose Hand.Best is tagged `tandem:"owner"`
	hand := host.Spawn(tandem.Owner{User: tandem.Shared}, Hand{Cards: 1, Best: 12})
	net.Settle()
	fmt.Println(tandemtest.Get[Hand](guest, hand).Best)
	if err := host.Session.Give(host.Local(hand), guest.User()); err != nil {
		log.Fatal(err)
	}
	net.Settle()
	fmt.Println(tandemtest.Get[Hand](guest, hand).Best)
	// Output:
	// 0
	// 12
}

func ExampleSession_CheckSpawn() {
	net, host, guest := twoPlayers()
	spawns := map[tandem.UserID]int{}
	host.Session.CheckSpawn(func(by tandem.UserID, _ ecs.Entity) bool {
		spawns[by]++
		return spawns[by] == 1 // an avatar, and no more
	})
	guest.Spawn(Position{})
	guest.Spawn(Position{})
	net.Settle()
	fmt.Println(guest.Session.Stats().Entities, "is left; the other was", guest.EventsOf(tandem.EventDespawned)[0].Reason)
	// Output: 1 is left; the other was refused
}

func ExampleSession_CheckTransfer() {
	net, host, guest := twoPlayers()
	boss := host.Spawn(tandem.Owner{User: tandem.Shared}, Health{HP: 900})
	host.Session.CheckTransfer(func(t tandem.Transfer[ecs.Entity]) bool {
		return t.Usual && t.Entity != host.Local(boss)
	})
	net.Settle()
	if err := guest.Session.Request(guest.Local(boss)); err != nil {
		log.Fatal(err)
	}
	net.Settle()
	fmt.Println("denied:", len(guest.EventsOf(tandem.EventDenied)))
	// Output: denied: 1
}

// A server with no player, which ends after its last guest has gone.
func ExampleWithDedicated() {
	net := tandemtest.New(outsideATest{}, arche.ECS, schema)
	server := net.Host(tandem.WithDedicated(), tandem.WithIdleTimeout(2*time.Second))
	guest := net.Join()
	net.Settle()
	fmt.Println(len(server.Session.Users()), "user")
	guest.Session.Close()
	net.Run(3 * time.Second)
	fmt.Println(server.Session.Err())
	// Output:
	// 1 user
	// tandem: the session ended because no guest was in it
}

// A game with secrets says whom it trusts to hold them all, and so to succeed the host.
func ExampleWithStandbys() {
	var trusted tandem.UserID
	net, host, guest := twoPlayers(tandem.WithStandbys(func(user tandem.UserID) bool { return user == trusted }))
	fmt.Println(len(host.Session.Standbys()))
	trusted = guest.User()
	net.Run(time.Second)
	fmt.Println(len(host.Session.Standbys()))
	// Output:
	// 0
	// 1
}

// A message that was on its way when the host died comes back to its sender.
func ExampleOpenInDoubt() {
	schema := tandem.NewSchema("example")
	say := tandem.NewMessage[Say](schema)
	net := tandemtest.New(outsideATest{}, arche.ECS, schema, tandem.WithTakeOver())
	host, guest := net.Host(), net.Join()
	net.Settle()

	host.Crash()
	if err := say.Send(guest.Session.ToHost(), Say{Text: "buy a sword"}); err != nil {
		log.Fatal(err)
	}
	net.Run(8 * time.Second)
	for _, event := range guest.EventsOf(tandem.EventInDoubt) {
		if said, ok := tandem.OpenInDoubt(say, event); ok {
			fmt.Println("perhaps lost:", said.Text)
		}
	}
	// Output: perhaps lost: buy a sword
}
