package tandem_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// The host starts when all are ready, and clears the table for a rematch.
func ExampleWithLobby() {
	net := tandemtest.New(panicking{}, arche.ECS, schema, tandem.WithLobby(), tandem.WithPlayerLimit(2))
	host, ann := net.Host(), net.Join()
	host.Update = func([]tandem.Event[ecs.Entity]) {
		if host.Session.State() == tandem.StateLobby && host.Session.AllReady() {
			host.Spawn(Position{})
			_ = host.Session.Start()
		}
	}
	show := func(err error) {
		net.Run(time.Second)
		fmt.Println(ann.Session.State(), ann.Session.Stats().Entities, err)
	}

	show(ann.Session.SetReady(true))
	show(host.Session.SetReady(true))
	show(errors.Join(host.Session.Clear(), host.Session.ReturnToLobby()))
	// Output:
	// lobby 0 <nil>
	// playing 1 <nil>
	// lobby 0 <nil>
}

// The countdown starts once everyone has the level.
func ExampleSession_Settle() {
	net := tandemtest.New(panicking{}, arche.ECS, schema)
	host, ann := net.Host(), net.Join()
	net.Settle()
	for range 1000 {
		host.Spawn(Position{})
	}
	_ = host.Session.Settle()
	host.Update = func(events []tandem.Event[ecs.Entity]) {
		for _, event := range events {
			if event.Kind == tandem.EventSettled {
				fmt.Println("Ann has", ann.Session.Stats().Entities, "entities: 3, 2, 1")
			}
		}
	}
	net.Run(5 * time.Second)
	// Output: Ann has 1000 entities: 3, 2, 1
}
