package stream

import "github.com/tandem/tandem/snapshot/delta"

// versionBytes is charged for each buffer on top of its values, for its place
// in a ring and in the pool.
const versionBytes = 96

// pool recycles column buffers by width, the most recently used first, since
// those are still in the cache.
type pool struct {
	free  [delta.MaxLanes + 1][][]uint32
	bytes int // in all buffers that were made, whether free or in use
}

func bufferBytes(lanes int) int { return lanes*Rows*4 + versionBytes }

// get returns a buffer with any content.
func (p *pool) get(lanes int) []uint32 {
	free := p.free[lanes]
	if len(free) == 0 {
		p.bytes += bufferBytes(lanes)
		return make([]uint32, lanes*Rows)
	}
	p.free[lanes] = free[:len(free)-1]
	return free[len(free)-1]
}

func (p *pool) clone(data []uint32) []uint32 {
	if delta.IsZero(data) {
		return data
	}
	buffer := p.get(len(data) / Rows)
	copy(buffer, data)
	return buffer
}

func (p *pool) put(data []uint32) {
	if !delta.IsZero(data) {
		free := &p.free[len(data)/Rows]
		*free = append(*free, data)
	}
}

// release leaves the free buffers to the garbage collector.
func (p *pool) release() {
	for lanes, free := range p.free {
		p.bytes -= len(free) * bufferBytes(lanes)
		p.free[lanes] = nil
	}
}

// version is a column's content from one tick until the next version's.
type version struct {
	since moment
	data  []uint32
}

// column is the versions of one column. One that rests has only the newest.
type column struct {
	version
	past ring[version]
}

// at returns the content at t, which must not have been trimmed.
func (c *column) at(t moment) []uint32 {
	if t >= c.since {
		return c.data
	}
	// There is at most one version a tick, so this one is not too new, and for a
	// column that changes in every tick it is the right one.
	i := int(max(0, moment(c.past.len)-(c.since-t)))
	for i+1 < c.past.len && c.past.at(i+1).since <= t {
		i++
	}
	return c.past.at(i).data
}

func (c *column) push(t moment, data []uint32) {
	c.past.push(c.version)
	c.version = version{t, data}
}

// history is the recent states of a page, on either side of the stream.
type history struct {
	columns []column
	intact  moment // states from this tick on can be looked up
}

func newHistory(widths []int) history {
	h := history{columns: make([]column, len(widths))}
	for c, lanes := range widths {
		h.columns[c].data = delta.Zero(lanes)
	}
	return h
}

// trim forgets the states before t, and reports whether any past is left.
func (h *history) trim(t moment, pool *pool) (more bool) {
	for i := range h.columns {
		c := &h.columns[i]
		for c.past.len > 0 {
			until := c.since
			if c.past.len > 1 {
				until = c.past.at(1).since
			}
			if until > t {
				more = true
				break
			}
			pool.put(c.past.pop().data)
			h.intact = max(h.intact, until)
		}
	}
	return more
}

// loses reports whether trimming to t would forget the state at kept.
func (h *history) loses(kept, t moment) bool {
	if kept >= t {
		return false
	}
	for i := range h.columns {
		if c := &h.columns[i]; c.since > kept && &c.at(kept)[0] != &c.at(t)[0] {
			return true
		}
	}
	return false
}

// free returns every buffer to the pool.
func (h *history) free(pool *pool) {
	for i := range h.columns {
		c := &h.columns[i]
		for c.past.len > 0 {
			pool.put(c.past.pop().data)
		}
		pool.put(c.data)
		c.data = delta.Zero(len(c.data) / Rows)
	}
}

// pin is a copy of one state, which outlives the history that it came from.
type pin struct {
	tick    moment // 0 when empty
	columns [][]uint32
}

func (p *pin) take(h *history, t moment, pool *pool) {
	p.free(pool)
	p.tick = t
	for i := range h.columns {
		p.columns = append(p.columns, pool.clone(h.columns[i].at(t)))
	}
}

func (p *pin) free(pool *pool) {
	for _, data := range p.columns {
		pool.put(data)
	}
	p.tick, p.columns = 0, p.columns[:0]
}
