package replication

import (
	"fmt"

	"github.com/tandem/tandem/snapshot"
)

// capture copies what has changed in this peer's own entities from the world to
// the pages.
func (e *Engine) capture() {
	for _, t := range e.scanner.tables {
		if !t.mine || !e.current(t) {
			continue
		}
		for i := range t.shape.parts {
			part := &t.shape.parts[i]
			if !part.flows {
				continue
			}
			due := part.Period <= 1 || uint32(e.tick)%uint32(part.Period) == 0
			if part.lanes > 0 {
				e.captureLanes(t, part, due)
			}
			if due && part.Plan.HasBlob() {
				e.captureBlobs(t, part)
			}
		}
		t.settle()
	}
	e.refs.uncaptured = false
}

func (e *Engine) captureLanes(t *table, part *part, due bool) {
	values, shadow := t.Columns[part.id], t.shadows[part.index]
	masks := e.clearedMasks(len(t.chunks))
	changed := due && snapshot.Changes(masks, values, shadow, part.size)
	// The same reference has another ID once its target is adopted or gone.
	all := e.refs.uncaptured && len(part.refOffsets) > 0
	if !changed && !t.unsettled && !all {
		return
	}
	for i, mask := range masks {
		start := i * rows * part.size
		if forced := t.chunks[i].forced; forced != 0 {
			mask |= forced
			copyValues(shadow[start:], values[start:], forced, part.size)
		}
		if all {
			mask = ^uint64(0)
		}
		if mask == 0 {
			continue
		}
		for _, r := range t.runs(i) {
			if dirty := mask >> r.from & r.mask(); dirty != 0 {
				e.quantise(r.page, r.to, part, values[start+int(r.from)*part.size:], dirty)
			}
		}
	}
}

// copyValues copies the values that a mask names, as far as there are any.
func copyValues(dst, src []byte, mask uint64, size int) {
	if mask == ^uint64(0) {
		copy(dst, src[:min(len(src), rows*size)])
		return
	}
	for row := range each(mask) {
		if end := (row + 1) * size; end <= len(src) {
			copy(dst[row*size:end], src[row*size:end])
		}
	}
}

// quantise writes the values that dirty names to a page, from row first on, and
// reports whether any came out different.
func (e *Engine) quantise(p *page, first uint8, part *part, values []byte, dirty uint64) bool {
	column := part.pageColumn()
	changed, clamped := part.Plan.Quantise(p.values.Edit(column), int(first), values, dirty, &e.refs)
	changed <<= first
	e.pages.touch(p, column, changed)
	if part.flows && part.Travel == EveryChange {
		for row := range each(changed) {
			e.journal.note(p.entities[row], newStep)
		}
	}
	if clamped {
		e.reportClamp(part.component)
	}
	return changed != 0
}

func (e *Engine) reportClamp(c *component) {
	e.counts.Clamped++
	if !c.clamped {
		c.clamped = true
		e.warn(fmt.Errorf("%w: a field of %s is outside its range or not a number; check the value, or widen the tag", ErrClamped, c.Plan.Name()))
	}
}

func (e *Engine) captureBlobs(t *table, part *part) {
	values := t.Columns[part.id]
	for row, ent := range t.entities {
		if t.fits(ent) {
			e.captureBlob(ent, part, values[row*part.size:][:part.size])
		}
	}
}

func (e *Engine) captureBlob(ent *entity, part *part, value []byte) (changed bool) {
	b := &ent.blobs[part.index]
	b.keep(part.Plan.Type(), value)
	if b.data != nil && part.Plan.SameBlob(value, b.data, &e.refs) {
		b.refused = false
		return false
	}
	data, err := part.Plan.AppendBlob(e.buffer[:0], value, &e.refs, true)
	if err == nil && ent.blobBytes()-len(b.data)+len(data) > maxBlobs {
		err = fmt.Errorf("%w: with %s, an entity's strings, slices and maps take over %d bytes; split it", ErrLimit, part.Plan.Name(), maxBlobs)
	}
	if err != nil {
		if !b.refused {
			e.warn(fmt.Errorf("%w; peers keep the value before", err))
		}
		b.refused = true
		return false
	}
	e.buffer = data
	b.data, b.changed, b.refused = append(b.data[:0], data...), true, false
	if part.flows {
		e.journal.note(ent, part.news())
	}
	return true
}

func (ent *entity) blobBytes() (n int) {
	if ent.shape.hasBlobs {
		for i := range ent.blobs {
			n += len(ent.blobs[i].data)
		}
	}
	return n
}

// capturePart copies one component of one entity from the world to its page,
// and reports whether it had changed.
func (e *Engine) capturePart(ent *entity, part *part) (changed bool) {
	if part.size == 0 {
		return false
	}
	value := e.world.Get(ent.local, part.id)
	if value == nil {
		return false
	}
	if part.lanes > 0 {
		changed = e.quantise(ent.home, ent.row, part, value, 1)
	}
	return part.Plan.HasBlob() && e.captureBlob(ent, part, value) || changed
}

func (e *Engine) captureEntity(ent *entity) {
	for i := range ent.shape.parts {
		e.capturePart(ent, &ent.shape.parts[i])
	}
}

// captureFlowing captures the components whose changes flow, whether or not
// they are due in this tick.
func (e *Engine) captureFlowing(ent *entity) {
	for i := range ent.shape.parts {
		if part := &ent.shape.parts[i]; part.flows {
			e.capturePart(ent, part)
		}
	}
}
