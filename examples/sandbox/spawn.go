package main

import (
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
)

// maxCrates bounds the -crates flag and the spawn command, against a slip of the finger.
const maxCrates = 100_000

// spawnAvatar gives this user an avatar beside the pile, unless they have one. A
// returning user's comes with the world.
func (g *game) spawnAvatar(seat uint8) {
	if !g.avatar.IsZero() && g.world.Alive(g.avatar) {
		return
	}
	side := g.arena.base(seat).unit()
	at := g.arena.clamp(side.times(pileRadius(g.prizes)+120), playerRadius)
	avatars := generic.NewMap6[Position, Velocity, Player, tandem.Owner, tandem.Synced, tandem.Recoverable](g.world)
	g.avatar = avatars.NewWith(&Position{at.x, at.y, side.times(-1).angle()}, &Velocity{}, &Player{Seat: seat % seats},
		&tandem.Owner{User: g.user}, &tandem.Synced{}, &tandem.Recoverable{})
	g.survey()
}

// spawnPile makes the session's crates, which are the ones that score.
func (g *game) spawnPile(count int) {
	for slot := range uint32(count) {
		crate := Crate{Points: 1, Slot: slot}
		if slot%12 == 0 {
			crate.Points = 3
		}
		g.spawnCrate(pileSlot(slot), crate, tandem.Shared)
	}
	g.survey()
}

// spawnCrates puts crates of this user's on the free floor nearest to their hands.
func (g *game) spawnCrates(count int) {
	floor, hands := arenaFor(g.crates+count), g.hands()
	places := make([]vec, 0, count)
	for slot := uint32(0); len(places) < count; slot++ {
		at := hands.plus(pileSlot(slot)).minus(pileSlot(0))
		free := floor.clamp(at, crateRadius) == at
		g.grid.near(at, func(i int) {
			b := &g.bodies[i]
			free = free && b.pos.at().minus(at).length() >= b.radius()+crateRadius
		})
		if free {
			places = append(places, at)
		} else if pileRadius(int(slot)) > 2*vec(floor).length() {
			places = append(places, hands) // the floor is full
		}
	}
	for _, at := range places {
		g.spawnCrate(at, Crate{}, g.user)
	}
	g.survey()
}

func (g *game) spawnCrate(at vec, crate Crate, owner tandem.UserID) {
	crates := generic.NewMap6[Position, Velocity, Crate, tandem.Owner, tandem.Synced, tandem.Recoverable](g.world)
	keep := tandem.Recoverable{WhileAway: tandem.Frozen}
	if crate.Points > 0 {
		keep.WhileAway = tandem.RunByHost // which takes it back from a player who drops with it
	}
	crates.NewWith(&Position{X: at.x, Y: at.y}, &Velocity{}, &crate, &tandem.Owner{User: owner}, &tandem.Synced{}, &keep)
}
