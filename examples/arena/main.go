// Arena is a small shooter in which the host decides. Each player's ship is
// predicted, the others are interpolated, and shots are judged as their shooter saw things.
//
//	arena host [flags]        host, and play
//	arena serve [flags]       a dedicated server, with no window
//	arena join [flags] CODE
//
// If a guest prints a reply, paste that into the host's terminal.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/mlange-42/arche/ecs"
	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

type config struct {
	mode, code    string
	bot, headless bool
	lifetime      time.Duration
	options       []tandem.Option
}

func parse(args []string) (c config, err error) {
	if len(args) == 0 || !slices.Contains([]string{"host", "serve", "join"}, args[0]) {
		return c, errors.New("usage: arena host|serve|join [flags] [CODE]; add -h for the flags")
	}
	var conditions tandem.Conditions
	flags := flag.NewFlagSet("arena "+args[0], flag.ExitOnError)
	flags.BoolVar(&c.bot, "bot", false, "let a bot play")
	flags.BoolVar(&c.headless, "headless", false, "open no window")
	flags.DurationVar(&c.lifetime, "for", 0, "quit after this long")
	flags.DurationVar(&conditions.Delay, "delay", 0, "add this delay each way")
	flags.DurationVar(&conditions.Jitter, "jitter", 0, "add up to this much more")
	flags.Float64Var(&conditions.Loss, "loss", 0, "lose this share of packets, from 0 to 1")
	listen, profile := flags.String("listen", ":0", "the local UDP address"), flags.String("profile", "", "the folder of this user's identity")
	if err := flags.Parse(args[1:]); err != nil {
		return c, err
	}
	c.mode, c.code = args[0], flags.Arg(0)
	c.options = append(slices.Clone(arenaOptions), tandem.WithListen(*listen), tandem.WithProfile(*profile), tandem.WithConditions(conditions))
	if c.mode == "serve" {
		c.headless, c.options = true, append(c.options, tandem.WithDedicated())
	}
	return c, nil
}

func main() {
	log.SetFlags(0)
	c, err := parse(os.Args[1:])
	if err == nil {
		err = run(c)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(c config) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if c.lifetime > 0 {
		defer time.AfterFunc(c.lifetime, stop).Stop()
	}
	world := ecs.NewWorld()
	var session *tandem.Session[ecs.Entity]
	if c.mode == "join" {
		session, err = tandem.Join(ctx, arche.Bind(&world), newSchema(), c.code, c.options...)
	} else {
		session, err = tandem.Host(ctx, arche.Bind(&world), newSchema(), c.options...)
	}
	if err != nil {
		return err
	}
	g, err := newGame(&world, session, rand.Uint64())
	if err == nil {
		err = g.loop(c)
	}
	if errors.Is(err, tandem.ErrEnded) {
		err = nil
	}
	if err == nil {
		g.printScores()
	}
	return errors.Join(err, session.Close())
}

func (g *game) loop(c config) error {
	player := g.keyboard
	if c.bot {
		player = g.bot()
	} else if c.headless {
		player = func() Input { return Input{} }
	}
	pasted := make(chan string, 1)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			pasted <- lines.Text()
		}
	}()
	update := func() error {
		if len(pasted) > 0 {
			g.report(g.session.Accept(<-pasted))
		}
		return g.tick(player)
	}
	if !c.headless {
		ebiten.SetWindowTitle("Arena")
		ebiten.SetWindowSize(width, height)
		return ebiten.RunGame(&window{game: g, update: update})
	}
	// Ticks that are late are made up for, within reason, so that the clock keeps its rate.
	const tickLength, furthestBehind = time.Second / 60, 250 * time.Millisecond
	for due := time.Now(); ; due = due.Add(tickLength) {
		if time.Since(due) > furthestBehind {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
		if err := update(); err != nil {
			return err
		}
	}
}

func (g *game) printScores() {
	for query := g.ships.Query(g.world); query.Next(); {
		_, record, owner := query.Get()
		fmt.Printf("%s scored %d\n", owner.User, record.Score)
	}
	fmt.Println(g.session.Stats().Corrections, "predictions were corrected")
}
