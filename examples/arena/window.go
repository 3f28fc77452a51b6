package main

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/ebitenutil"
	"github.com/hajimehoshi/ebiten/v2/vector"

	"github.com/tandem/tandem"
)

// window shows a game, whose tick it calls.
type window struct {
	*game
	update func() error
	ticks  int
	status string
}

func (w *window) Update() error {
	if w.ticks++; w.ticks%30 == 1 {
		stats := w.session.Stats()
		w.status = fmt.Sprintf("hosting, with %d guests", len(stats.Peers))
		if !w.session.IsHost() && len(stats.Peers) > 0 {
			w.status = fmt.Sprintf("round trip %d ms, %d corrections", stats.Peers[0].RTT.Milliseconds(), stats.Corrections)
		}
	}
	return w.update()
}

func (w *window) Layout(int, int) (int, int) { return width, height }

// keyboard is the player at this window.
func (g *game) keyboard() Input {
	axis := func(less, more ebiten.Key) (push int8) {
		if ebiten.IsKeyPressed(less) {
			push--
		}
		if ebiten.IsKeyPressed(more) {
			push++
		}
		return push
	}
	in := Input{
		X: axis(ebiten.KeyA, ebiten.KeyD), Y: axis(ebiten.KeyW, ebiten.KeyS),
		Beam: ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft), Rocket: ebiten.IsMouseButtonPressed(ebiten.MouseButtonRight),
	}
	if ship, ok := g.shipOf(g.session.Me()); ok {
		x, y := ebiten.CursorPosition()
		at := g.poses.Get(ship)
		in.Aim = float32(math.Atan2(float64(y)-float64(at.Y), float64(x)-float64(at.X)))
	}
	return in
}

// colourOf turns the hue by the golden angle for each user, which keeps any two apart.
func (w *window) colourOf(user tandem.UserID) color.Color {
	place := slices.IndexFunc(w.session.Users(), func(u tandem.User) bool { return u.ID == user })
	sin, cos := math.Sincos(2.4 * float64(place))
	return color.YCbCr{Y: 170, Cb: uint8(128 + 70*cos), Cr: uint8(128 + 70*sin)}
}

func (w *window) Draw(screen *ebiten.Image) {
	screen.Fill(color.RGBA{14, 17, 28, 255})
	faint := color.RGBA{28, 33, 52, 255}
	for at := float32(50); at < width; at += 50 {
		vector.StrokeLine(screen, at, 0, at, height, 1, faint, false)
		vector.StrokeLine(screen, 0, at, width, at, 1, faint, false)
	}
	for query := w.shots.Query(w.world); query.Next(); {
		shot, colour := query.Get(), w.colourOf(w.shooter(query.Entity()))
		dx, dy := direction(shot.Aim)
		if shot.Length > 0 {
			vector.StrokeLine(screen, shot.X, shot.Y, shot.X+dx*shot.Length, shot.Y+dy*shot.Length, float32(beamGlow+1-shot.Age)/2, colour, true)
		} else {
			vector.StrokeLine(screen, shot.X-dx*16, shot.Y-dy*16, shot.X, shot.Y, 2, color.White, true)
			vector.FillCircle(screen, shot.X, shot.Y, 5, colour, true)
		}
	}
	for query := w.ships.Query(w.world); query.Next(); {
		_, record, owner := query.Get()
		at := w.poses.Get(query.Entity())
		dx, dy := direction(at.Aim)
		vector.StrokeLine(screen, at.X, at.Y, at.X+dx*24, at.Y+dy*24, 5, color.White, true)
		vector.FillCircle(screen, at.X, at.Y, shipRadius, w.colourOf(owner.User), true)
		if owner.User == w.session.Me() {
			vector.StrokeCircle(screen, at.X, at.Y, shipRadius+3, 2, color.White, true)
		}
		vector.FillRect(screen, at.X-15, at.Y-28, 30*float32(record.Health)/fullHealth, 4, color.RGBA{110, 220, 130, 255}, false)
		ebitenutil.DebugPrintAt(screen, fmt.Sprint(record.Score), int(at.X)+18, int(at.Y)-34)
	}
	status := w.status
	if w.session.State() != tandem.StatePlaying {
		status = w.session.Progress()
	}
	ebitenutil.DebugPrintAt(screen, status, 8, 6)
	ebitenutil.DebugPrintAt(screen, "WASD moves. Left button: beam. Right button: rocket.", 8, height-22)
}
