package main

import "math"

// Position is a body's place, in pixels from the middle of the arena.
type Position struct {
	X, Y  float32 `tandem:"step=0.1"`
	Angle float32 `tandem:"angle,bits=8"`
}

// Velocity is in pixels a second. It travels so that a crate that one peer throws
// can knock over those of another.
type Velocity struct {
	X, Y float32 `tandem:"step=2"`
}

// Player is a user's avatar.
type Player struct {
	// Seat chooses the colour and the base.
	Seat    uint8
	Stunned bool
}

// Crate is something to push, grab and throw.
type Crate struct {
	// Points is what it scores in a base. The crates that players spawn score none.
	Points uint8
	// Slot is its place in the pile at the start of a round.
	Slot uint32
	// Held says that its owner carries it, and Thrown that it flies.
	Held, Thrown bool
}

// Phase is how far a match has come.
type Phase uint8

const (
	freePlay Phase = iota // no clock: the lobby, and all of a headless host's session
	countdown
	scramble
	roundOver
	matchOver
)

// Match is the resource in which the host keeps the score.
type Match struct {
	Phase Phase
	Round uint8
	// EndsAt is the host's tick at which the phase ends. Unlike a clock that counts
	// down, it costs no traffic and lets a resting world rest.
	EndsAt uint32
	Wins   [seats]uint8
	// Winner is the seat that won the last round, or nobody.
	Winner int8
}

// Chat is a line that a player says to all.
type Chat struct{ Text string }

type vec struct{ x, y float32 }

func (a vec) plus(b vec) vec      { return vec{a.x + b.x, a.y + b.y} }
func (a vec) minus(b vec) vec     { return vec{a.x - b.x, a.y - b.y} }
func (a vec) times(k float32) vec { return vec{a.x * k, a.y * k} }
func (a vec) dot(b vec) float32   { return a.x*b.x + a.y*b.y }
func (a vec) length() float32     { return float32(math.Sqrt(float64(a.dot(a)))) }
func (a vec) angle() float32      { return float32(math.Atan2(float64(a.y), float64(a.x))) }

func (a vec) unit() vec {
	if length := a.length(); length > 0 {
		return a.times(1 / length)
	}
	return vec{}
}

func heading(angle float32) vec {
	sin, cos := math.Sincos(float64(angle))
	return vec{float32(cos), float32(sin)}
}

func (p *Position) at() vec     { return vec{p.X, p.Y} }
func (p *Position) put(at vec)  { p.X, p.Y = at.x, at.y }
func (v *Velocity) vec() vec    { return vec{v.X, v.Y} }
func (v *Velocity) set(to vec)  { v.X, v.Y = to.x, to.y }
func (v *Velocity) moves() bool { return v.X != 0 || v.Y != 0 }
