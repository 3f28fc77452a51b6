package main

import (
	"math"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
)

// Distances are in pixels, and times in ticks.
const (
	width, height = 800, 600
	shipRadius    = 14
	thrust, drag  = 0.55, 0.88
	fullHealth    = 5
	beamReload    = 20
	beamLength    = 1000
	beamGlow      = 8
	rocketReload  = 60
	rocketSpeed   = 7
	rocketReach   = shipRadius + 8
	rocketDamage  = 3
)

// Input is what a player does in one tick.
type Input struct {
	X, Y         int8    `tandem:"min=-1,max=1"`
	Aim          float32 `tandem:"angle,bits=14"`
	Beam, Rocket bool
}

// Pose is where a ship is, and where it aims.
type Pose struct {
	X, Y float32 `tandem:"step=0.02"`
	Aim  float32 `tandem:"angle,bits=14"`
}

// Drive is the rest of what a ship's inputs change.
type Drive struct {
	VX, VY           float32 `tandem:"step=0.01"`
	BeamIn, RocketIn uint8
}

// Record is the host's alone to change, and nobody predicts it.
type Record struct{ Health, Score int16 }

// Shot is a beam or a rocket. It is sent once, and every peer flies its own copy.
type Shot struct {
	X, Y   float32 `tandem:"step=0.02"`
	Aim    float32 `tandem:"angle,bits=14"`
	Length float32 `tandem:"step=1"` // zero for a rocket
	Age    int16
}

func get[T any](g *game, entity ecs.Entity) *T {
	return (*T)(g.world.Get(entity, ecs.ComponentID[T](g.world)))
}

func direction(angle float32) (x, y float32) {
	sin, cos := math.Sincos(float64(angle))
	return float32(cos), float32(sin)
}

// step moves one ship on by one input. The host runs it for every ship, and a
// guest for its own.
func (g *game) step(s tandem.Step[ecs.Entity], in Input) {
	pose, drive := get[Pose](g, s.Entity), get[Drive](g, s.Entity)
	drive.VX, drive.VY = accelerate(drive.VX, in.X), accelerate(drive.VY, in.Y)
	pose.X = min(max(pose.X+drive.VX, shipRadius), width-shipRadius)
	pose.Y = min(max(pose.Y+drive.VY, shipRadius), height-shipRadius)
	if in != (Input{}) {
		pose.Aim = in.Aim
	}
	shot := Shot{X: pose.X, Y: pose.Y, Aim: pose.Aim}
	beam, rocket := trigger(&drive.BeamIn, in.Beam, beamReload), trigger(&drive.RocketIn, in.Rocket, rocketReload)
	if s.Replay {
		return
	}
	if rocket {
		s.Spawn(func() ecs.Entity { return g.newShot(shot) })
	}
	if beam {
		var target ecs.Entity
		target, shot.Length = g.trace(s, shot)
		s.Spawn(func() ecs.Entity { return g.newShot(shot) })
		if g.session.IsHost() && !target.IsZero() {
			g.hurt(target, s.User, 1)
		}
	}
}

func accelerate(speed float32, push int8) float32 {
	// The conversions keep a compiler from fusing the sum, which only some processors can.
	if speed = float32(speed*drag) + float32(float32(push)*thrust); speed*speed < 0.01 {
		return 0
	}
	return speed
}

// trigger counts a weapon's reloading down, and reports whether it fires.
func trigger(wait *uint8, pulled bool, reload uint8) bool {
	if *wait > 0 {
		*wait--
	}
	if !pulled || *wait > 0 {
		return false
	}
	*wait = reload
	return true
}

func (g *game) newShot(shot Shot) ecs.Entity {
	entity := g.world.NewEntity(ecs.ComponentID[Shot](g.world))
	*get[Shot](g, entity) = shot
	return entity
}

// trace returns the first ship in a beam's way, as its shooter saw them, and how far that is.
func (g *game) trace(s tandem.Step[ecs.Entity], beam Shot) (target ecs.Entity, length float32) {
	length = beamLength
	dx, dy := direction(beam.Aim)
	for query := g.ships.Query(g.world); query.Next(); {
		seen := g.poses.SeenBy(s.User, query.Entity())
		x, y := seen.X-beam.X, seen.Y-beam.Y
		along, aside := x*dx+y*dy, x*dy-y*dx
		if query.Entity() != s.Entity && along >= 1 && along < length && aside*aside <= shipRadius*shipRadius {
			target, length = query.Entity(), along
		}
	}
	return target, length
}

// hurt is for the host. A ship that is destroyed comes back somewhere else.
func (g *game) hurt(ship ecs.Entity, by tandem.UserID, damage int16) {
	record := get[Record](g, ship)
	if record.Health -= damage; record.Health > 0 {
		return
	}
	g.launch(ship)
	if winner, ok := g.shipOf(by); ok {
		get[Record](g, winner).Score++
	}
}

func (g *game) launch(ship ecs.Entity) {
	*get[Pose](g, ship) = Pose{X: 50 + g.random.Float32()*(width-100), Y: 50 + g.random.Float32()*(height-100)}
	*get[Drive](g, ship) = Drive{}
	get[Record](g, ship).Health = fullHealth
	g.report(g.session.Teleport(ship))
}

func (g *game) shipOf(user tandem.UserID) (ship ecs.Entity, ok bool) {
	for query := g.ships.Query(g.world); query.Next(); {
		if _, _, owner := query.Get(); owner.User == user {
			ship, ok = query.Entity(), true
		}
	}
	return ship, ok
}

// flyShots runs on every peer, but only the host's rockets do harm.
func (g *game) flyShots() {
	var over []ecs.Entity
	for query := g.shots.Query(g.world); query.Next(); {
		shot := query.Get()
		if shot.Age++; shot.Length > 0 {
			if shot.Age > beamGlow {
				over = append(over, query.Entity())
			}
			continue
		}
		dx, dy := direction(shot.Aim)
		shot.X, shot.Y = shot.X+dx*rocketSpeed, shot.Y+dy*rocketSpeed
		if shot.X < 0 || shot.X > width || shot.Y < 0 || shot.Y > height || g.strikes(shot, g.shooter(query.Entity())) {
			over = append(over, query.Entity())
		}
	}
	for _, shot := range over {
		g.world.RemoveEntity(shot)
	}
}

// shooter returns whose a shot is. One that the host has yet to confirm has no owner.
func (g *game) shooter(shot ecs.Entity) tandem.UserID {
	if owner := get[tandem.Owner](g, shot); owner != nil {
		return owner.User
	}
	return g.session.Me()
}

func (g *game) strikes(rocket *Shot, by tandem.UserID) bool {
	for query := g.ships.Query(g.world); query.Next(); {
		_, _, owner := query.Get()
		ship := query.Entity()
		at := g.poses.SeenBy(by, ship)
		if x, y := at.X-rocket.X, at.Y-rocket.Y; owner.User != by && x*x+y*y <= rocketReach*rocketReach {
			query.Close()
			if g.session.IsHost() {
				g.hurt(ship, by, rocketDamage)
			}
			return true
		}
	}
	return false
}
