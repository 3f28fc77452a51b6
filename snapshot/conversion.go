package snapshot

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// maxWhole is where converting a value gives up: its lanes, and a blob that is
// surely too large.
const maxWhole = 2 * MaxBlob

// A conversion rewrites the encoding of a saved node as that of today's. A nil
// conversion gives the zero value.
type conversion struct {
	from  *node
	same  bool
	kids  []*conversion // one for each kid of today's node
	index int           // of from among its struct's fields
	quat  *node         // stands in for whichever side is a quaternion, if only one is
}

func (n *node) isSequence() bool { return n.shape == shapeArray || n.shape == shapeSlice }
func (n *node) isQuat() bool     { return n.shape == shapeScalar && n.kind == kindQuat }

// matches reports whether anything of from can be kept in to.
func matches(from, to *node) bool {
	switch {
	case from.isQuat() && !to.isQuat():
		return matches(from.asFloats(), to)
	case to.isQuat() && !from.isQuat():
		return matches(from, to.asFloats())
	case from.isSequence() && to.isSequence():
		return matches(from.elem(), to.elem())
	case from.shape != to.shape:
		return false
	case to.shape == shapeMap:
		return matches(from.kids[0], to.kids[0]) && matches(from.elem(), to.elem())
	case to.shape == shapeScalar:
		return convertible(&from.scalar, &to.scalar)
	}
	return from.codecName == to.codecName
}

func (m *Migration) drop(path string) { m.dropped = append(m.dropped, fullPath(m.to.name, path)) }

func (m *Migration) match(from, to *node) *conversion {
	if !matches(from, to) {
		m.drop(from.path)
		return nil
	}
	c := &conversion{from: from, same: sameParts(from, to)}
	switch {
	case c.same:
	case from.isQuat() && !to.isQuat():
		m.rewrite, c.quat = true, from.asFloats()
		c.kids = []*conversion{m.match(c.quat, to)}
	case to.isQuat() && !from.isQuat():
		m.rewrite, c.quat = true, to.asFloats()
		c.kids = []*conversion{m.match(from, c.quat)}
	case to.shape == shapeStruct:
		c.kids = make([]*conversion, len(to.kids))
		for index, old := range from.kids {
			if i := slices.IndexFunc(to.kids, func(k *node) bool { return k.name() == old.name() }); i < 0 {
				if old.shape != shapeStruct || len(old.kids) > 0 { // an empty struct held nothing to lose
					m.drop(old.path)
				}
			} else if c.kids[i] = m.match(old, to.kids[i]); c.kids[i] != nil {
				c.kids[i].index = index
			}
		}
	default:
		if to.shape == shapeArray && (from.shape == shapeSlice || from.length > to.length) {
			m.drop(fmt.Sprintf("%s[%d:]", from.path, to.length))
		}
		for i, k := range to.kids {
			c.kids = append(c.kids, m.match(from.kids[i], k))
		}
	}
	return c
}

// asFloats returns a quaternion's type as it would be with no tag, in float64.
func (n *node) asFloats() *node {
	part := func(path string) *node {
		return (&node{path: path, scalar: scalar{kind: kindFloat, width: 8, memory: 8}}).finish()
	}
	if n.parts == "" {
		return (&node{shape: shapeArray, path: n.path, length: 4, kids: []*node{part(n.path + "[]")}}).finish()
	}
	floats := &node{shape: shapeStruct, path: n.path}
	for name := range strings.SplitSeq(n.parts, ",") {
		floats.kids = append(floats.kids, part(fullPath(n.path, name)))
	}
	return floats.finish()
}

