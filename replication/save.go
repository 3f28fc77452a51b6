package replication

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/snapshot"
)

// A saved world is this version as a msgpack integer, then a savedWorld. Every
// struct is an array of its fields, and numbers within bins are little-endian.
const saveVersion = 1

type savedWorld struct {
	Tick uint32
	// Schema holds descriptions, to which savedPart.Component is an index.
	Schema    []byte
	Pages     []savedPage
	Destroyed []byte // IDs
	Rules     []savedRule
	Groups    []savedGroups
}

// savedPage holds entities with the same components, in rows from 0 on.
type savedPage struct {
	IDs    []byte
	Claims []savedClaims
	Parts  []savedPart
}

// savedClaims is a run of rows with one claim.
type savedClaims struct {
	Rows  int
	Claim Claim
}

type savedPart struct {
	Component int
	Lanes     []byte // each lane in turn, 4 bytes a row
	Blobs     [][]byte
	Targets   []byte // IDs
}

type savedRule struct {
	ID   ID
	Rule Visibility
}

type savedGroups struct {
	User   ecs.UserID
	Groups []string
}

// Save appends the world as it is now, with the claims and who sees what.
func (e *Engine) Save(dst []byte) ([]byte, error) {
	if e.world.Locked() {
		return nil, ErrQueryOpen
	}
	e.scan()
	e.capture()
	schema, err := snapshot.AppendDescriptions(nil, e.schema.Describe()[:len(e.components)-int(synced)])
	if err != nil {
		return nil, err
	}
	world := savedWorld{Tick: e.Tick(), Schema: schema, Destroyed: appendIDs(nil, sortedIDs(e.placed.destroyed)...)}
	for _, p := range e.pages.all {
		if p.reader == nil && p.used != 0 {
			world.Pages = append(world.Pages, e.savePage(p, &world.Rules))
		}
	}
	for _, user := range slices.Sorted(maps.Keys(e.audience.groups)) {
		world.Groups = append(world.Groups, savedGroups{user, e.audience.groups[user]})
	}
	out := bytes.NewBuffer(dst)
	out.Grow(40 * e.entities.count)
	encoder := msgpack.NewEncoder(out)
	encoder.UseArrayEncodedStructs(true)
	encoder.UseCompactInts(true)
	if err := encoder.EncodeMulti(saveVersion, &world); err != nil {
		return nil, fmt.Errorf("tandem: can't encode the world: %w", err)
	}
	return out.Bytes(), nil
}

func appendIDs(dst []byte, ids ...ID) []byte {
	for _, id := range ids {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(id))
	}
	return dst
}

func (e *Engine) savePage(p *page, rules *[]savedRule) savedPage {
	used := p.used
	saved := savedPage{IDs: make([]byte, 0, 8*rows)}
	for row := range each(p.used) {
		ent := p.entities[row]
		if ent.lingers {
			used &^= 1 << row
			continue
		}
		if ent.mine && ent.pending != 0 {
			e.captureFirstValues(ent)
		}
		e.captureSimulated(ent)
		saved.IDs = appendIDs(saved.IDs, ent.id)
		if n := len(saved.Claims); n == 0 || saved.Claims[n-1].Claim != ent.claim {
			saved.Claims = append(saved.Claims, savedClaims{Claim: ent.claim})
		}
		saved.Claims[len(saved.Claims)-1].Rows++
		if rule := e.audience.rules[ent.local]; rule != nil {
			*rules = append(*rules, savedRule{ent.id, *rule})
		}
	}
	for i := range p.shape.parts {
		saved.Parts = append(saved.Parts, savePart(p, &p.shape.parts[i], used))
	}
	return saved
}

func savePart(p *page, part *part, used uint64) savedPart {
	saved := savedPart{Component: int(part.id - synced), Lanes: make([]byte, 0, 4*part.lanes*bits.OnesCount64(used))}
	column := p.values.Column(part.pageColumn())
	for lane := range part.lanes {
		for row := range each(used) {
			saved.Lanes = binary.LittleEndian.AppendUint32(saved.Lanes, column[lane*rows+row])
		}
	}
	if !part.relation && !part.Plan.HasBlob() {
		return saved
	}
	for row := range each(used) {
		ent := p.entities[row]
		if part.relation {
			saved.Targets = appendIDs(saved.Targets, ent.targets[part.index])
		}
		if !part.Plan.HasBlob() {
			continue
		}
		data := ent.blobs[part.index].data
		if data == nil { // it was too large from the start, and peers hold the zero value
			data = part.Plan.AppendPublicBlob(nil, nil)
		}
		saved.Blobs = append(saved.Blobs, data)
	}
	return saved
}
