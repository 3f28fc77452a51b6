package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

const (
	// A run is sampled this often. Its first quarter is left for buffers to grow,
	// and its second is compared with its last.
	sampleCount, quarter = 20, sampleCount / 4
	// heapSlack is the growth that still counts as flat, as a share and in bytes on top.
	heapSlack, heapNoise = 0.05, 2 << 20
	// countSlack allows for a session that is closing, in goroutines and descriptors.
	countSlack = 2
	// shortestTrend is the shortest run whose first quarter is enough to warm up in.
	shortestTrend = 20 * time.Second
)

// A sample is what the process holds, with sessions running.
type sample struct {
	heap, goroutines, descriptors int
	sessions                      int
}

func measure() sample {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/dev/fd") // Windows has none, and counts zero
	return sample{heap: int(memory.HeapAlloc), goroutines: runtime.NumGoroutine(), descriptors: len(open)}
}

func (m sample) String() string {
	return fmt.Sprintf("heap %.1f MB, %d goroutines, %d descriptors", float64(m.heap)/1e6, m.goroutines, m.descriptors)
}

func (s *soak) sample(number int) sample {
	m := measure()
	for _, p := range s.everyone() {
		if p.game != nil {
			m.sessions++
		}
	}
	s.note("%v; %d sessions, %d crashes", m, m.sessions, s.crashes)
	if s.profiles != "" {
		var profile bytes.Buffer
		err := pprof.WriteHeapProfile(&profile)
		if err == nil {
			err = os.WriteFile(filepath.Join(s.profiles, fmt.Sprintf("%02d.heap", number+1)), profile.Bytes(), 0o644)
		}
		if err != nil {
			s.fault("writing a heap profile: %w", err)
		}
	}
	return m
}

// typical returns the medians of some samples, each scaled to a full table, since
// a player who is down holds nothing.
func typical(samples []sample, players int) sample {
	median := func(of func(sample) int) int {
		var values []int
		for _, m := range samples {
			values = append(values, int(float64(of(m))*float64(players)/float64(max(m.sessions, 1))))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		heap:        median(func(m sample) int { return m.heap }),
		goroutines:  median(func(m sample) int { return m.goroutines }),
		descriptors: median(func(m sample) int { return m.descriptors }),
	}
}

func flat(early, late sample) bool {
	return float64(late.heap) <= float64(early.heap)*(1+heapSlack)+heapNoise &&
		late.goroutines <= early.goroutines+countSlack && late.descriptors <= early.descriptors+countSlack
}

func (s *soak) expectFlat(samples []sample) {
	if s.length < shortestTrend || len(samples) < sampleCount {
		s.note("too short a run to judge growth")
		return
	}
	early, late := typical(samples[quarter:2*quarter], len(s.players)), typical(samples[3*quarter:], len(s.players))
	s.note("second quarter: %v", early)
	s.note("last quarter:   %v", late)
	if flat(early, late) {
		s.note("flat")
	} else {
		s.fault("the process grew from %v to %v", early, late)
	}
}

// expectReturnTo checks that closed sessions hold nothing. Their goroutines need
// a moment to return.
func (s *soak) expectReturnTo(before sample) {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		after := measure()
		if after.goroutines <= before.goroutines && after.descriptors <= before.descriptors && after.heap <= before.heap+heapNoise {
			s.note("after Close: %v; before the start: %v", after, before)
			return
		}
		if time.Now().After(deadline) {
			s.fault("closed sessions left %v; before the start there were %v", after, before)
			return
		}
	}
}
