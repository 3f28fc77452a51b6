package bench

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/internal/simnet"
	"github.com/tandem/tandem/internal/simulated"
)

// pausedField gives every entity a velocity, as in BenchmarkJoin.
var pausedField = scene{entities: 10000, percent: 100, paused: true}

// outage is a host and a client whose link can be cut.
type outage struct {
	tb           testing.TB
	net          *simnet.Network
	field        *field
	host, client *session
	clientNode   *simnet.Node
	invite       string
	bytes        int // of UDP payload, both ways
}

// newOutage returns once the client has joined, with the bytes that this took.
func newOutage(tb testing.TB) (o *outage, joinBytes int) {
	schema, hostWorld, clientWorld := newSchema(false), ecs.NewWorld(), ecs.NewWorld()
	o = &outage{tb: tb, net: simnet.New(1), field: newField(&hostWorld, pausedField)}
	o.net.SetDefault(simnet.Link{Delay: lag * time.Second / hz})
	o.net.Tap(func(d simnet.Datagram) { o.bytes += len(d.Data) })
	unlimited := tandem.WithSendBudget(tandem.Unlimited)
	var err error
	o.host, err = tandem.Host(simulated.On(tb.Context(), o.net.AddNode(), nil), arche.Bind(&hostWorld), schema, unlimited)
	check(tb, err)
	o.until(func() bool { return o.invite != "" })
	o.clientNode = o.net.AddNode()
	o.client, err = tandem.Join(simulated.On(tb.Context(), o.clientNode, nil), arche.Bind(&clientWorld), schema, o.invite, unlimited)
	check(tb, err)
	return o, o.catchUp()
}

func (o *outage) until(done func() bool) {
	for limit := o.net.Elapsed() + time.Minute; !done(); o.net.Advance(time.Second / hz) {
		if o.net.Elapsed() > limit {
			o.tb.Fatal("still waiting after a simulated minute")
		}
		for _, event := range o.host.Receive() {
			if event.Kind == tandem.EventInvite {
				o.invite = event.Code
			}
		}
		check(o.tb, o.host.Send())
		if o.client != nil {
			o.client.Receive()
			check(o.tb, o.client.Send())
		}
	}
}

// catchUp returns the bytes that pass until the client plays and all is acknowledged.
func (o *outage) catchUp() int {
	o.bytes = 0
	o.until(func() bool { return o.client.State() == tandem.StatePlaying && o.host.Delivered() })
	if o.client.Hash() != o.host.Hash() {
		o.tb.Fatal("the client's world differs")
	}
	return o.bytes
}

// timeOutAndReturn moves and turns one entity in a hundred while the client is away.
func (o *outage) timeOutAndReturn() (bytes int) {
	o.clientNode.Cut()
	end := o.net.Elapsed() + 6*time.Second
	o.until(func() bool { return o.net.Elapsed() >= end })
	if user, _ := o.host.User(o.client.Me()); user.Presence != tandem.PresenceDropped {
		o.tb.Fatalf("the client is %v", user.Presence)
	}
	f := o.field
	for _, i := range f.rng.Perm(len(f.all))[:len(f.all)/100] {
		*(*Position)(f.world.Get(f.all[i], f.position)) = Position{side * f.rng.Float32(), side * f.rng.Float32()}
		f.turn(f.all[i])
	}
	o.clientNode.Heal()
	return o.catchUp()
}

func TestAReturnCostsUnderATenthOfAJoin(t *testing.T) {
	o, join := newOutage(t)
	if back := o.timeOutAndReturn(); back > join/10 {
		t.Errorf("a return took %d bytes, and a join %d", back, join)
	}
}

// BenchmarkReturn counts the bytes, both ways and with the handshake, of a return
// after a timeout in which 1% of 10,000 entities changed, beside those of a join.
func BenchmarkReturn(b *testing.B) {
	o, join := newOutage(b)
	bytes := 0
	for b.Loop() {
		bytes += o.timeOutAndReturn()
	}
	b.ReportMetric(0, "ns/op") // most of it is the outage
	b.ReportMetric(float64(bytes)/float64(b.N), "wire-B")
	b.ReportMetric(float64(join), "join-B")
}

// saveField saves and waits for the disk. It returns how long the game loop was held up.
func saveField(l *loopback, path string) time.Duration {
	start := time.Now()
	check(l.b, l.host.Save(path))
	held := time.Since(start)
	for ; ; time.Sleep(time.Millisecond) {
		for _, event := range l.host.Receive() {
			if event.Kind == tandem.EventSaved {
				check(l.b, event.Err)
				return held
			}
		}
		check(l.b, l.host.Send())
	}
}

// BenchmarkSave is the time for which a save of 10,000 entities holds up the game loop.
func BenchmarkSave(b *testing.B) {
	l, path := newLoopback(b, pausedField), filepath.Join(b.TempDir(), "field.save")
	watch := newStopwatch()
	for b.Loop() {
		watch.add(saveField(l, path))
	}
	watch.report(b)
	info, err := os.Stat(path)
	check(b, err)
	b.ReportMetric(float64(info.Size()), "file-B")
}

// BenchmarkLoad is from that file to a new host that has run its first tick.
func BenchmarkLoad(b *testing.B) {
	l, path := newLoopback(b, pausedField), filepath.Join(b.TempDir(), "field.save")
	saveField(l, path)
	schema, watch := newSchema(false), newStopwatch()
	for b.Loop() {
		world, machine := ecs.NewWorld(), simnet.New(1).AddNode()
		runtime.GC() // of the last op's world
		start := time.Now()
		host, err := tandem.Host(simulated.On(b.Context(), machine, nil), arche.Bind(&world), schema, tandem.WithHostUser(l.host.Me()), tandem.FromSave(path))
		check(b, err)
		host.Receive()
		check(b, host.Send())
		watch.add(time.Since(start))
		if host.Hash() != l.host.Hash() {
			b.Fatal("the loaded world differs")
		}
	}
	watch.report(b)
}
