package main

import (
	"fmt"
	"math"

	"github.com/tandem/tandem"
)

const (
	tileSize     = 80
	bubbleFrames = 4 * tickRate
)

// view maps the arena to a part of the screen.
type view struct {
	*canvas
	area   rect
	camera vec
	zoom   float32
}

func (v view) place(at vec) vec { return at.minus(v.camera).times(v.zoom).plus(v.area.centre()) }

// look fits the smallest arena into an area, and follows the player round a larger one.
func (w *window) look(area rect) view {
	small := arenaFor(0)
	zoom := min((area.w-24)/(2*small.x), (area.h-8)/(2*small.y))
	if me := w.peer.me; me != nil {
		slack := vec(w.peer.arena).minus(vec(small))
		w.camera = arena(slack).clamp(me.pos.at(), 0)
	}
	return view{w.clipped(area), area, w.camera, zoom}
}

func (w *window) drawArena(area rect) {
	v, g := w.look(area), w.peer.game
	corner, size := v.place(vec(g.arena).times(-1)), vec(g.arena).times(2*v.zoom)
	floor := rect{corner.x, corner.y, size.x, size.y}
	for _, wall := range []rect{
		{floor.x, floor.y - 4, floor.w, 4}, {floor.x, floor.y + floor.h, floor.w, 4},
		{floor.x - 4, floor.y - 4, 4, floor.h + 8}, {floor.x + floor.w, floor.y - 4, 4, floor.h + 8},
	} {
		v.fill(wall, steel)
	}
	v.fill(floor, slate)
	for x := float32(tileSize); x < 2*g.arena.x; x += tileSize {
		v.fill(rect{floor.x + x*v.zoom, floor.y, 1, floor.h}, faded(steel, 0.45))
	}
	for y := float32(tileSize); y < 2*g.arena.y; y += tileSize {
		v.fill(rect{floor.x, floor.y + y*v.zoom, floor.w, 1}, faded(steel, 0.45))
	}
	scores := g.scores()
	for _, b := range g.players {
		at, tint := v.place(g.arena.base(b.player.Seat)), colourOf(b)
		v.dot(at, baseRadius*v.zoom, faded(tint, 0.13))
		v.sprite(v.ring, at, baseRadius*v.zoom, 0, faded(tint, 0.8))
		v.text(fmt.Sprint(scores[b.player.Seat%seats]), at, style{font: bold, size: 54 * v.zoom, colour: faded(tint, 0.4)}.centred())
	}
	w.drawCrates(v)
	for _, b := range g.players {
		w.drawPlayer(v, b)
	}
	for _, b := range g.players {
		w.drawLabel(v, b)
	}
}

func colourOf(player *body) colour {
	if player.owner.Away {
		return faded(grey, 0.6)
	}
	return seatColours[player.player.Seat%seats]
}

func (w *window) drawCrates(v view) {
	g, visible := w.peer.game, v.area.inset(-2*crateRadius)
	owners := map[tandem.UserID]colour{"": white}
	for _, b := range g.players {
		owners[b.owner.User] = colourOf(b)
	}
	if g.me != nil && g.carried.IsZero() {
		if b := g.inReach(); b != nil {
			pos := w.peer.smooth.Get(b.entity)
			v.dot(v.place(pos.at()), 23*v.zoom, faded(white, 0.22))
		}
	}
	for i := range g.bodies {
		b := &g.bodies[i]
		if b.crate == nil || !visible.holds(v.place(b.pos.at())) {
			continue
		}
		pos, size, tint := w.peer.smooth.Get(b.entity), 13.5*v.zoom, wood
		switch {
		case b.crate.Points == 0 || b.owner.Away || w.side == networkSide:
			tint = owners[b.owner.User]
		case b.crate.Points > 1:
			tint = gold
		}
		at, shadow := v.place(pos.at()), vec{1.5, 2.5}
		if b.crate.Held || b.crate.Thrown {
			size, shadow = size*1.15, shadow.times(2.5)
		}
		for trail := float32(1); b.crate.Thrown && trail < 4; trail++ {
			v.sprite(v.crate, at.minus(b.velocity().times(trail*v.zoom/tickRate)), size, pos.Angle, faded(tint, 0.25/trail))
		}
		v.sprite(v.crate, at.plus(shadow), size, pos.Angle, colour{A: 80})
		v.sprite(v.crate, at, size, pos.Angle, tint)
	}
}

func (w *window) drawPlayer(v view, b *body) {
	pos := w.peer.smooth.Get(b.entity)
	at, radius := v.place(pos.at()), playerRadius*v.zoom
	v.dot(at.plus(vec{1.5, 3}), radius, colour{A: 90})
	if b == w.peer.me {
		v.dot(at, radius+2.5, white)
	}
	v.dot(at, radius, colourOf(b))
	for _, side := range []float32{-0.62, 0.62} {
		eye := at.plus(heading(pos.Angle + side).times(radius * 0.55))
		v.dot(eye, radius*0.3, faded(white, float32(colourOf(b).A)/255))
		if !b.owner.Away {
			v.dot(eye.plus(heading(pos.Angle).times(radius*0.1)), radius*0.16, night)
		}
	}
	for i := float32(0); b.player.Stunned && i < 3; i++ {
		v.dot(at.plus(heading(float32(w.frame)/5+i*2*math.Pi/3).times(radius+5)), 3, gold)
	}
	// In a large arena, a pointer shows the way home.
	if home := w.peer.arena.base(b.player.Seat); b == w.peer.me && !v.area.holds(v.place(home)) {
		v.dot(at.plus(home.minus(pos.at()).unit().times(radius+24)), 4, colourOf(b))
	}
}

func (w *window) drawLabel(v view, b *body) {
	pos := w.peer.smooth.Get(b.entity)
	at := v.place(pos.at()).minus(vec{0, playerRadius*v.zoom + 13})
	look, name := style{font: bold, size: 12, colour: white}.centred(), w.nameOf(b.owner.User)
	if b.owner.Away {
		look.colour, name = grey, name+" (away)"
	} else if b.owner.User == w.peer.session.Info().Host {
		name += " (host)"
	}
	v.tag(name, at, look, faded(night, 0.6))
	said := ""
	for _, line := range w.log {
		if line.speaker == b.owner.User && w.frame-line.frame < bubbleFrames {
			said = line.said
		}
	}
	if said != "" {
		v.tag(said, at.minus(vec{0, 23}), style{size: 14, colour: night}.centred(), white)
	}
}

// tag draws a line on a plate, moved if need be to stay in view.
func (v view) tag(line string, at vec, look style, plate colour) {
	if !v.area.inset(-40).holds(at) {
		return
	}
	width, height := v.width(line, look)+12, look.size+6
	at.x = max(v.area.x+width/2, min(v.area.x+v.area.w-width/2, at.x))
	at.y = max(v.area.y+height/2, at.y)
	v.box(rect{at.x - width/2, at.y - height/2, width, height}, plate)
	v.text(line, at, look)
}
