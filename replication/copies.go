package replication

import "slices"

// Near entities are sent this many times as often as the rest.
const nearWeight = 4

// A link keeps this many dropped copies, for the entities that come into sight next.
const maxSpareCopies = 256

// viewCopy is one peer's copy of an entity that not every peer may see whole.
// It has a row in a page that only that peer is sent.
type viewCopy struct {
	view
	link   *link
	entity *entity
	index  int // in link.copies
	near   bool
}

func (ent *entity) copyFor(l *link) *viewCopy {
	if ent.extras != nil {
		for _, c := range ent.copies {
			if c.link == l {
				return c
			}
		}
	}
	return nil
}

// show gives the peer an up-to-date copy of an entity, and tells it so.
func (l *link) show(ent *entity) {
	e := l.engine
	c, secrets := ent.copyFor(l), ent.claim.Owner == l.user || l.seesAll()
	knew := c != nil && c.secrets == secrets
	if c == nil {
		c = l.newCopy()
		c.link, c.entity, c.index = l, ent, len(l.copies)
		l.copies, ent.extra().copies = append(l.copies, c), append(ent.extra().copies, c)
	}
	c.secrets, c.near = secrets, l.isNear(ent, c.near)

	key := pageKey{shape: ent.shape, reader: l, weight: ent.home.weight}
	if c.near {
		key.weight *= nearWeight
	}
	if c.page != nil && c.page.pageKey != key {
		c.vacate()
	}
	if ent.shape.synced {
		if c.page == nil {
			c.page, c.row = e.pages.take(key, ent)
		}
		c.page.restamp(c.row)
		c.fillMarks()
		for i := range ent.shape.parts {
			c.fill(&ent.shape.parts[i])
		}
	}
	if !knew || !l.postpone(ent) {
		v := c.view
		v.onlyNews = knew
		l.tell(ent, v)
	}
}

// fill copies one part from the entity's own row, without what the peer may not see.
func (c *viewCopy) fill(part *part) {
	if part.lanes == 0 {
		return
	}
	ent, column := c.entity, c.page.values.Edit(part.pageColumn())
	copyRow(column, c.row, ent.home.values.Column(part.pageColumn()), ent.row)
	for lane := range each(c.link.hiddenLanes(part, c.secrets)) {
		column[lane*rows+int(c.row)] = 0
	}
}

func (c *viewCopy) vacate() {
	if c.page != nil {
		c.page.wipe(c.row)
		c.link.engine.release(c.page, c.row)
		c.page = nil
	}
}

func (l *link) hide(ent *entity) {
	l.dropCopy(ent)
	l.tellDespawn(ent.id, OutOfSight)
}

func (l *link) dropCopy(ent *entity) {
	c := ent.copyFor(l)
	if c == nil {
		return
	}
	c.vacate()
	last := l.copies[len(l.copies)-1]
	l.copies[c.index], last.index = last, c.index
	l.copies[len(l.copies)-1] = nil
	l.copies = l.copies[:len(l.copies)-1]
	ent.copies = slices.DeleteFunc(ent.copies, func(other *viewCopy) bool { return other == c })
	if *c = (viewCopy{}); len(l.spareCopies) < maxSpareCopies {
		l.spareCopies = append(l.spareCopies, c)
	}
}

func (l *link) newCopy() *viewCopy {
	last := len(l.spareCopies) - 1
	if last < 0 {
		return &viewCopy{}
	}
	c := l.spareCopies[last]
	l.spareCopies = l.spareCopies[:last]
	return c
}

func (e *Engine) dropCopies(ent *entity) {
	for ent.extras != nil && len(ent.copies) > 0 {
		ent.copies[0].link.dropCopy(ent)
	}
}

// updateCopies passes the changes in restricted pages on to the copies.
func (e *Engine) updateCopies() {
	for _, p := range e.pages.copied {
		p.isTouched = false
		for i := range p.shape.parts {
			part := &p.shape.parts[i]
			touched := p.touched[part.pageColumn()] & p.used
			p.touched[part.pageColumn()] = 0
			for row := range each(touched) {
				e.updateCopiesOf(p.entities[row], part)
			}
		}
	}
	clear(e.pages.copied)
	e.pages.copied = e.pages.copied[:0]
}

func (e *Engine) updateCopiesOf(ent *entity, part *part) {
	if part == ent.shape.locator {
		e.locate(ent)
	}
	// An entity with news has all its copies filled when that is published.
	if ent.extras == nil || ent.pending != 0 {
		return
	}
	for _, c := range ent.copies {
		if c.page != nil {
			c.fill(part)
		}
	}
}
