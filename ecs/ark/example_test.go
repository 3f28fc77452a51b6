package ark_test

import (
	"fmt"
	"log"

	"github.com/mlange-42/ark/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/ark"
	"github.com/tandem/tandem/tandemtest"
)

// outsideATest stands in for a *testing.T.
type outsideATest struct{}

func (outsideATest) Helper()                           {}
func (outsideATest) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (outsideATest) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

// A game passes ark.Bind(world) to tandem.Host or tandem.Join. Here tandemtest does
// that for two peers, on a network without sockets.
func Example() {
	type (
		Position struct {
			X, Y float32 `tandem:"step=0.25"`
		}
		Aboard struct{ ecs.RelationMarker }
	)
	schema := tandem.NewSchema("example")
	tandem.Replicate[Position](schema)
	tandem.Replicate[Aboard](schema)

	net := tandemtest.New(outsideATest{}, ark.ECS, schema)
	host, guest := net.Host(), net.Join()

	ships := ecs.NewMap2[Position, tandem.Synced](host.World)
	sailors := ecs.NewMap3[Position, Aboard, tandem.Synced](host.World)
	ship := ships.NewEntity(&Position{X: 100}, &tandem.Synced{})
	sailors.NewEntity(&Position{X: 1, Y: 2}, &Aboard{}, &tandem.Synced{}, ecs.Rel[Aboard](ship))
	net.Settle()

	positions := ecs.NewMap[Position](guest.World)
	query := ecs.NewFilter2[Position, Aboard](guest.World).Query()
	for query.Next() {
		at, _ := query.Get()
		fmt.Println("a sailor at", *at, "aboard a ship at", *positions.Get(query.GetRelation(1)))
	}
	// Output: a sailor at {1 2} aboard a ship at {100 0}
}
