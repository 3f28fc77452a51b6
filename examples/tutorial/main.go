// Coins is the game of the tutorial: players race along a line for a coin.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

const width = 20

type (
	player struct{ X, Score int }
	coin   struct{ X int }
	prize  struct{ Points int }
)

var (
	schema = tandem.NewSchema("coins")
	prizes = tandem.NewMessage[prize](schema)
)

func init() {
	tandem.Replicate[player](schema)
	tandem.Replicate[coin](schema)
}

type game struct {
	world   ecs.World
	session *tandem.Session[ecs.Entity]
	shown   string
}

var local = flag.Bool("local", false, "play on this machine only")

func (g *game) open(ctx context.Context, code string) (err error) {
	options := []tandem.Option{tandem.WithTakeOver()}
	if *local {
		options = append(options, tandem.WithListen("127.0.0.1:0"), tandem.WithSTUN())
	}
	switch world := arche.Bind(&g.world); code {
	case "":
		g.session, err = tandem.Host(ctx, world, schema, options...)
		g.spawnCoin()
	case "rejoin":
		g.session, err = tandem.Rejoin(ctx, world, schema, options...)
	default:
		g.session, err = tandem.Join(ctx, world, schema, code, options...)
	}
	return err
}

func (g *game) handle(event tandem.Event[ecs.Entity]) {
	switch event.Kind {
	case tandem.EventInvite:
		fmt.Println("Invite:", event.Code)
	case tandem.EventReply:
		fmt.Println("Have the host paste this:", event.Code)
	case tandem.EventJoined:
		if event.User == g.session.Me() && len(event.Entities) == 0 {
			avatars := generic.NewMap3[player, tandem.Synced, tandem.Recoverable](&g.world)
			avatars.New()
		}
	case tandem.EventMessage:
		g.collect(event)
	case tandem.EventHostChanged, tandem.EventWarning:
		fmt.Println(event)
	}
}

var myPlayers = generic.NewFilter1[player]().With(generic.T[tandem.Mine]())

func (g *game) obey(line string) {
	if strings.Contains(line, "tdm") { // every code starts so
		if err := g.session.Accept(line); err != nil {
			fmt.Println(err)
		}
		return
	}
	steps := strings.Count(line, "d") - strings.Count(line, "a")
	for query := myPlayers.Query(&g.world); query.Next(); {
		me := query.Get()
		me.X = min(max(me.X+steps, 0), width-1)
	}
}

func (g *game) spawnCoin() {
	coins := generic.NewMap3[coin, tandem.Synced, tandem.Owner](&g.world)
	coins.NewWith(&coin{X: 3}, &tandem.Synced{}, &tandem.Owner{User: tandem.Shared})
}

var (
	myCoins = generic.NewFilter1[coin]().With(generic.T[tandem.Mine]())
	players = generic.NewFilter2[player, tandem.Owner]()
)

func (g *game) award() (err error) {
	for coins := myCoins.Query(&g.world); coins.Next(); {
		c := coins.Get()
		for query := players.Query(&g.world); query.Next(); {
			if p, owner := query.Get(); p.X == c.X && !owner.Away {
				c.X = (c.X + 7) % width
				err = errors.Join(err, prizes.Send(g.session.ToOwner(query.Entity()), prize{Points: 1}))
			}
		}
	}
	return err
}

func (g *game) collect(event tandem.Event[ecs.Entity]) {
	if won, ok := tandem.OpenMessage(prizes, event); ok {
		for query := myPlayers.Query(&g.world); query.Next(); {
			query.Get().Score += won.Points
		}
	}
}

var allCoins = generic.NewFilter1[coin]()

func (g *game) draw() {
	cells, score := []byte(strings.Repeat(".", width)), 0
	put := func(x int, mark byte) { cells[min(max(x, 0), width-1)] = mark } // a peer chose x
	for query := allCoins.Query(&g.world); query.Next(); {
		put(query.Get().X, '$')
	}
	for query := players.Query(&g.world); query.Next(); {
		switch p, owner := query.Get(); {
		case owner.User == g.session.Me():
			put(p.X, '@')
			score = p.Score
		case owner.Away:
			put(p.X, 'z')
		default:
			put(p.X, 'P')
		}
	}
	if frame := fmt.Sprintf("%s score %d, %v", cells, score, g.session.State()); frame != g.shown {
		g.shown = frame
		fmt.Println(frame)
	}
}

func (g *game) play(typed <-chan string) error {
	for {
		time.Sleep(time.Second / 60)
		for _, event := range g.session.Receive() {
			g.handle(event)
		}
		if g.session.State() == tandem.StateEnded {
			return g.session.Err()
		}
		if len(typed) > 0 {
			g.obey(<-typed)
		}
		if err := errors.Join(g.award(), g.session.Send()); err != nil {
			return err
		}
		g.draw()
	}
}

func main() {
	flag.Parse()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
	g := &game{world: ecs.NewWorld()}
	if err := g.open(ctx, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
	typed := make(chan string, 1)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			typed <- lines.Text()
		}
	}()
	if err := errors.Join(g.play(typed), g.session.Close()); err != nil {
		log.Fatal(err)
	}
}
