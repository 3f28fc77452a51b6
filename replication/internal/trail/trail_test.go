package trail

import (
	"slices"
	"testing"
)

func TestRowsWithTimesOfTheirOwnGetSpansOfTheirOwn(t *testing.T) {
	var trail Trail
	a0, b0, a1, b1 := trail.Put(0, 1, 0), trail.Put(1, 2|4, 0), trail.Put(4, 1, 0), trail.Put(3, 2|4, 0)
	b1.Jumps = 4
	late := trail.Put(9, 8, 0)
	want := []Span{{b0, b1, 2, 0.25}, {b0, b0, 4, 0}, {a0, a1, 1, 0.375}, {late, late, 8, 0}}
	if got := trail.Spans(nil, 1.5, 31); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATrailStaysBounded(t *testing.T) {
	var trimmed, flooded Trail
	trimmed.Put(0, 2, 0) // a row that rests
	for at := 1.0; at < 3*maxFrames; at++ {
		trimmed.Put(at, 1, 0)
		trimmed.Trim(at - 10)
		flooded.Put(at, 1, 0)
	}
	if len(trimmed.frames) != 13 || len(flooded.frames) != maxFrames {
		t.Errorf("%d and %d frames, want 13 and %d", len(trimmed.frames), len(flooded.frames), maxFrames)
	}
}
