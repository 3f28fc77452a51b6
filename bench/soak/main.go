// Soak plays one session on loopback sockets for a set time, with churn and
// crashes, and reports whether the process stayed flat and the players agree.
//
//	go run ./bench/soak -for 30m -players 32 -entities 10000
//	go run ./bench/soak -for 30s -flood 50000
//
// The exit status is 1 if anything went wrong.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"time"
)

// maxFlood is more than one sender reaches.
const maxFlood = 1_000_000

type config struct {
	length, crash, hostCrash time.Duration
	players, entities, rate  int
	moving, churn            float64
	flood                    int
	seed                     uint64
	profiles                 string
}

func main() {
	c, err := parse(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(2)
	}
	if c.profiles != "" {
		runtime.MemProfileRate = 8 << 10 // the default is too coarse for a slow leak
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process
	if _, err := run(ctx, c, os.Stdout); err != nil {
		fmt.Printf("FAIL\n%v\n", err)
		os.Exit(1)
	}
	fmt.Println("PASS")
}

func parse(args []string) (config, error) {
	var c config
	flags := flag.NewFlagSet("soak", flag.ContinueOnError)
	flags.DurationVar(&c.length, "for", time.Minute, "how long to play, once all have joined")
	flags.IntVar(&c.players, "players", 32, "players, the host among them")
	flags.IntVar(&c.entities, "entities", 10_000, "entities in the world")
	flags.IntVar(&c.rate, "rate", 20, "ticks a second")
	flags.Float64Var(&c.moving, "moving", 0.05, "the share of the entities that move in a tick")
	flags.Float64Var(&c.churn, "churn", 2, "how often in a second each player despawns, spawns, hands over, edits and speaks")
	flags.DurationVar(&c.crash, "crash", 3*time.Second, "the time between crashes of guests, or 0 for none")
	flags.DurationVar(&c.hostCrash, "host-crash", 40*time.Second, "the time between crashes of the host, or 0 for none")
	flags.IntVar(&c.flood, "flood", 0, "junk datagrams and replayed handshakes a second at this soak's own host; new guests then join, and nobody crashes")
	flags.Uint64Var(&c.seed, "seed", 1, "seeds the players' choices, though not the timing")
	flags.StringVar(&c.profiles, "heap-profiles", "", "a `folder` for a heap profile of each sample")
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	if c.flood > 0 {
		c.crash, c.hostCrash = 0, 0
	}
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	case c.length <= 0 || c.crash < 0 || c.hostCrash < 0:
		return c, errors.New("-for must be positive, and -crash and -host-crash can't be negative")
	case c.players < 3:
		return c, errors.New("-players must be 3 or more, for a majority to outlive the host")
	case c.entities < 4*c.players:
		return c, errors.New("-entities must be four times -players, or more")
	case c.rate < 1 || c.rate > 1000:
		return c, errors.New("-rate must be from 1 to 1000")
	case !(c.moving >= 0 && c.moving <= 1 && c.churn >= 0 && c.churn <= float64(c.rate)):
		return c, errors.New("-moving must be from 0 to 1, and -churn from 0 to -rate")
	case c.flood < 0 || c.flood > maxFlood:
		return c, fmt.Errorf("-flood must be from 0 to %d", maxFlood)
	}
	return c, nil
}
