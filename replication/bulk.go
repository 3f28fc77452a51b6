package replication

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"time"
)

// An entity's bulk is about the most that it adds to a join, whatever its values.
const (
	headerBulk = 12
	laneBulk   = binary.MaxVarintLen32
	lengthBulk = 4 // of a blob
)

// ErrUnjoinable is why a host turns a guest away when its world can't be queued for it.
var ErrUnjoinable = fmt.Errorf("%w: the world is too large to join, at over %d bytes; the host must remove or hide some of it", ErrLimit, maxQueued)

func (c *component) bulk() int {
	n := c.lanes * laneBulk
	if c.Plan.HasBlob() {
		n += lengthBulk
	}
	if c.relation {
		n += binary.MaxVarintLen64
	}
	return n
}

func (ent *entity) bulk() int { return ent.shape.bulk + ent.blobBytes() }

// weighing is when a host next weighs its world, and whether that was bulky the last time.
type weighing struct {
	due   time.Duration
	bulky bool
}

// warnOfBulk tells a host's game when its world comes near to being too large to join.
// Those who are in it already would notice nothing until they had to rejoin.
func (e *Engine) warnOfBulk() {
	w := &e.weighing
	if !e.hosting || e.now < w.due {
		return
	}
	bulk, was := e.openBulk(), w.bulky
	if *w = (weighing{e.now + warningGap, bulk > bulkyWorld}); w.bulky && !was {
		err := fmt.Errorf("%w: the world takes up to %d bytes, and at %d nobody can join or rejoin; remove or hide some of it", ErrLimit, bulk, maxQueued)
		e.game.Emit(Event{Kind: EventWarning, Err: err})
	}
}

// openBulk adds up the entities that every guest is sent.
func (e *Engine) openBulk() (n int) {
	for _, p := range e.pages.all {
		if p.reader != nil || p.restricted {
			continue
		}
		if n += bits.OnesCount64(p.used) * p.shape.bulk; p.shape.hasBlobs {
			for row := range each(p.used) {
				n += p.entities[row].blobBytes()
			}
		}
	}
	return n
}
