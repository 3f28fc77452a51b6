package main

import (
	"math"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
)

const (
	tickRate     = 60
	playerRadius = 18
	crateRadius  = 15
	friction     = 0.94 // of a crate's speed is left after a tick
	restSpeed    = 6    // a slower body stops
	bounce       = 0.3
)

// body is a player or a crate. Its pointers are into the world, and are good until
// an entity is added or removed.
type body struct {
	entity ecs.Entity
	pos    *Position
	vel    *Velocity
	owner  *tandem.Owner
	player *Player // nil for a crate
	crate  *Crate  // nil for a player
	mine   bool
}

func (b *body) radius() float32 {
	if b.player != nil {
		return playerRadius
	}
	return crateRadius
}

func (b *body) held() bool { return b.crate != nil && b.crate.Held }

// velocity is zero for what an absent user left in motion.
func (b *body) velocity() vec {
	if b.owner.Away {
		return vec{}
	}
	return b.vel.vec()
}

// simulate moves this peer's bodies. Each peer works out its own side of a
// collision, so pushing another's crate needs no change of owner.
//
// Only a moving body collides, and an overlap never adds speed. So with no input
// the world always comes to rest, however tightly it is packed.
func (g *game) simulate() {
	for i := range g.bodies {
		a := &g.bodies[i]
		if a.velocity() == (vec{}) || a.held() {
			continue
		}
		g.grid.near(a.pos.at(), func(j int) {
			if b := &g.bodies[j]; i != j && (a.mine || b.mine) && !b.held() && !b.owner.Away {
				g.collide(a, b)
			}
		})
	}
	for i := range g.bodies {
		if b := &g.bodies[i]; b.mine && b.vel.moves() {
			g.glide(b)
		}
	}
}

func (g *game) collide(a, b *body) {
	apart := b.pos.at().minus(a.pos.at())
	reach := a.radius() + b.radius()
	if apart.dot(apart) >= reach*reach {
		return
	}
	normal, depth := apart.unit(), reach-apart.length()
	if normal == (vec{}) {
		normal = a.velocity().unit()
	}
	closing := max(0, a.velocity().minus(b.velocity()).dot(normal))
	g.yield(a, b, normal.times(-1), depth, closing)
	g.yield(b, a, normal, depth, closing)
}

// yield moves b, if it is this peer's, out of the way of another body.
func (g *game) yield(b, other *body, away vec, depth, closing float32) {
	if !b.mine {
		return
	}
	share := float32(0.5)
	switch {
	case b.player != nil && other.crate != nil:
		// Crates never block a player, who would otherwise feel their owner's lag.
		if other.crate.Thrown && other.owner.User != b.owner.User && other.velocity().dot(away) > 0 {
			g.stun(b, other.velocity())
		}
		return
	case b.crate != nil && other.player != nil:
		share = 1
	}
	b.pos.put(g.arena.clamp(b.pos.at().plus(away.times(depth*share)), b.radius()))
	b.vel.set(b.vel.vec().plus(away.times(closing * share * (1 + bounce))))
}

func (g *game) glide(b *body) {
	v := b.vel.vec()
	free := b.pos.at().plus(v.times(1.0 / tickRate))
	at := g.arena.clamp(free, b.radius())
	if at.x != free.x {
		v.x *= -bounce
	}
	if at.y != free.y {
		v.y *= -bounce
	}
	b.pos.put(at)
	if b.crate != nil {
		v = v.times(friction)
		b.pos.Angle = float32(math.Remainder(float64(b.pos.Angle+(v.x+v.y)/3000), 2*math.Pi))
		b.crate.Thrown = b.crate.Thrown && v.length() > harmlessSpeed
	}
	if v.length() < restSpeed {
		v = vec{}
	}
	b.vel.set(v)
}
