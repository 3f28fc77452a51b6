package snapshot

import "reflect"

// A decoder writes bytes that have passed check to a value.
type decoder struct {
	rest []byte
	refs Refs
	lost bool // a network ID had no local entity
}

func (d *decoder) length(f *family) (n int) {
	n, d.rest, _ = f.read(d.rest)
	return n
}

func (d *decoder) bytes(f *family) []byte {
	size := d.length(f)
	b := d.rest[:size]
	d.rest = d.rest[size:]
	return b
}

func (d *decoder) isNil() (ok bool) {
	d.rest, ok = cutNil(d.rest)
	return ok
}

func (d *decoder) value(n *node, value []byte) {
	switch n.shape {
	case shapeScalar:
		var code uint64
		code, d.rest, _ = n.readCode(d.rest)
		n.restore(value, code, d.refs)
		d.lost = d.lost || n.kind == kindEntity && code != 0 && native.Uint64(value) == 0
	case shapeStruct:
		d.length(&arrays)
		for _, k := range n.kids {
			d.value(k, k.in(value))
		}
	case shapeString:
		if b, s := d.bytes(&texts), Value[string](value); *s != string(b) {
			*s = string(b)
		}
	case shapeCodec:
		if fresh, err := n.codec.fresh(d.bytes(&bins)); err == nil {
			reflected(n.typ, value).Set(reflected(n.typ, fresh))
		}
	case shapeArray:
		d.sequence(n, value)
	default:
		switch v := reflected(n.typ, value); {
		case d.isNil():
			v.SetZero()
		case n.shape == shapeMap:
			v.Set(d.table(n))
		default:
			d.sequence(n, value)
		}
	}
}

func (d *decoder) sequence(n *node, value []byte) {
	elem := n.elem()
	var packed []byte
	var count int
	if n.packed {
		packed = d.bytes(&bins)
		count = len(packed) / elem.size
	} else {
		count = d.length(&arrays)
	}
	if n.shape == shapeSlice {
		reflected(n.typ, value).Set(reflect.MakeSlice(n.typ, count, count))
		value, _, _ = elements(value, elem.size)
	}
	if n.packed {
		swapOrder(value[:copy(value, packed)], elem.size)
		return
	}
	for i := range count {
		d.value(elem, value[i*elem.size:][:elem.size])
	}
}

func (d *decoder) table(n *node) reflect.Value {
	count := d.length(&tables)
	m := reflect.MakeMapWithSize(n.typ, count)
	key, elem := reflect.New(n.typ.Key()).Elem(), reflect.New(n.typ.Elem()).Elem()
	lost := d.lost
	for range count {
		d.lost = false
		d.value(n.kids[0], view(key))
		absent := d.lost // the entry must not become the zero entity's
		if d.value(n.elem(), view(elem)); !absent {
			m.SetMapIndex(key, elem)
		}
	}
	d.lost = lost
	return m
}
