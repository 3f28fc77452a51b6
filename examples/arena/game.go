package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"
	"github.com/tandem/tandem"
)

func newSchema() *tandem.Schema {
	schema := tandem.NewSchema("arena")
	tandem.Replicate[Pose](schema, tandem.Predicted(), tandem.Interpolated())
	tandem.Replicate[Drive](schema, tandem.Predicted())
	tandem.Replicate[Record](schema)
	tandem.Replicate[Shot](schema)
	tandem.ReplicateInput[Input](schema)
	return schema
}

var arenaOptions = []tandem.Option{tandem.WithHostAuthority(), tandem.WithSendRate(30), tandem.WithRewind(600 * time.Millisecond)}

type game struct {
	world    *ecs.World
	session  *tandem.Session[ecs.Entity]
	poses    *tandem.View[Pose, ecs.Entity]
	controls *tandem.Controls[Input]
	random   *rand.Rand
	ships    *generic.Filter3[Pose, Record, tandem.Owner]
	shots    *generic.Filter1[Shot]
}

func newGame(world *ecs.World, session *tandem.Session[ecs.Entity], seed uint64) (g *game, err error) {
	g = &game{world: world, session: session, random: rand.New(rand.NewPCG(seed, 0))}
	g.ships, g.shots = generic.NewFilter3[Pose, Record, tandem.Owner](), generic.NewFilter1[Shot]()
	if g.poses, err = tandem.NewView[Pose](session); err == nil {
		g.controls, err = tandem.Predict(session, g.step)
	}
	return g, err
}

// tick is one whole tick. player is asked once the world is up to date.
func (g *game) tick(player func() Input) error {
	events := g.session.Receive()
	for _, event := range events {
		switch event.Kind {
		case tandem.EventInvite:
			fmt.Println("To join: arena join", event.Code)
		case tandem.EventReply:
			fmt.Println("Have the host paste", event.Code)
		case tandem.EventWarning:
			g.report(event.Err)
		default:
		}
	}
	if err := g.play(events, player); err != nil {
		return err
	}
	return g.session.Send()
}

// play is what happens between Receive and Send.
func (g *game) play(events []tandem.Event[ecs.Entity], player func() Input) error {
	for _, event := range events {
		if g.session.IsHost() && event.Kind == tandem.EventJoined && len(event.Entities) == 0 {
			maker := generic.NewMap5[Pose, Drive, Record, tandem.Synced, tandem.Owner](g.world)
			ship := maker.New()
			get[tandem.Owner](g, ship).User = event.User
			g.launch(ship)
		}
	}
	g.flyShots()
	return g.controls.Step(player())
}

func (g *game) report(err error) {
	if err != nil && !errors.Is(err, tandem.ErrEnded) {
		log.Print(err)
	}
}
