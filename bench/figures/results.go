package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// results is every value seen of each metric of each benchmark.
type results struct {
	cpu     string
	values  map[[2]string][]float64
	missing []string
}

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)`)

func (r *results) parse(output string) {
	if r.values == nil {
		r.values = map[[2]string][]float64{}
	}
	for line := range strings.Lines(output) {
		if cpu, ok := strings.CutPrefix(line, "cpu: "); ok {
			r.cpu = strings.TrimSpace(cpu)
		}
		match := resultLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		for fields := strings.Fields(match[2]); len(fields) >= 2; fields = fields[2:] {
			key := [2]string{match[1], fields[1]}
			if v, err := strconv.ParseFloat(fields[0], 64); err == nil {
				r.values[key] = append(r.values[key], v)
			}
		}
	}
}

// get returns the median run. The fastest would favour whichever benchmark met
// the machine at its best.
func (r *results) get(name, unit string) float64 {
	runs := slices.Sorted(slices.Values(r.values[[2]string{name, unit}]))
	if len(runs) == 0 {
		r.missing = append(r.missing, unit+" for "+name)
		return 0
	}
	return (runs[(len(runs)-1)/2] + runs[len(runs)/2]) / 2
}

func (r *results) micros(name string) float64 { return r.get(name, "median-ns") / 1000 }
func (r *results) bytes(name string) float64  { return r.get(name, "wire-B/tick") }

func sized(benchmark string, entities int) string {
	return fmt.Sprintf("%s/entities=%d", benchmark, entities)
}

func moving(benchmark string, entities, percent int) string {
	return fmt.Sprintf("%s/moving=%d", sized(benchmark, entities), percent)
}

func hosted(benchmark string, entities, percent, clients int) string {
	return fmt.Sprintf("%s/clients=%d", moving(benchmark, entities, percent), clients)
}

// number writes one decimal below 10, and otherwise a whole number with commas.
func number(v float64) string {
	if v < 9.95 && v != math.Trunc(v) {
		return fmt.Sprintf("%.1f", v)
	}
	s := fmt.Sprintf("%.0f", v)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}
