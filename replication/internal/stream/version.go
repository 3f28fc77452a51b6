package stream

import "unsafe"

// version is a column's content from one tick until the next version's. It is
// half the size that a slice would make it, which keeps a column's past in a
// few cache lines.
//
// Invariant: first points at as many values as the column's newest version has.
type version struct {
	since moment
	first *uint32
}

func newVersion(since moment, data []uint32) version { return version{since, unsafe.SliceData(data)} }

// content returns the values of one of c's versions.
func (c *column) content(v version) []uint32 { return unsafe.Slice(v.first, len(c.data)) }
