// Hello shares a counter for each player on a network. Run it to host, and with
// the invite to join.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

// Counter is an ordinary component.
type Counter struct{ Ticks int }

func main() {
	world, schema := ecs.NewWorld(), tandem.NewSchema("hello")
	tandem.Replicate[Counter](schema)
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
	var session *tandem.Session[ecs.Entity]
	var err error
	if len(os.Args) > 1 {
		session, err = tandem.Join(ctx, arche.Bind(&world), schema, os.Args[1])
	} else {
		session, err = tandem.Host(ctx, arche.Bind(&world), schema)
	}
	if err != nil {
		log.Fatal(err)
	}
	counters := generic.NewMap2[Counter, tandem.Synced](&world)
	mine, all := counters.New(), generic.NewFilter2[Counter, tandem.Owner]()
	for session.Send() == nil {
		time.Sleep(time.Second / 2)
		for _, event := range session.Receive() {
			if event.Kind == tandem.EventInvite {
				fmt.Println("To join, run this with", event.Code)
			}
		}
		counter, _ := counters.Get(mine)
		counter.Ticks++ // no dirty flag: Send finds the change
		for query := all.Query(&world); query.Next(); {
			if counter, owner := query.Get(); owner.User != session.Me() {
				fmt.Println(owner.User, "has counted to", counter.Ticks)
			}
		}
	}
	if err := errors.Join(session.Err(), session.Close()); err != nil {
		log.Fatal(err)
	}
}
