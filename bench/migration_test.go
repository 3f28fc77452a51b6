package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/bench/internal/rig"
	"github.com/tandem/tandem/internal/simnet"
)

// gather starts a scene that is ready to migrate, or one that is not, and lets it settle.
func (s scene) gather(tb testing.TB, ready bool) *rig.Rig {
	config := rig.Config{Schema: newSchema(false), Hz: hz, Seed: 1}
	if !ready {
		config.Options = []tandem.Option{tandem.WithoutMigration()}
	}
	r, err := rig.New(config, func(p *rig.Peer) func([]rig.Event) { return newField(p.World, s).update })
	check(tb, err)
	for range s.clients {
		_, err := r.Join(simnet.Link{Delay: lag * time.Second / hz})
		check(tb, err)
	}
	check(tb, r.Until(r.Playing))
	check(tb, r.Run(4*hz))
	if standbys := len(r.Host.Session.Standbys()); ready != (standbys == min(s.clients, 2)) {
		tb.Fatalf("%d standbys", standbys)
	}
	return r
}

// spent returns the time and the bytes that the host, and all the clients, have spent so far.
func spent(r *rig.Rig) (busy [2]time.Duration, bytes int) {
	busy[0], bytes = r.Host.Busy, r.Host.Sent()
	for _, p := range r.Clients {
		busy[1], bytes = busy[1]+p.Busy, bytes+p.Sent()
	}
	return busy, bytes
}

// BenchmarkReadiness ticks two sessions in turn, of which one is ready to migrate,
// and reports what that one adds. Times are means over each second, which holds
// every periodic chore, and then the median of those seconds' ratios.
func BenchmarkReadiness(b *testing.B) {
	for _, s := range []scene{{entities: 1000, clients: 3}, {entities: 10000, clients: 3}, {entities: 10000, clients: 16}} {
		s.percent = 100
		b.Run(fmt.Sprintf("entities=%d/clients=%d", s.entities, s.clients), func(b *testing.B) {
			rigs := [2]*rig.Rig{s.gather(b, false), s.gather(b, true)}
			var ratios [2][]float64
			var bytes [2]int
			var host [2]time.Duration
			for b.Loop() {
				var busy [2][2]time.Duration
				for tick := range 2 * hz {
					i := (tick + tick/2) % 2 // each goes first as often as the other
					before, sent := spent(rigs[i])
					check(b, rigs[i].Tick())
					after, total := spent(rigs[i])
					busy[i][0], busy[i][1] = busy[i][0]+after[0]-before[0], busy[i][1]+after[1]-before[1]
					bytes[i] += total - sent
				}
				for i := range 2 {
					ratios[i], host[i] = append(ratios[i], float64(busy[1][i])/float64(busy[0][i])), host[i]+busy[i][0]
				}
			}
			for i, name := range []string{"host-time-added-%", "client-time-added-%"} {
				slices.Sort(ratios[i])
				b.ReportMetric(100*(ratios[i][len(ratios[i])/2]-1), name)
			}
			b.ReportMetric(100*(float64(bytes[1])/float64(bytes[0])-1), "bytes-added-%")
			b.ReportMetric(float64(host[0])/float64(b.N*hz), "baseline-ns/tick")
			b.ReportMetric(float64(host[1])/float64(b.N*hz), "ns/op")
		})
	}
}

func TestBeingReadyToMigrateAddsUnderFivePercentToTheBytes(t *testing.T) {
	var bytes [2]int
	for i := range bytes {
		r := scene{entities: 1000, percent: 100, clients: 3}.gather(t, i == 1)
		_, before := spent(r)
		check(t, r.Run(2*hz))
		_, after := spent(r)
		bytes[i] = after - before
	}
	if t.Log(bytes); bytes[1]*100 > bytes[0]*105 {
		t.Error("that is over 5%")
	}
}

func TestAnIdleLinkCostsUnderFiveHundredBytesASecondEachWay(t *testing.T) {
	const seconds = 10
	r := scene{entities: 1000, clients: 3}.gather(t, true)
	hostBefore, before := r.Host.Sent(), r.Clients[0].Sent()
	check(t, r.Run(seconds*hz))
	// The standby's figure includes its paths to the other clients.
	down, up := (r.Host.Sent()-hostBefore)/seconds/len(r.Clients), (r.Clients[0].Sent()-before)/seconds
	if t.Logf("%d bytes a second down, and %d up", down, up); down > 500 || up > 500 {
		t.Error("that is over 500")
	}
}
