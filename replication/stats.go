package replication

import (
	"encoding/binary"
	"hash/fnv"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication/internal/stream"
	"github.com/tandem/tandem/snapshot"
)

// Counts are totals since the engine was made.
type Counts struct {
	// ValueBytes and MessageBytes are the payload sent, to all peers together.
	ValueBytes, MessageBytes uint64
	// Dropped counts what peers sent that was malformed, or not theirs to say.
	Dropped uint64
	// Clamped counts the times that values were outside their range.
	Clamped uint64
	// Corrections counts the ticks in which a prediction turned out wrong.
	Corrections uint64
}

// Counts returns the totals.
func (e *Engine) Counts() Counts { return e.counts }

// Backlog returns the bytes of records and messages that are kept until a peer has them.
func (e *Engine) Backlog() int {
	n := e.journal.messages.payload()
	for _, l := range e.links {
		n += l.out.Len() + l.outbox.payloads.Len() + l.held.payload()
	}
	return n
}

// ComponentBytes returns the bytes sent for each component that has cost any, by name.
func (e *Engine) ComponentBytes() map[string]uint64 {
	e.collectCosts(e.links...)
	costs := map[string]uint64{}
	for i := range e.components {
		if c := &e.components[i]; c.sent > 0 {
			costs[c.Plan.Name()] = c.sent
		}
	}
	return costs
}

func (e *Engine) collectCosts(links ...*link) {
	shapes := make(map[*stream.Page]*shape, len(e.pages.all))
	for _, p := range e.pages.all {
		shapes[p.values] = p.shape
	}
	for _, l := range links {
		l.sender.Costs(func(p *stream.Page, column, bytes int) {
			if s := shapes[p]; s != nil && column != stampColumn && column != s.marks {
				s.parts[column-1].sent += uint64(bytes)
			}
		})
	}
}

// Hash returns a hash of every replicated entity's ID, owner and public values,
// read from the world and quantised. Peers that see the same things, at rest,
// have the same hash.
func (e *Engine) Hash() (sum uint64) {
	h := fnv.New64a()
	var data []byte
	for _, ent := range e.everyEntity() {
		if !e.Alive(ent.local) {
			continue
		}
		data = binary.LittleEndian.AppendUint64(data[:0], uint64(ent.id))
		if value := e.world.Get(ent.local, owner); value != nil {
			data = appendBytes(data, snapshot.Value[ecs.Owner](value).User)
		}
		for i := range ent.shape.parts {
			data = e.appendPublic(data, ent, &ent.shape.parts[i])
		}
		h.Reset()
		h.Write(data)
		// FNV's last bytes reach few bits, and a plain sum would let them cancel.
		v := h.Sum64()
		sum += (v ^ v>>32) * 0x9e3779b97f4a7c15
	}
	return sum
}

func (e *Engine) appendPublic(data []byte, ent *entity, part *part) []byte {
	value := e.world.Get(ent.local, part.id)
	if value == nil && part.size > 0 {
		return data
	}
	if data = append(data, byte(part.id)); part.ForStandbys {
		return data
	}
	if part.relation {
		data = binary.LittleEndian.AppendUint64(data, e.refs.ID(uint64(e.world.Target(ent.local, part.id))))
	}
	if part.lanes > 0 {
		e.hashed = resized(e.hashed, part.lanes*rows)
		column := e.hashed
		part.Plan.Quantise(column, 0, value, 1, &e.refs)
		for lane := range part.lanes {
			if part.Plan.SecretLanes()>>lane&1 == 0 {
				data = binary.LittleEndian.AppendUint32(data, column[lane*rows])
			}
		}
	}
	if part.Plan.HasBlob() {
		if longer, err := part.Plan.AppendBlob(data, value, &e.refs, false); err == nil {
			data = longer
		}
	}
	return data
}
