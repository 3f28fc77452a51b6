package link

import (
	"slices"
	"sort"
)

// span is the offsets from from up to, but not including, to.
type span struct{ from, to uint64 }

func (s span) size() int { return int(s.to - s.from) }

// spans is a set of offsets, as sorted spans that do not touch.
type spans []span

func (s *spans) add(from, to uint64) {
	list := *s
	first := sort.Search(len(list), func(i int) bool { return list[i].to >= from })
	last := first
	for ; last < len(list) && list[last].from <= to; last++ {
		from, to = min(from, list[last].from), max(to, list[last].to)
	}
	*s = slices.Replace(list, first, last, span{from, to})
}

// coverage is a set of offsets that fills up from zero.
type coverage struct {
	prefix uint64
	beyond spans
}

func (c *coverage) add(from, to uint64) {
	if from > c.prefix {
		c.beyond.add(from, to)
		return
	}
	c.prefix = max(c.prefix, to)
	joined := 0
	for ; joined < len(c.beyond) && c.beyond[joined].from <= c.prefix; joined++ {
		c.prefix = max(c.prefix, c.beyond[joined].to)
	}
	c.beyond = slices.Delete(c.beyond, 0, joined)
}
