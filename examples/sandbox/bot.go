package main

import (
	"math"

	"github.com/mlange-42/arche/ecs"
)

// botPatience is how many ticks a bot gives one crate.
const botPatience = 5 * tickRate

// bot pushes crates into its base. It never grabs, so that who owns what changes
// only when a person or a script says so.
type bot struct {
	target ecs.Entity
	ticks  int
}

func (b *bot) play(g *game) input {
	if g.me == nil {
		return input{}
	}
	b.ticks++
	me, base := g.me.pos.at(), g.arena.base(g.me.player.Seat)
	crate := b.choose(g)
	if crate == nil {
		return input{move: heading(float32(b.ticks%240) * 2 * math.Pi / 240).times(0.6)}
	}
	home, toCrate := base.minus(crate.pos.at()).unit(), crate.pos.at().minus(me)
	aim := crate.pos.at().minus(home.times(playerRadius))
	if toCrate.unit().dot(home) < 0.85 { // not behind it yet: walk round
		side := vec{-home.y, home.x}
		if side.dot(toCrate) > 0 {
			side = side.times(-1)
		}
		aim = crate.pos.at().minus(home.times(50))
		if toCrate.dot(home) < 15 {
			aim = aim.plus(side.times(55))
		}
	}
	return input{move: aim.minus(me).unit().times(0.8)}
}

// choose keeps to one crate for a while, and then takes the nearest other.
func (b *bot) choose(g *game) (choice *body) {
	best := float32(math.MaxFloat32)
	for i := range g.bodies {
		c := &g.bodies[i]
		if c.crate == nil || c.crate.Held || c.owner.Away || c.crate.Points == 0 && g.prizes > 0 ||
			g.arena.inBase(g.me.player.Seat, c.pos.at()) {
			continue
		}
		if at := c.pos.at(); g.arena.clamp(at, 3*crateRadius) != at {
			continue // there is no getting behind it
		}
		if c.entity == b.target {
			if b.ticks%botPatience != 0 {
				return c
			}
		} else if d := c.pos.at().minus(g.me.pos.at()); d.dot(d) < best {
			choice, best = c, d.dot(d)
		}
	}
	if choice != nil {
		b.target = choice.entity
	}
	return choice
}
