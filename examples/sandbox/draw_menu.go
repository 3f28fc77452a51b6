package main

import (
	"fmt"
	"math"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/tandem/tandem"
)

const middle = screenWidth / 2

// Draw draws the menu, the wait for a host, or the game.
func (w *window) Draw(screen *ebiten.Image) {
	w.screen, w.buttons = screen, w.buttons[:0]
	screen.Fill(night)
	switch {
	case w.peer == nil:
		w.drawMenu()
	case w.peer.session.State() == tandem.StateConnecting:
		w.drawConnecting()
	default:
		w.drawGame()
	}
}

func (w *window) drawTitle() {
	for i, x := range []float32{-290, -225, 225, 290} {
		sway := float32(math.Sin(float64(w.frame)/40 + float64(i)*2))
		w.sprite(w.crate, vec{middle + x, 88 + 6*sway}, 22, sway/3, []colour{wood, gold, seatColours[0], seatColours[1]}[i])
	}
	w.text("Crate Rush", vec{middle, 84}, style{font: bold, size: 58, colour: white}.centred())
	w.text("Have the most crates in your base when the time is up. Steal the rest.",
		vec{middle, 140}, style{size: 16, colour: grey}.centred())
}

func (w *window) drawMenu() {
	w.drawTitle()
	label := style{font: bold, size: 13, colour: grey}
	w.box(rect{120, 180, 350, 300}, slate)
	w.text("YOUR NAME", vec{145, 208}, label)
	w.field(rect{145, 224, 300, 42}, &w.name, "Click and type")
	w.button(rect{145, 290, 300, 50}, "Host a game", ebiten.KeyH, accent, func() { w.enter("host", "") })
	open := "Invite only"
	if w.config.lan {
		open = "Open to everyone on this network"
	}
	w.button(rect{145, 348, 300, 30}, open, ebiten.KeyL, steel, func() { w.config.lan = !w.config.lan })
	w.button(rect{145, 410, 300, 50}, "Rejoin the last game", ebiten.KeyR, steel, func() { w.enter("rejoin", "") })

	w.box(rect{490, 180, 350, 300}, slate)
	w.text("A FRIEND'S INVITE", vec{515, 208}, label)
	w.field(rect{515, 224, 300, 42}, &w.code, "Type it, or paste with Ctrl+V")
	if w.code.text == "" {
		w.button(rect{515, 290, 300, 50}, "Paste and join", ebiten.KeyV, accent, w.paste)
	} else {
		w.button(rect{515, 290, 300, 50}, "Join", ebiten.KeyEnter, accent, func() { w.enter("join", w.code.text) })
	}
	w.text("ON THIS NETWORK", vec{515, 366}, label)
	w.drawNearby(rect{515, 382, 300, 26})
	w.paragraph(w.problem, vec{middle, 510}, 760, style{size: 15, colour: red}.centred())
}

// drawNearby lists the first few games on the LAN.
func (w *window) drawNearby(row rect) {
	var games []tandem.Listing
	none := "Games can't be listed here."
	if w.nearby != nil {
		games, _ = w.nearby.Listings() // only a server's list can fail
		none = "No open games yet."
	}
	if len(games) == 0 {
		w.text(none, vec{row.x, row.centre().y}, style{size: 14, colour: grey})
	}
	for i, game := range games[:min(3, len(games))] {
		label := fmt.Sprintf("%s  (%d of %d)", plain(game.Name, 26), game.Players, game.Capacity)
		w.button(row, label, ebiten.KeyDigit1+ebiten.Key(i), steel, func() { w.enter("join", game.Code) })
		row.y += row.h + 4
	}
}

func (w *window) drawConnecting() {
	w.drawTitle()
	w.box(rect{200, 180, 560, 300}, slate)
	w.spinner(vec{middle, 222})
	w.text("Joining", vec{middle, 262}, style{font: bold, size: 20, colour: white}.centred())
	w.text(w.peer.session.Progress(), vec{middle, 288}, style{size: 14, colour: grey}.centred())
	cancel := rect{middle - 120, 420, 240, 42}
	if w.reply != "" {
		w.drawReply(vec{middle, 322})
		w.button(rect{middle - 250, 420, 240, 42}, "Copy the reply", ebiten.KeyC, accent, func() { w.copy("reply", w.reply) })
		cancel.x = middle + 10
	}
	w.button(cancel, "Cancel", ebiten.KeyEscape, steel, w.quitSession)
	w.drawLog(rect{200, 490, 560, 70})
}

func (w *window) drawReply(at vec) {
	w.text("The host can't hear you yet. Send them this reply to paste:", at, style{size: 15, colour: white}.centred())
	w.paragraph(w.reply, vec{at.x, at.y + 28}, 500, style{font: mono, size: 13, colour: gold}.centred())
}

func (w *window) spinner(at vec) {
	for i := range 8 {
		w.dot(at.plus(heading(float32(w.frame/5+i)*math.Pi/4).times(12)), 3, faded(white, float32(i+1)/8))
	}
}