// append converts a valid encoding. It stops early once dst is over maxWhole.
func (c *conversion) append(dst []byte, to *node, old []byte) []byte {
	switch {
	case c == nil:
		return appendZero(dst, to)
	case c.same || to.shape == shapeString || to.shape == shapeCodec:
		return append(dst, old...)
	case c.quat != nil:
		return c.appendQuat(dst, to, old)
	case to.shape == shapeScalar:
		code, _, _ := c.from.readCode(old)
		return to.appendCode(dst, convertCode(&c.from.scalar, &to.scalar, code))
	case old[0] == msgpcode.Nil:
		return appendZero(dst, to)
	case to.shape == shapeMap:
		return c.appendMap(dst, to, old)
	}
	count, item := items(c.from, old)
	if to.shape == shapeStruct {
		return appendItems(dst, to, len(to.kids), func(dst []byte, i int) []byte {
			if c.kids[i] == nil {
				return appendZero(dst, to.kids[i])
			}
			return c.kids[i].append(dst, to.kids[i], item(c.kids[i].index))
		})
	}
	length := count
	if to.shape == shapeArray {
		length = to.length
	}
	return appendItems(dst, to, length, func(dst []byte, i int) []byte {
		if i >= count {
			return appendZero(dst, to.elem())
		}
		return c.kids[0].append(dst, to.elem(), item(i))
	})
}

func (c *conversion) appendQuat(dst []byte, to *node, old []byte) []byte {
	float := c.quat.kids[0]
	if c.from.isQuat() {
		code, _, _ := c.from.readCode(old)
		q := c.from.quat(code).parts()
		return c.kids[0].append(dst, to, appendItems(nil, c.quat, 4, func(dst []byte, i int) []byte {
			return float.appendCode(dst, float.floatCode(q[i]))
		}))
	}
	_, item := items(c.quat, c.kids[0].append(nil, c.quat, old))
	var q [4]float64
	for i := range q {
		code, _, _ := float.readCode(item(i))
		q[i] = float.float(code)
	}
	code, _ := to.quantiseQuat(quatOf(&q))
	return to.appendCode(dst, code)
}

func (c *conversion) appendMap(dst []byte, to *node, old []byte) []byte {
	var s sorter
	r := checker{rest: old}
	for range r.open(c.from) {
		start := len(s.bytes)
		s.bytes = c.kids[0].append(s.bytes, to.kids[0], r.value(c.from.kids[0]))
		middle := len(s.bytes)
		if s.bytes = c.kids[1].append(s.bytes, to.elem(), r.value(c.from.elem())); len(s.bytes) > maxWhole {
			return append(dst, s.bytes...)
		}
		s.entries = append(s.entries, entry{start, middle, len(s.bytes)})
	}
	return s.appendSorted(dst)
}

// items takes apart the valid encoding of a struct or a sequence. What item
// returns is good until its next call.
func items(n *node, encoded []byte) (count int, item func(i int) []byte) {
	c := checker{rest: encoded}
	if !n.packed {
		all := make([][]byte, c.open(n))
		for i := range all {
			all[i] = c.value(n.kid(i))
		}
		return len(all), func(i int) []byte { return all[i] }
	}
	elem, packed := n.elem(), c.bytes(n, &bins)
	buffer := make([]byte, 0, maxScalarBytes)
	return len(packed) / elem.width, func(i int) []byte {
		var number [8]byte
		copy(number[:elem.width], packed[i*elem.width:])
		return elem.appendCode(buffer, elem.reorder(binary.LittleEndian.Uint64(number[:])))
	}
}

// appendItems reverses items.
func appendItems(dst []byte, n *node, count int, item func(dst []byte, i int) []byte) []byte {
	if n.packed {
		dst = bins.append(dst, count*n.elem().width)
	} else {
		dst = arrays.append(dst, count)
	}
	for i := 0; i < count && len(dst) <= maxWhole; i++ {
		start := len(dst)
		if dst = item(dst, i); n.packed {
			code, _, _ := n.elem().readCode(dst[start:])
			dst = binary.LittleEndian.AppendUint64(dst[:start], n.elem().reorder(code))[:start+n.elem().width]
		}
	}
	return dst
}
