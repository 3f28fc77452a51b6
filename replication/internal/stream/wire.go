package stream

import (
	"encoding/binary"

	"github.com/tandem/tandem/internal/bitio"
	"github.com/tandem/tandem/snapshot/delta"
)

// Numbers of fixed size are little-endian; v is an unsigned base-128 number.
//
//	packed  = 0x10 serial:4 tick:4 entry... 0x00
//	entry   = head:v [age:v [span:1]] block     head = 1 + 2*zigzag(page - previous page - 1) + new baselines
//	block   = [columns:v lanes:1...] bits       the widths only with no baseline; padded to a byte
//	piece   = 0x11 serial:4 tick:4 page:v total:v stride:v index:v bytes
//	coded   = 0x80|serial>>8 serial:1 code      15 bits of the serial; see coded.go
//	probe   = 0x12
//	seed    = 0x13 tick:4 page:v block
//	drop    = 0x14 serial:4 page:v              serial is the first that cannot hold the page
//	ack     = 0x15 seeds:v lacking:v serial:4 runs:1 run:v...
//
// The high four bits of the first byte are the version. This one also has all
// those from 8 up, since a coded payload cannot spare them.
const (
	kindPacked = 0x10 + iota
	kindPiece
	kindProbe
	kindSeed
	kindDrop
	kindAck

	kindCoded = 0x80
)

const (
	// headerBytes is the size of a kind, a serial and a tick.
	headerBytes = 9
	// pieceHeaderBytes bounds all of a piece but its bytes.
	pieceHeaderBytes = headerBytes + 5 + 4 + 2 + 3
	// minPayload is the smallest size with which Send sends anything.
	minPayload = 48
	// maxPayload is the largest payload, however large a size Send is given.
	maxPayload = 1<<14 - 1
)

func appendHeader(dst []byte, kind byte, s serial, t moment) []byte {
	dst = append(dst, kind)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(s))
	return binary.LittleEndian.AppendUint32(dst, uint32(t))
}

// fold maps the differences 0, -1, 1, -2... to 0, 1, 2, 3...
func fold(d uint32) uint64 { return uint64(d<<1 ^ uint32(int32(d)>>31)) }

func unfold(z uint64) uint32 { return uint32(z)>>1 ^ -uint32(z&1) }

// cursor is what one entry of a payload is written relative to.
type cursor struct {
	next PageID
	baselines
}

func (c *cursor) appendHead(dst []byte, id PageID, b baselines) []byte {
	head := 1 + fold(uint32(id-c.next))<<1
	c.next = id + 1
	if b == c.baselines {
		return binary.AppendUvarint(dst, head)
	}
	c.baselines = b
	dst = binary.AppendUvarint(dst, head+1)
	dst = binary.AppendUvarint(dst, uint64(b.age))
	if b.age != 0 {
		dst = append(dst, byte(b.span))
	}
	return dst
}

// readHead returns false after the last entry.
func (c *cursor) readHead(in *bitio.Reader) (PageID, bool) {
	head := in.Uvarint()
	if head == 0 {
		return 0, false
	}
	head--
	if head&1 != 0 {
		c.baselines = baselines{age: moment(in.Uvarint())}
		if c.age != 0 {
			c.span = moment(in.Read(8))
		}
	}
	id := c.next + PageID(unfold(head>>1))
	c.next = id + 1
	return id, true
}

func (b baselines) valid() bool {
	return b.span == 0 || b.span <= maxSpan && b.age <= maxAge && b.near <= b.span
}

func (b baselines) slope() uint32 {
	if b.span == 0 {
		return 0
	}
	return delta.Slope(int(b.age), int(b.span))
}

// block is where Source.blocks holds a page, packed against some baselines.
type block struct {
	baselines
	start, end int
}

// block returns the page packed for l. Peers with equal baselines share the work.
func (p *Page) block(l *link, b baselines) []byte {
	if block := p.known(b); block != nil {
		return block
	}
	return p.pack(l, b)
}

func (p *Page) known(b baselines) []byte {
	if p.packed == p.source.now {
		for i := range p.blocks {
			if known := &p.blocks[i]; known.baselines == b {
				return p.source.blocks.Buf[known.start:known.end]
			}
		}
	}
	return nil
}

func (p *Page) pack(l *link, b baselines) []byte {
	w := &p.source.blocks
	if p.packed != p.source.now {
		p.packed, p.blocks = p.source.now, p.blocks[:0]
	}
	w.Grow(p.maxBytes + 2 + len(p.columns))
	start := int(w.Pos >> 3)
	if b.age == 0 {
		p.packWhole(w)
	} else {
		p.packDelta(w, l, b)
	}
	end := w.Align()
	p.blocks = append(p.blocks, block{b, start, end})
	return w.Buf[start:end]
}

func (p *Page) packWhole(w *bitio.Writer) {
	var count [2]byte
	for _, b := range binary.AppendUvarint(count[:0], uint64(len(p.columns))) {
		w.Write(uint64(b), 8)
	}
	for c := range p.columns {
		w.Write(uint64(len(p.columns[c].data)/Rows), 8)
	}
	for c := range p.columns {
		start := w.Pos
		delta.PackWhole(w, p.columns[c].data)
		p.drafts[c].bits += uint64(w.Pos - start)
	}
}

func (p *Page) packDelta(w *bitio.Writer, l *link, b baselines) {
	slope := b.slope()
	for c := range p.columns {
		column := &p.columns[c]
		if column.since <= l.base {
			delta.PackSame(w)
			continue
		}
		start, base := w.Pos, l.baseline(c)
		older := base
		if b.span != 0 {
			older = column.at(l.base - b.span)
		}
		delta.Pack(w, column.data, base, older, slope)
		p.drafts[c].bits += uint64(w.Pos - start)
	}
}
