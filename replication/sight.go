package replication

import "math"

// An entity that is seen, or near, stays so until it is this much further away,
// so that one on the edge doesn't flicker. Distances are compared as squares.
const hysteresis = 1.15 * 1.15

// A user sees from this many viewers at most, which bounds what a guest that
// tags all its entities can cost the host.
const maxEyes = 64

type point struct{ x, y float32 }

// grid finds the entities around a point. Its cells are as wide as sight is long.
type grid struct {
	size   float32
	cells  map[cellKey]*cell
	passes uint32
}

type cellKey struct{ x, y int32 }

type cell struct {
	key      cellKey
	points   []point
	entities []*entity
}

func (g *grid) keyOf(p point) cellKey {
	coordinate := func(v float32) int32 {
		if f := math.Floor(float64(v / g.size)); !math.IsNaN(f) {
			return int32(max(min(f, 1<<30), -1<<30))
		}
		return 0
	}
	return cellKey{coordinate(p.x), coordinate(p.y)}
}

// locate reads where an entity is, if that matters to who sees it.
func (e *Engine) locate(ent *entity) {
	locator := ent.shape.locator
	if locator == nil || !e.hosting {
		e.grid.remove(ent)
		return
	}
	if value := e.world.Get(ent.local, locator.id); value != nil {
		x := ent.extra()
		x.at.x, x.at.y = locator.Locate(value)
		if e.grid.size > 0 {
			e.grid.move(ent)
		}
	}
}

// locateSimulated follows the host's copies of entities that are sent once, whose
// movement no capture notices.
func (e *Engine) locateSimulated() {
	if !e.hosting || e.config.Near == 0 {
		return
	}
	for _, t := range e.scanner.tables {
		if t.shape.locator == nil || t.shape.locator.flows {
			continue
		}
		for _, ent := range t.entities {
			if t.fits(ent) {
				e.locate(ent)
			}
		}
	}
}

func (g *grid) move(ent *entity) {
	key := g.keyOf(ent.at)
	if ent.cell != nil && ent.cell.key == key {
		ent.cell.points[ent.slot] = ent.at
		return
	}
	g.remove(ent)
	c := g.cells[key]
	if c == nil {
		c = &cell{key: key}
		g.cells[key] = c
	}
	ent.cell, ent.slot = c, len(c.entities)
	c.entities, c.points = append(c.entities, ent), append(c.points, ent.at)
}

func (g *grid) remove(ent *entity) {
	if ent.extras == nil || ent.cell == nil {
		return
	}
	c, last := ent.cell, len(ent.cell.entities)-1
	c.entities[ent.slot], c.points[ent.slot] = c.entities[last], c.points[last]
	c.entities[ent.slot].slot = ent.slot
	c.entities[last] = nil
	c.entities, c.points, ent.cell = c.entities[:last], c.points[:last], nil
	if last == 0 {
		delete(g.cells, c.key)
	}
}

// findEyes notes the places from which each guest sees.
func (e *Engine) findEyes() {
	if !e.hosting || e.config.Near == 0 {
		return
	}
	for _, l := range e.links {
		l.eyes = l.eyes[:0]
	}
	for _, p := range e.pages.all {
		if p.reader != nil || p.shape.locator == nil || !p.shape.set.Has(viewer) {
			continue
		}
		for row := range each(p.used) {
			ent := p.entities[row]
			if l := e.link(ent.claim.Owner); l != nil && len(l.eyes) < maxEyes {
				e.locate(ent)
				l.eyes = append(l.eyes, ent.extra().at)
			}
		}
	}
}

func (p point) squareTo(q point) float32 {
	dx, dy := p.x-q.x, p.y-q.y
	return dx*dx + dy*dy
}

// within reports whether an entity is within a distance of one of the user's
// viewers, given whether it was before.
func (l *link) within(ent *entity, distance float32, before bool) bool {
	limit := distance * distance
	if before {
		limit *= hysteresis
	}
	for _, eye := range l.eyes {
		if eye.squareTo(ent.extra().at) <= limit {
			return true
		}
	}
	return false
}

func (l *link) inSight(ent *entity) bool {
	sight := l.engine.config.Sight
	return sight == 0 || ent.shape.locator == nil || l.within(ent, sight, ent.copyFor(l) != nil)
}

func (l *link) isNear(ent *entity, before bool) bool {
	return ent.shape.locator != nil && l.within(ent, l.engine.config.Near, before)
}

// updateSight shows and hides entities as they and the viewers move.
func (e *Engine) updateSight() {
	for _, l := range e.links {
		if !l.ready || !e.hosting {
			continue
		}
		if l.regrouped {
			l.regroup()
		}
		if e.config.Near > 0 {
			e.grid.passes++
			l.checkSeen()
			l.lookAround()
		}
	}
}

func (l *link) checkSeen() {
	e := l.engine
	for i := len(l.copies) - 1; i >= 0; i-- {
		c := l.copies[i]
		ent := c.entity
		ent.marked = e.grid.passes
		switch {
		case ent.shape.locator == nil:
		case e.config.Sight > 0 && !l.within(ent, e.config.Sight, true) && ent.claim.Owner != l.user && !l.seesAll():
			l.hide(ent)
		case c.page != nil && l.isNear(ent, c.near) != c.near:
			l.show(ent)
		}
	}
}

func (l *link) lookAround() {
	g := &l.engine.grid
	if g.size == 0 {
		return
	}
	for _, eye := range l.eyes {
		centre := g.keyOf(eye)
		for y := centre.y - 1; y <= centre.y+1; y++ {
			for x := centre.x - 1; x <= centre.x+1; x++ {
				if c := g.cells[cellKey{x, y}]; c != nil {
					l.lookInto(c, eye)
				}
			}
		}
	}
}

func (l *link) lookInto(c *cell, eye point) {
	e := l.engine
	limit := e.grid.size * e.grid.size
	for i, p := range c.points {
		if !(eye.squareTo(p) <= limit) {
			continue
		}
		if ent := c.entities[i]; ent.marked != e.grid.passes {
			ent.marked = e.grid.passes
			if ent.home.writer != l.user && l.allowed(ent) {
				e.captureSimulated(ent)
				l.show(ent)
			}
		}
	}
}
