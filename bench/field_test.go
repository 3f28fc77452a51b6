package bench

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/bench/internal/rig"
	"github.com/tandem/tandem/internal/simnet"
)

// The field: entities scattered over a square, some of them moving in straight
// lines and now and then turning.
const (
	side     = 1000
	hz       = 60
	maxSpeed = 5
	step     = 0.01
	// lag is the ticks that a datagram takes, so acks come back six ticks late.
	lag = 3
	// sight holds about 200 of 10,000 entities.
	sight = 80
)

type Position struct {
	X, Y float32 `tandem:"step=0.01"`
}

type Velocity struct {
	X, Y float32 `tandem:"step=0.01"`
}

type Health struct{ HP int32 }

// scene is one variety of the field.
type scene struct {
	entities, percent, clients int
	// mixed spreads the round trips from 20 to 200 ms, and loses 2% of datagrams.
	mixed bool
	// churned replaces the whole world twice over, in random order, once a client has joined.
	churned bool
	// sighted shows each client only what is near its own entity.
	sighted bool
	// paused gives the movers velocities, but does not move them.
	paused bool
	// ark keeps the host's world in Ark. It goes with none of the three above.
	ark bool
}

const churnTicks = 100

func newSchema(sighted bool) *tandem.Schema {
	schema := tandem.NewSchema("field")
	var options []tandem.TypeOption
	if sighted {
		options = append(options, tandem.Locate(func(p *Position) (x, y float32) { return p.X, p.Y }))
	}
	tandem.Replicate[Position](schema, options...)
	tandem.Replicate[Velocity](schema)
	tandem.Replicate[Health](schema)
	return schema
}

// field is the game on the host.
type field struct {
	scene
	world                      *ecs.World
	rng                        *rand.Rand
	position, velocity, health ecs.ID
	all, movers                []ecs.Entity
	ticks, churnLeft           int
}

func newField(world *ecs.World, s scene) *field {
	f := &field{
		scene: s, world: world, rng: rand.New(rand.NewPCG(1, 2)),
		position: ecs.ComponentID[Position](world), velocity: ecs.ComponentID[Velocity](world), health: ecs.ComponentID[Health](world),
	}
	for range s.entities {
		f.all = append(f.all, f.spawn())
	}
	if !s.churned {
		f.chooseMovers()
	}
	return f
}

func (f *field) spawn(more ...ecs.ID) ecs.Entity {
	e := f.world.NewEntity(append(more, f.position, f.velocity, f.health, ecs.ComponentID[tandem.Synced](f.world))...)
	*(*Position)(f.world.Get(e, f.position)) = Position{side * f.rng.Float32(), side * f.rng.Float32()}
	*(*Health)(f.world.Get(e, f.health)) = Health{1 + f.rng.Int32N(100)}
	return e
}

func (f *field) chooseMovers() {
	wanted := f.entities * f.percent / 100
	for i, e := range f.all {
		if f.rng.IntN(len(f.all)-i) < wanted-len(f.movers) {
			f.movers = append(f.movers, e)
			f.turn(e)
		}
	}
}

func (f *field) turn(e ecs.Entity) { *(*Velocity)(f.world.Get(e, f.velocity)) = f.heading() }

func (f *field) heading() Velocity {
	speed := maxSpeed * f.rng.Float64()
	y, x := math.Sincos(2 * math.Pi * f.rng.Float64())
	return Velocity{float32(speed * x), float32(speed * y)}
}

func (f *field) update(events []rig.Event) {
	f.ticks++
	for _, event := range events {
		if event.Kind == tandem.EventJoined {
			f.welcome(event.User)
		}
	}
	if f.churnLeft > 0 {
		f.churn()
	}
	if !f.paused {
		f.move()
	}
}

func (f *field) welcome(user tandem.UserID) {
	if f.churned {
		f.churnLeft = churnTicks
	}
	if f.sighted {
		owner := ecs.ComponentID[tandem.Owner](f.world)
		eye := f.spawn(owner, ecs.ComponentID[tandem.Viewer](f.world))
		(*tandem.Owner)(f.world.Get(eye, owner)).User = user
	}
}

func (f *field) churn() {
	for range 2 * f.entities / churnTicks {
		i := f.rng.IntN(len(f.all))
		f.world.RemoveEntity(f.all[i])
		f.all[i] = f.spawn()
	}
	if f.churnLeft--; f.churnLeft == 0 {
		f.chooseMovers()
	}
}

// turns is how many movers turn in this tick.
func (f *field) turns() int { return f.ticks*len(f.movers)/100 - (f.ticks-1)*len(f.movers)/100 }

func (f *field) move() {
	for range f.turns() {
		f.turn(f.movers[f.rng.IntN(len(f.movers))])
	}
	for _, e := range f.movers {
		advance((*Position)(f.world.GetUnchecked(e, f.position)), (*Velocity)(f.world.GetUnchecked(e, f.velocity)))
	}
}

func advance(p *Position, v *Velocity) {
	p.X += v.X / hz
	p.Y += v.Y / hz
	if p.X < 0 && v.X < 0 || p.X > side && v.X > 0 {
		v.X = -v.X
	}
	if p.Y < 0 && v.Y < 0 || p.Y > side && v.Y > 0 {
		v.Y = -v.Y
	}
}

func check(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

// start runs a scene until all its clients have joined.
func (s scene) start(tb testing.TB, taped bool) *rig.Rig {
	config := rig.Config{Schema: newSchema(s.sighted), Hz: hz, Seed: 1, Taped: taped, Ark: s.ark}
	if s.sighted {
		// A standby would be sent the whole world.
		config.Options = append(config.Options, tandem.WithSight(sight), tandem.WithoutMigration())
	}
	r, err := rig.New(config, func(p *rig.Peer) func([]rig.Event) {
		if s.ark {
			return newArkField(p.ArkWorld, s).update
		}
		return newField(p.World, s).update
	})
	check(tb, err)
	for i := range s.clients {
		link := simnet.Link{Delay: lag * time.Second / hz}
		if s.mixed {
			link = simnet.Link{Delay: time.Duration(10+90*(2*i+1)/(2*s.clients)) * time.Millisecond, Loss: 0.02}
		}
		_, err := r.Join(link)
		check(tb, err)
	}
	check(tb, r.Until(r.Playing))
	if s.churned {
		check(tb, r.Run(churnTicks+4*lag))
	}
	return r
}
