package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// field is the stream's share of the field in bench/: movers on straight lines,
// and acks that come six ticks late.
type field struct {
	*Source
	rng      *rand.Rand
	tick     Tick
	pages    []*Page
	movers   []mover
	senders  []*Sender
	receiver *Receiver // the first sender's; the others are given its acks
	acks     [6][]byte
	payloads []byte
	ends     []int
	bytes    int
}

type mover struct {
	entity          int
	place, velocity [2]float64 // in steps
}

func newField(entities, percent, peers int) *field {
	f := &field{Source: NewSource(), rng: rand.New(rand.NewPCG(1, 1)), receiver: NewReceiver(1 << 30)}
	for range peers {
		f.senders = append(f.senders, f.NewSender())
	}
	for e := range entities {
		if e%Rows == 0 {
			f.pages = append(f.pages, f.NewPage([]int{1, 2, 2, 1}, 1))
			for _, s := range f.senders {
				s.Add(f.pages[e/Rows])
			}
		}
		if f.rng.IntN(100) < percent {
			f.movers = append(f.movers, mover{entity: e, place: [2]float64{1e5 * f.rng.Float64(), 1e5 * f.rng.Float64()}})
			f.turn(&f.movers[len(f.movers)-1])
		}
	}
	return f
}

func (f *field) turn(m *mover) {
	for lane := range 2 {
		m.velocity[lane] = 700*f.rng.Float64() - 350
		f.pages[m.entity/Rows].Edit(2)[lane*Rows+m.entity%Rows] = uint32(int32(m.velocity[lane]))
	}
}

func (f *field) move() {
	for range len(f.movers) / 100 {
		f.turn(&f.movers[f.rng.IntN(len(f.movers))])
	}
	for i := range f.movers {
		m := &f.movers[i]
		column := f.pages[m.entity/Rows].Edit(1)
		for lane := range 2 {
			m.place[lane] += m.velocity[lane] / 60
			column[lane*Rows+m.entity%Rows] = uint32(int32(m.place[lane]))
		}
	}
}

func (f *field) send() {
	f.tick++
	f.Commit(f.tick)
	now := time.Duration(f.tick) * tickTime
	for _, s := range f.senders {
		if ack := f.acks[f.tick%6]; len(ack) > 0 && s.Ack(now, ack) != nil {
			panic("an ack was refused")
		}
		f.payloads, f.ends = f.payloads[:0], f.ends[:0]
		s.Send(now, 1<<30, 1150, func(payload []byte) {
			f.payloads = append(f.payloads, payload...)
			f.ends = append(f.ends, len(f.payloads))
		})
	}
	f.bytes += len(f.payloads)
}

func (f *field) receive() {
	start := 0
	for _, end := range f.ends {
		if err := f.receiver.Read(f.payloads[start:end]); err != nil {
			panic(err)
		}
		start = end
	}
	f.receiver.Changed()
	f.acks[f.tick%6] = f.receiver.AppendAck(f.acks[f.tick%6][:0])
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

func BenchmarkTick(b *testing.B) {
	for _, c := range [][3]int{{1000, 10, 1}, {1000, 100, 1}, {3200, 10, 1}, {10000, 1, 1}, {10000, 10, 1}, {10000, 100, 1}, {10000, 10, 64}, {100000, 100, 1}} {
		b.Run(fmt.Sprintf("entities=%d/moving=%d/peers=%d", c[0], c[1], c[2]), func(b *testing.B) {
			f := newField(c[0], c[1], c[2])
			var sending, receiving []time.Duration
			for range 100 {
				f.move()
				f.send()
				f.receive()
			}
			f.bytes = 0
			for b.Loop() {
				f.move()
				start := time.Now()
				f.send()
				sent := time.Now()
				f.receive()
				sending, receiving = append(sending, sent.Sub(start)), append(receiving, time.Since(sent))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(sending), "send-ns")
			b.ReportMetric(median(receiving), "receive-ns")
			b.ReportMetric(float64(f.bytes)/float64(b.N), "B/tick")
		})
	}
}
