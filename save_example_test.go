package tandem_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

func ExampleSession_Save() {
	dir, _ := os.MkdirTemp("", "tandem")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "evening.save")
	host := func(world *ecs.World, options ...tandem.Option) *tandem.Session[ecs.Entity] {
		options = append(options, tandem.WithListen("127.0.0.1:0"), tandem.WithProfile(dir))
		session, err := tandem.Host(context.Background(), arche.Bind(world), schema, options...)
		if err != nil {
			panic(err)
		}
		return session
	}

	today := ecs.NewWorld()
	session := host(&today)
	heroes := generic.NewMap2[tandem.Recoverable, Health](&today)
	heroes.NewWith(&tandem.Recoverable{}, &Health{HP: 7})
	if err := errors.Join(session.Save(path), session.Close()); err != nil { // Close waits for the disk
		panic(err)
	}

	tomorrow := ecs.NewWorld()
	session = host(&tomorrow, tandem.FromSave(path))
	defer session.Close()
	health := generic.NewMap[Health](&tomorrow)
	for _, event := range session.Receive() {
		if event.Kind == tandem.EventRecovered {
			fmt.Println("the hero is back, with HP", health.Get(event.Entities[0]).HP)
		}
	}
	// Output: the hero is back, with HP 7
}
