package main

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem/bench/internal/rig"
	"github.com/tandem/tandem/internal/simnet"
)

// afterwards is how long the client has to catch up once the trace has ended.
const afterwards = 30 * time.Second

type conditions struct {
	hz   int
	rtt  time.Duration
	loss float64 // percent
	seed uint64
}

type result struct {
	BytesPerTick     float64 `json:"bytes_per_tick"`
	WireBytesPerTick float64 `json:"wire_bytes_per_tick"`
	MaxError         float64 `json:"max_error"`
	MaxAngleError    float64 `json:"max_angle_error"`
	StaleP99         float64 `json:"stale_p99_ms"`
	Converged        bool    `json:"converged"`
}

// change is a row that the client should come to hold.
type change struct {
	tick    int
	rounded pose
}

// object is what is known of one object on both sides.
type object struct {
	entity  ecs.Entity // on the host
	rows    []*row     // played so far
	rounded pose       // the last of them, as the client would hold it
	pending []change
	arrived bool
	held    pose // by the client
}

// replayer plays a trace on the host, and watches the client.
type replayer struct {
	conditions
	result
	rig          *rig.Rig
	client       *rig.Peer
	from, to     scene
	rounder      *rounder
	objects      []object
	played       int // rows
	start        int // the rig's tick in which the trace's tick 0 is taken to run
	startSession uint32
	pending      int
	stale        []time.Duration
}

func replay(t *trace, c conditions) (result, error) {
	p := &replayer{conditions: c, objects: make([]object, t.objects)}
	if err := p.join(t); err != nil {
		return result{}, err
	}
	host := p.rig.Host
	p.start, p.startSession = p.rig.Ticks()-1, host.Session.Tick()
	p.watch()
	p.stale = p.stale[:0] // the first tick came with the join

	payload, wire := host.Session.Stats().ValueBytes, host.Sent()
	limit := t.ticks() + int(afterwards.Seconds())*c.hz
	for tick := 1; tick < t.ticks() || p.pending > 0 && tick < limit; tick++ {
		p.play(tick)
		if err := p.rig.Tick(); err != nil {
			return result{}, err
		}
		p.watch()
	}
	ticks := float64(max(1, t.ticks()-1))
	p.BytesPerTick = float64(host.Session.Stats().ValueBytes-payload) / ticks
	p.WireBytesPerTick = float64(host.Sent()-wire) / ticks
	p.Converged = p.pending == 0 && host.Session.Hash() == p.client.Session.Hash()

	for range p.pending {
		p.stale = append(p.stale, afterwards)
	}
	if slices.Sort(p.stale); len(p.stale) > 0 {
		p.StaleP99 = p.stale[(len(p.stale)*99+99)/100-1].Seconds() * 1000
	}
	return p.result, nil
}

// join gives a client the trace's first tick.
func (p *replayer) join(t *trace) (err error) {
	if p.rounder, err = newRounder(); err != nil {
		return err
	}
	if p.rig, err = rig.New(rig.Config{Schema: newSchema(), Hz: p.hz, Seed: p.seed}, nil); err != nil {
		return err
	}
	p.from = newScene(t, p.rig.Host.World)
	p.play(0)
	if p.client, err = p.rig.Join(simnet.Link{Delay: p.rtt / 2, Loss: p.loss / 100}); err != nil {
		return err
	}
	p.to = newScene(t, p.client.World)
	return p.rig.Until(func() bool { return p.rig.Playing() && p.rig.Host.Session.Delivered() })
}

// play writes one tick's rows to the host's world.
func (p *replayer) play(tick int) {
	for rows := p.from.rows; p.played < len(rows) && rows[p.played].tick == tick; p.played++ {
		r := &rows[p.played]
		o := &p.objects[r.object]
		if len(o.rows) == 0 {
			o.entity = p.from.spawn()
		}
		p.from.set(o.entity, r.pose)
		// A row that changes less than a step is held already, and would flatter the percentile.
		if rounded := p.rounder.round(r.pose); rounded != o.rounded || len(o.rows) == 0 {
			o.rounded, o.pending = rounded, append(o.pending, change{tick, rounded})
			p.pending++
		}
		o.rows = append(o.rows, r)
	}
}

// watch compares the client's world with the trace.
func (p *replayer) watch() {
	tick := max(0, int(int32(p.client.Session.Tick()-p.startSession)))
	for i := range p.objects {
		o := &p.objects[i]
		if len(o.rows) == 0 {
			break
		}
		e, ok := p.client.Session.Entity(p.rig.Host.Session.NetworkID(o.entity))
		if !ok {
			continue
		}
		held := p.to.get(e)
		if held != o.held || !o.arrived {
			p.measureError(o, held, tick)
		}
		o.held, o.arrived = held, true
		p.measureStaleness(o)
	}
}

// measureError compares a value that has just been applied with the trace at
// the host's tick that the client has reached.
func (p *replayer) measureError(o *object, held pose, tick int) {
	want := o.rows[max(0, sort.Search(len(o.rows), func(i int) bool { return o.rows[i].tick > tick })-1)].pose
	if !o.arrived {
		// A spawn travels reliably, and so may bring a value of an earlier tick.
		if i := slices.IndexFunc(o.rows, func(r *row) bool { return p.rounder.round(r.pose) == held }); i >= 0 {
			want = o.rows[i].pose
		}
	}
	for axis := range want.place {
		p.MaxError = max(p.MaxError, math.Abs(held.place[axis]-want.place[axis]))
	}
	if p.from.turned {
		cos := math.Abs(dot(held.turn, want.turn)) / math.Sqrt(max(1e-12, dot(held.turn, held.turn))*dot(want.turn, want.turn))
		p.MaxAngleError = max(p.MaxAngleError, 2*math.Acos(min(1, cos))*180/math.Pi)
	}
}

// measureStaleness retires the changes that the client now holds, or has overtaken.
func (p *replayer) measureStaleness(o *object) {
	late := func(c change) time.Duration { return p.rig.Elapsed() - p.rig.TimeOf(p.start+c.tick) - p.rtt/2 }
	for i, c := range slices.Backward(o.pending) {
		if c.rounded == o.held && (late(c) >= 0 || c.tick == 0) {
			for _, c := range o.pending[:i+1] {
				p.stale = append(p.stale, late(c))
			}
			o.pending, p.pending = o.pending[i+1:], p.pending-i-1
			return
		}
	}
}
