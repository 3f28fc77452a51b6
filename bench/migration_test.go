package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/bench/internal/rig"
	"github.com/tandem/tandem/internal/short"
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

// undisturbed returns the mean of the laps that the scheduler left alone. A median
// would leave out the chores that come only in some ticks.
func undisturbed(laps []time.Duration) float64 {
	slices.Sort(laps)
	kept, _ := slices.BinarySearch(laps, 3*laps[len(laps)/2])
	var sum time.Duration
	for _, lap := range laps[:kept] {
		sum += lap
	}
	return float64(sum) / float64(kept)
}

// BenchmarkReadiness ticks two sessions in turn, of which one is ready to migrate,
// and reports what that one adds.
func BenchmarkReadiness(b *testing.B) {
	for _, s := range []scene{{entities: 1000, clients: 3}, {entities: 10000, clients: 3}, {entities: 10000, clients: 16}} {
		s.percent = 100
		b.Run(fmt.Sprintf("entities=%d/clients=%d", s.entities, s.clients), func(b *testing.B) {
			rigs := [2]*rig.Rig{s.gather(b, false), s.gather(b, true)}
			var host, clients [2][]time.Duration
			var bytes [2]float64
			for b.Loop() {
				for i, r := range rigs {
					before, sent := spent(r)
					check(b, r.Tick())
					after, total := spent(r)
					host[i], clients[i] = append(host[i], after[0]-before[0]), append(clients[i], after[1]-before[1])
					bytes[i] += float64(total - sent)
				}
			}
			b.ReportMetric(undisturbed(host[1]), "ns/op")
			b.ReportMetric(undisturbed(host[0]), "baseline-ns/op")
			b.ReportMetric(100*(undisturbed(host[1])/undisturbed(host[0])-1), "host-time-added-%")
			b.ReportMetric(100*(undisturbed(clients[1])/undisturbed(clients[0])-1), "client-time-added-%")
			b.ReportMetric(100*(bytes[1]/bytes[0]-1), "bytes-added-%")
		})
	}
}

func TestBeingReadyToMigrateAddsUnderFivePercentToTheBytes(t *testing.T) {
	short.Skip(t)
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
