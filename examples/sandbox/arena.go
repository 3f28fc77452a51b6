package main

import "math"

const (
	seats       = 8 // further players share a base, as a team
	baseRadius  = 78
	pileSpacing = 26
)

// arena is half the width and half the height of the floor.
type arena vec

// arenaFor makes room for so many crates. Every peer works it out for itself.
func arenaFor(crates int) arena {
	half := float32(320)
	for half < pileRadius(crates)+100 {
		half *= 1.5
	}
	return arena{half * 1.75, half}
}

func pileRadius(crates int) float32 { return pileSpacing * float32(math.Sqrt(float64(crates)+0.5)) }

// pileSlot lays crates out like a sunflower's seeds: evenly, for any number.
func pileSlot(slot uint32) vec {
	const goldenAngle = 2.399963229728653
	return heading(float32(math.Mod(float64(slot)*goldenAngle, 2*math.Pi))).times(pileRadius(int(slot)))
}

var baseSides = [seats]vec{{-1, 0}, {1, 0}, {-0.88, -1}, {0.88, 1}, {0.88, -1}, {-0.88, 1}, {0, -1}, {0, 1}}

func (a arena) base(seat uint8) vec {
	const inset = baseRadius + 24
	side := baseSides[seat%seats]
	return vec{side.x * (a.x - inset), side.y * (a.y - inset)}
}

func (a arena) inBase(seat uint8, at vec) bool {
	d := at.minus(a.base(seat))
	return d.dot(d) < baseRadius*baseRadius
}

// clamp returns the nearest place at which a body is clear of the walls.
func (a arena) clamp(at vec, radius float32) vec {
	return vec{max(radius-a.x, min(a.x-radius, at.x)), max(radius-a.y, min(a.y-radius, at.y))}
}

// grid finds the bodies near a place.
type grid struct {
	arena         arena
	columns, rows int
	first         []int32 // by cell: a body's index plus one, or zero
	next          []int32 // by body: the same, for the rest of its cell
}

// cellSize is the greatest distance at which two bodies touch.
const cellSize = 2 * playerRadius

func (g *grid) fill(a arena, bodies []body) {
	if a != g.arena {
		g.arena, g.columns, g.rows = a, int(2*a.x/cellSize)+1, int(2*a.y/cellSize)+1
		g.first = make([]int32, g.columns*g.rows)
	}
	clear(g.first)
	g.next = g.next[:0]
	for i := range bodies {
		column, row := g.cell(bodies[i].pos.at())
		first := &g.first[row*g.columns+column]
		g.next = append(g.next, *first)
		*first = int32(i + 1)
	}
}

func (g *grid) cell(at vec) (column, row int) {
	at = g.arena.clamp(at, 1)
	return int((at.x + g.arena.x) / cellSize), int((at.y + g.arena.y) / cellSize)
}

// near visits the index of each body that could touch one at a place.
func (g *grid) near(at vec, visit func(int)) {
	column, row := g.cell(at)
	for r := max(row-1, 0); r <= min(row+1, g.rows-1); r++ {
		for c := max(column-1, 0); c <= min(column+1, g.columns-1); c++ {
			for i := g.first[r*g.columns+c]; i != 0; i = g.next[i-1] {
				visit(int(i - 1))
			}
		}
	}
}
