package snapshot

import (
	"bytes"
	"fmt"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A checker walks bytes from a peer along a type, so it goes no deeper than
// the type does. It allocates nothing, except to try a codec.
type checker struct {
	rest   []byte
	codecs bool  // run the codecs' decoders too
	memory int64 // what decoding would allocate
	bad    *node // the first part that was wrong
	cause  error // why, if a codec said so
}

// check reports whether data is exactly one value of n, within the limits.
func check(name string, n *node, data []byte) error {
	if len(data) > MaxBlob {
		return tooLarge(name)
	}
	c := checker{rest: data, codecs: true}
	c.value(n)
	switch {
	case c.memory > maxMemory:
		return tooLarge(name)
	case c.cause != nil: // its text may repeat what the peer sent
		return fmt.Errorf("%w: the codec of %s says %.200q", ErrMalformed, fullPath(name, c.bad.path), c.cause.Error())
	case c.bad != nil:
		return fmt.Errorf("%w: %s is cut short or of another type", ErrMalformed, fullPath(name, c.bad.path))
	case len(c.rest) > 0:
		return fmt.Errorf("%w: %d bytes follow %s", ErrMalformed, len(c.rest), name)
	}
	return nil
}

func cutNil(b []byte) (rest []byte, ok bool) {
	if len(b) > 0 && b[0] == msgpcode.Nil {
		return b[1:], true
	}
	return b, false
}

// need notes n as wrong unless ok, and reports whether all is well so far.
func (c *checker) need(n *node, ok bool) bool {
	if !ok && c.bad == nil {
		c.bad = n
	}
	return c.bad == nil
}

// bytes reads a str or a bin.
func (c *checker) bytes(n *node, f *family) []byte {
	size, rest, ok := f.read(c.rest)
	if !c.need(n, ok) {
		return nil
	}
	c.rest = rest[size:]
	return rest[:size]
}

// open reads the start of a struct or a container, and returns how many
// fields, elements or entries follow. A packed sequence is read whole.
func (c *checker) open(n *node) (count int) {
	var ok bool
	grows := n.shape == shapeSlice || n.shape == shapeMap
	if grows {
		if c.rest, ok = cutNil(c.rest); ok {
			return 0
		}
	}
	switch {
	case n.packed:
		size, width := len(c.bytes(n, &bins)), n.elem().width
		count, ok = size/width, size%width == 0
	case n.shape == shapeMap:
		count, c.rest, ok = tables.read(c.rest)
	default:
		count, c.rest, ok = arrays.read(c.rest)
	}
	switch {
	case !ok:
	case grows:
		c.memory += n.memoryFor(count)
		ok = c.memory <= maxMemory
	case n.shape == shapeArray:
		ok = count == n.length
	default:
		ok = count == len(n.kids)
	}
	if !c.need(n, ok) || n.packed {
		return 0
	}
	return count
}

// kid returns the i-th field of a struct, or the element of a container.
func (n *node) kid(i int) *node {
	if n.shape == shapeStruct {
		return n.kids[i]
	}
	return n.elem()
}

// value passes over one value, and returns its bytes.
func (c *checker) value(n *node) []byte {
	start := c.rest
	switch n.shape {
	case shapeScalar:
		_, rest, ok := n.readCode(c.rest)
		c.rest = rest
		c.need(n, ok)
	case shapeString:
		c.bytes(n, &texts)
	case shapeCodec:
		if b := c.bytes(n, &bins); c.bad == nil && c.codecs && n.codec != nil {
			_, c.cause = n.codec.fresh(b)
			c.need(n, c.cause == nil)
		}
	default:
		var previous []byte
		for i, count := 0, c.open(n); i < count && c.bad == nil; i++ {
			if n.shape == shapeMap {
				key := c.value(n.kids[0])
				c.need(n, bytes.Compare(previous, key) < 0)
				previous = key
			}
			c.value(n.kid(i))
		}
	}
	return start[:len(start)-len(c.rest)]
}

// appendPublic passes over one value, and appends it without its secrets.
func (c *checker) appendPublic(dst []byte, n *node) []byte {
	switch {
	case n.secret:
		c.value(n)
		return appendZero(dst, n)
	case !n.hasSecrets:
		return append(dst, c.value(n)...)
	}
	start := c.rest
	count := c.open(n)
	dst = append(dst, start[:len(start)-len(c.rest)]...)
	for i := 0; i < count && c.bad == nil; i++ {
		if n.shape == shapeMap {
			dst = append(dst, c.value(n.kids[0])...)
		}
		dst = c.appendPublic(dst, n.kid(i))
	}
	return dst
}
