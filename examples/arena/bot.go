package main

import "math"

// bot returns a player who wanders, and fires at where the nearest ship is drawn.
func (g *game) bot() func() Input {
	var in Input
	return func() Input {
		if g.random.IntN(30) == 0 {
			in.X, in.Y = int8(g.random.IntN(3)-1), int8(g.random.IntN(3)-1)
		}
		in.Beam, in.Rocket = false, false
		own, ok := g.shipOf(g.session.Me())
		if !ok {
			return Input{}
		}
		from, nearest := *get[Pose](g, own), math.Inf(1)
		for ship, at := range g.poses.All() {
			x, y := float64(at.X-from.X), float64(at.Y-from.Y)
			if distance := math.Hypot(x, y); ship != own && distance < nearest {
				nearest, in.Aim = distance, float32(math.Atan2(y, x))
				in.Beam, in.Rocket = g.random.IntN(40) == 0, g.random.IntN(90) == 0
			}
		}
		return in
	}
}
