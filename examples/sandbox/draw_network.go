package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/tandem/tandem"
)

// graphReadings is how far back the graphs go, at ten readings a second.
const graphReadings = 116

// network is what the network panel shows.
type network struct {
	meter    meter
	readings []link
	stats    tandem.Stats
	// steps is how often each of the conditioner's buttons has been pressed.
	steps [3]int
}

func (n *network) record(now time.Time, stats tandem.Stats) link {
	l := n.meter.read(now, stats)
	n.stats, n.readings = stats, append(n.readings[max(0, len(n.readings)-graphReadings+1):], l)
	return l
}

func (w *window) drawNetwork(area rect) {
	n, label, small := &w.network, style{font: bold, size: 12, colour: grey}, style{size: 12, colour: white}
	if len(n.readings) == 0 {
		return
	}
	right := area.x + area.w
	w.text("NETWORK", vec{area.x, area.y + 6}, label)
	w.text(fmt.Sprintf("%s path · %d entities", n.readings[len(n.readings)-1].path, n.stats.Entities), vec{right, area.y + 6}, small.right())
	y := area.y + 22
	for _, graph := range []struct {
		name, format string
		least        float64 // the top of the scale is no lower
		tint         colour
		value        func(link) float64
	}{
		{"Round trip", "%.0f ms", 50, seatColours[0], func(l link) float64 { return l.rtt.Seconds() * 1000 }},
		{"Loss", "%.1f%%", 10, red, func(l link) float64 { return l.loss * 100 }},
		{"In", "%.1f kB/s", 4, green, func(l link) float64 { return l.in / 1000 }},
		{"Out", "%.1f kB/s", 4, gold, func(l link) float64 { return l.out / 1000 }},
	} {
		plot, top := rect{area.x, y, area.w, 48}, graph.least
		for _, l := range n.readings {
			top = max(top, graph.value(l))
		}
		w.fill(plot, night)
		for i, l := range n.readings {
			height := max(1, float32(graph.value(l)/top)*(plot.h-18))
			w.fill(rect{right - float32(len(n.readings)-i)*2, y + plot.h - height, 2, height}, faded(graph.tint, 0.8))
		}
		w.text(graph.name, vec{area.x + 5, y + 9}, style{size: 12, colour: grey})
		w.text(fmt.Sprintf(graph.format, graph.value(n.readings[len(n.readings)-1])), vec{right - 5, y + 9}, small.right())
		y += 52
	}

	w.text("SENT, BY COMPONENT", vec{area.x, y + 12}, label)
	sent := n.stats.ComponentBytes
	names := slices.SortedFunc(maps.Keys(sent), func(a, b string) int { return cmp.Or(cmp.Compare(sent[b], sent[a]), cmp.Compare(a, b)) })
	for i, name := range names[:min(4, len(names))] {
		row := y + 32 + 17*float32(i)
		w.fill(rect{area.x, row - 7, area.w * float32(sent[name]) / float32(max(1, sent[names[0]])), 15}, steel)
		w.text(name, vec{area.x + 5, row}, small)
		w.text(fmt.Sprintf("%.1f kB", float64(sent[name])/1000), vec{right - 5, row}, small.right())
	}
	w.drawConditioner(rect{area.x, y + 122, area.w, 26})
	w.text("Crates wear their owner's colour.", vec{area.x, area.y + area.h - 4}, style{size: 12, colour: grey})
}

// conditionSteps are the settings through which the conditioner's buttons go.
var conditionSteps = [3]struct {
	format string
	values [4]int
}{
	{"Delay %d ms each way", [4]int{0, 25, 75, 150}},
	{"Jitter %d ms", [4]int{0, 10, 30, 60}},
	{"Loss %d%%", [4]int{0, 2, 5, 20}},
}

func (n *network) setting(i int) int {
	return conditionSteps[i].values[n.steps[i]%len(conditionSteps[i].values)]
}

func (w *window) drawConditioner(row rect) {
	n := &w.network
	w.text("MAKE IT WORSE", vec{row.x, row.y - 14}, style{font: bold, size: 12, colour: grey})
	for i, control := range conditionSteps {
		tint := steel
		if n.setting(i) > 0 {
			tint = accent
		}
		w.button(row, fmt.Sprintf(control.format, n.setting(i)), ebiten.KeyDigit1+ebiten.Key(i), tint, func() {
			n.steps[i]++
			w.fail(w.peer.session.SetConditions(tandem.Conditions{
				Delay:  time.Duration(n.setting(0)) * time.Millisecond,
				Jitter: time.Duration(n.setting(1)) * time.Millisecond,
				Loss:   float64(n.setting(2)) / 100,
			}))
		})
		row.y += row.h + 4
	}
}
