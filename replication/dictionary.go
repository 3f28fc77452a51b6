package replication

import (
	"encoding/binary"

	"github.com/tandem/tandem/ecs"
)

// dictionary shortens what one direction of a link repeats. A user or a shape is
// spelled out once, after the next free number, and is that number from then on.
// An ID is its difference from the one before.
type dictionary struct {
	lastID       ID
	run          runEnd
	names        []ecs.UserID
	shapes       []*shape
	nameNumbers  map[ecs.UserID]int
	shapeNumbers map[*shape]int
}

// runEnd is the header of the latest run of a page's entities, and the ID after its last.
type runEnd struct {
	next ID
	header
}

func (d *dictionary) appendID(dst []byte, id ID) []byte {
	dst = binary.AppendVarint(dst, int64(id-d.lastID))
	d.lastID = id
	return dst
}

func (d *dictionary) readID(r *reader) ID {
	d.lastID += ID(r.varint())
	return d.lastID
}

// appendNumber writes a key's number, and reports whether it is a new one.
func appendNumber[K comparable](dst []byte, numbers *map[K]int, key K) ([]byte, bool) {
	n, known := (*numbers)[key]
	if !known {
		if *numbers == nil {
			*numbers = map[K]int{}
		}
		n = len(*numbers)
		(*numbers)[key] = n
	}
	return binary.AppendUvarint(dst, uint64(n)), !known
}

func (d *dictionary) appendUser(dst []byte, user ecs.UserID) []byte {
	if len(d.nameNumbers) == maxNames {
		if _, known := d.nameNumbers[user]; !known {
			return appendBytes(binary.AppendUvarint(dst, maxNames), user)
		}
	}
	dst, isNew := appendNumber(dst, &d.nameNumbers, user)
	if isNew {
		dst = appendBytes(dst, user)
	}
	return dst
}

func (d *dictionary) readUser(r *reader) ecs.UserID {
	if n := int(r.upTo(uint64(len(d.names)))); n < len(d.names) {
		return d.names[n]
	}
	user := ecs.UserID(r.bytes(maxName))
	if len(d.names) < maxNames {
		d.names = append(d.names, user)
	}
	return user
}

func (d *dictionary) appendShape(dst []byte, s *shape) []byte {
	dst, isNew := appendNumber(dst, &d.shapeNumbers, s)
	if isNew {
		dst = append(dst, byte(len(s.parts)))
		for i := range s.parts {
			dst = append(dst, byte(s.parts[i].id))
		}
	}
	return dst
}

// readShape returns nil if the reader has failed, or with an error.
func (l *link) readShape(r *reader) (*shape, error) {
	e, d := l.engine, &l.receiving
	n := int(r.upTo(uint64(min(len(d.shapes), hostLeeway*maxShapes))))
	if n == len(d.shapes) {
		var set ecs.Set
		for _, c := range r.take(uint64(r.byte())) {
			set.Add(ecs.Component(c))
		}
		if r.failed || !e.possibleShape(set) {
			r.fail()
			return nil, nil
		}
		if e.shapes[set] == nil {
			if err := l.admitShape(); err != nil {
				return nil, err
			}
		}
		d.shapes = append(d.shapes, e.shapeOf(set))
	}
	if r.failed {
		return nil, nil
	}
	return d.shapes[n], nil
}

// possibleShape reports whether a peer could have an entity with these components.
func (e *Engine) possibleShape(set ecs.Set) bool {
	for c := range set.All() {
		if c < synced || int(c) >= len(e.components) {
			return false
		}
		if e.components[c].Resource && set != ecs.SetOf(synced, placed, c) {
			return false
		}
	}
	return true
}
