package tandem_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// outsideATest lets the examples use tandemtest, which stands in for several machines.
type outsideATest struct{}

func (outsideATest) Helper()                           {}
func (outsideATest) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (outsideATest) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func twoPlayers(options ...tandem.Option) (net *tandemtest.Network[ecs.World, ecs.Entity], host, guest *tandemtest.Peer[ecs.World, ecs.Entity]) {
	net = tandemtest.New(outsideATest{}, arche.ECS, schema, options...)
	host, guest = net.Host(), net.Join()
	net.Settle()
	return net, host, guest
}

// A whole host. A guest is the same, with Join and the code in place of Host.
func ExampleHost() {
	type Position struct {
		X, Y float32 `tandem:"step=0.01"`
	}
	schema := tandem.NewSchema("my-game")
	tandem.Replicate[Position](schema)

	world := ecs.NewWorld()
	session, err := tandem.Host(context.Background(), arche.Bind(&world), schema)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	avatars := generic.NewMap3[Position, tandem.Synced, tandem.Recoverable](&world)
	avatars.New()
	mine := generic.NewFilter1[Position]().With(generic.T[tandem.Mine]())
	for range time.Tick(time.Second / 60) {
		for _, event := range session.Receive() {
			if event.Kind == tandem.EventInvite {
				fmt.Println("send this to a friend:", event.Code)
			}
		}
		for query := mine.Query(&world); query.Next(); {
			query.Get().X++
		}
		if session.Send() != nil {
			return
		}
	}
}

func ExampleRejoin() {
	net, _, guest := twoPlayers()
	guest.Spawn(tandem.Recoverable{}, Health{HP: 80})
	net.Settle()

	guest.Crash()
	guest.Rejoin() // calls tandem.Rejoin with a new world
	net.Settle()
	for _, event := range guest.EventsOf(tandem.EventRecovered) {
		health := generic.NewMap[Health](guest.World)
		fmt.Println("back, with", health.Get(event.Entities[0]).HP, "health")
	}
	// Output: back, with 80 health
}

func ExampleReplicateResource() {
	net, host, guest := twoPlayers() // whose schema has ReplicateResource[Score]
	ecs.AddResource(host.World, &Score{Points: 3})
	net.Settle()
	fmt.Println(ecs.GetResource[Score](guest.World).Points)
	// Output: 3
}

func ExampleEveryChange() {
	net, host, guest := twoPlayers() // whose schema has Replicate[Phase](schema, EveryChange())
	tandem.OnChange(guest.Session, func(_ ecs.Entity, old Phase, phase *Phase) {
		fmt.Println(old.Step, "to", phase.Step)
	})
	door := host.Spawn(Phase{})
	net.Settle()
	for step := range int32(3) {
		host.Set(door, Phase{Step: step + 1})
		net.DropNext(host, guest)
		net.Tick()
	}
	net.Settle()
	// Output:
	// 0 to 1
	// 1 to 2
	// 2 to 3
}

func ExampleOnSpawn() {
	net, host, guest := twoPlayers()
	sprites := generic.NewMap1[Sprite](guest.World)
	tandem.OnSpawn(guest.Session, func(e ecs.Entity, label *Label) {
		fmt.Println("a", label.Text, "needs a sprite")
		sprites.Add(e)
	})
	tandem.OnDespawn(guest.Session, func(_ ecs.Entity, last *Label, why tandem.Reason) {
		fmt.Println("the", last.Text, "was", why)
	})
	crate := host.Spawn(Label{Text: "crate"})
	net.Settle()
	host.Despawn(crate)
	net.Settle()
	// Output:
	// a crate needs a sprite
	// the crate was removed
}

func ExamplePlaced() {
	net, host, guest := twoPlayers()
	door := host.Spawn(tandem.Placed{Key: "cellar door"}, Health{HP: 10})
	guest.Spawn(tandem.Placed{Key: "cellar door"}, Health{HP: 10})
	host.Set(door, Health{HP: 4})
	net.Settle()
	fmt.Println(guest.Session.Stats().Entities, "door, with", tandemtest.Get[Health](guest, door).HP, "health")
	// Output: 1 door, with 4 health
}

func ExampleSession_Request() {
	net, host, guest := twoPlayers()
	crate := host.Spawn(tandem.Owner{User: tandem.Shared}, Position{})
	net.Settle()
	if err := guest.Session.Request(guest.Local(crate)); err != nil {
		log.Fatal(err)
	}
	net.Settle()
	fmt.Println("the guest may write it:", guest.Has(crate, tandem.Mine{}))
	// Output: the guest may write it: true
}

func ExampleCheckWrite() {
	net, host, guest := twoPlayers()
	tandem.CheckWrite(host.Session, func(_ tandem.UserID, _ ecs.Entity, old Health, health *Health) bool {
		return health.HP <= old.HP // only the host heals
	})
	avatar := guest.Spawn(Health{HP: 50})
	net.Settle()
	guest.Set(avatar, Health{HP: 9000})
	net.Settle()
	fmt.Println(tandemtest.Get[Health](guest, avatar).HP)
	// Output: 50
}

func ExampleSession_SetVisibility() {
	net, host, guest := twoPlayers()
	flag := host.Spawn(Position{})
	if err := host.Session.SetVisibility(host.Local(flag), tandem.Visibility{Groups: []string{"red"}}); err != nil {
		log.Fatal(err)
	}
	net.Settle()
	fmt.Println("seen:", guest.Has(flag))
	if err := host.Session.SetGroups(guest.User(), "red"); err != nil {
		log.Fatal(err)
	}
	net.Settle()
	fmt.Println("seen by a red:", guest.Has(flag))
	// Output:
	// seen: false
	// seen by a red: true
}

func ExampleWithSight() {
	net, host, guest := twoPlayers(tandem.WithSight(100)) // whose Position has a Locate option
	guest.Spawn(tandem.Viewer{}, Position{})
	near, far := host.Spawn(Position{X: 60}), host.Spawn(Position{X: 600})
	net.Settle()
	fmt.Println(guest.Has(near), guest.Has(far))
	// Output: true false
}

func ExampleMessage() {
	type Chat struct{ Text string }
	schema := tandem.NewSchema("my-game")
	chat := tandem.NewMessage[Chat](schema)

	net := tandemtest.New(outsideATest{}, arche.ECS, schema)
	host, guest := net.Host(), net.Join()
	if err := chat.Send(guest.Session.ToHost(), Chat{Text: "ready?"}); err != nil {
		log.Fatal(err)
	}
	net.Settle()
	for _, event := range host.EventsOf(tandem.EventMessage) {
		if said, ok := tandem.OpenMessage(chat, event); ok {
			fmt.Println(said.Text, event.User == guest.User())
		}
	}
	// Output: ready? true
}

func ExampleSession_Stats() {
	net, host, _ := twoPlayers()
	host.Spawn(Label{Text: "a string is sent whole whenever it changes"})
	net.Settle()
	stats := host.Session.Stats()
	fmt.Println(len(stats.Peers), "peer;", stats.ComponentBytes["Label"] > 40)
	// Output: 1 peer; true
}
