// Window gives each player a dot that follows their mouse. Run it to host, and with
// the invite to join. If a guest prints a reply, paste that into the host's terminal.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"image/color"
	"log"
	"os"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/hajimehoshi/ebiten/v2/vector"
	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

// Position travels in tenths of a pixel.
type Position struct {
	X, Y float32 `tandem:"step=0.1"`
}

var (
	mine = generic.NewFilter1[Position]().With(generic.T[tandem.Mine]())
	all  = generic.NewFilter2[Position, tandem.Owner]()
)

type game struct {
	world   ecs.World
	session *tandem.Session[ecs.Entity]
	pasted  chan string
}

func (g *game) Update() error {
	for _, event := range g.session.Receive() {
		switch {
		case event.Kind == tandem.EventInvite:
			fmt.Println("To join, run this with", event.Code)
		case event.Kind == tandem.EventReply:
			fmt.Println("Have the host paste", event.Code)
		case event.Kind == tandem.EventJoined && event.User == g.session.Me() && len(event.Entities) == 0:
			dots := generic.NewMap2[Position, tandem.Synced](&g.world)
			dots.New()
		}
	}
	if len(g.pasted) > 0 {
		if err := g.session.Accept(<-g.pasted); err != nil {
			log.Print(err)
		}
	}
	x, y := ebiten.CursorPosition()
	for query := mine.Query(&g.world); query.Next(); {
		*query.Get() = Position{float32(x), float32(y)}
	}
	return g.session.Send()
}

func (g *game) Draw(screen *ebiten.Image) {
	for query := all.Query(&g.world); query.Next(); {
		at, owner := query.Get()
		hue := crc32.ChecksumIEEE([]byte(owner.User))
		vector.FillCircle(screen, at.X, at.Y, 16, color.YCbCr{Y: 170, Cb: uint8(hue), Cr: uint8(hue >> 8)}, true)
	}
	ebitenutil.DebugPrint(screen, g.session.State().String())
}

func (g *game) Layout(int, int) (int, int) { return 640, 480 }

func main() {
	g := &game{world: ecs.NewWorld(), pasted: make(chan string, 1)}
	schema := tandem.NewSchema("hello-window")
	tandem.Replicate[Position](schema)
	var err error
	if len(os.Args) > 1 {
		g.session, err = tandem.Join(context.Background(), arche.Bind(&g.world), schema, os.Args[1])
	} else {
		g.session, err = tandem.Host(context.Background(), arche.Bind(&g.world), schema)
	}
	if err != nil {
		log.Fatal(err)
	}
	ebiten.SetWindowTitle("Hello")
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			g.pasted <- lines.Text()
		}
	}()
	if err := errors.Join(ebiten.RunGame(g), g.session.Close()); err != nil {
		log.Fatal(err)
	}
}
