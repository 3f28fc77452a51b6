package transport

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/simnet"
)

// saturate has the host send all the datagrams it may. It returns how many bytes
// of them came, and the longest that one took.
func saturate(p pair, d time.Duration) (bytes int, slowest time.Duration) {
	payload := make([]byte, MaxDatagram)
	for end := p.Elapsed() + d; p.Elapsed() < end; p.Advance(tick) {
		binary.BigEndian.PutUint64(payload, uint64(p.Elapsed()))
		for p.down.Budget() >= len(payload) {
			check(p.t, p.down.SendDatagram(payload))
		}
		p.host.Flush()
		for d, ok := p.up.ReadDatagram(); ok; d, ok = p.up.ReadDatagram() {
			sent := time.Duration(binary.BigEndian.Uint64(d))
			bytes, slowest = bytes+len(d), max(slowest, p.Elapsed()-sent)
		}
	}
	return bytes, slowest
}

const narrow = 256_000 / 8

func TestANarrowLinkIsFilledWithoutAQueue(t *testing.T) {
	for _, delay := range []time.Duration{ms, 25 * ms, 100 * ms} {
		p := newPair(t, 1, simnet.Link{Delay: delay, Rate: narrow})
		bytes, slowest := saturate(p, 30*time.Second)
		if slowest-delay > 150*ms || bytes/30 < narrow*3/4 {
			t.Errorf("delay %v: %d bytes a second, and up to %v in the queue", delay, bytes/30, slowest-delay)
		}
	}
}

func TestRandomLossAndJitterDoNotCollapseTheRate(t *testing.T) {
	const rate = 1_000_000
	for _, link := range []simnet.Link{{Loss: 0.05}, {Loss: 0.2}, {Jitter: 60 * ms}, {BurstLoss: 0.02, BurstLen: 5}, {Loss: 0.1, Reorder: 0.1, Jitter: 10 * ms}} {
		link.Delay, link.Rate = 40*ms, rate
		p := newPair(t, 1, link)
		saturate(p, 4*time.Second)
		bytes, _ := saturate(p, 10*time.Second)
		if bytes/10 < rate/3 {
			t.Errorf("%+v: %d bytes a second", link, bytes/10)
		}
	}
}

func TestAFastLinkRampsUpQuickly(t *testing.T) {
	p := newPair(t, 1, simnet.Link{Delay: 25 * ms, Rate: 12_500_000})
	if bytes, _ := saturate(p, time.Second); bytes < 3_000_000 {
		t.Errorf("%d bytes in the first second", bytes)
	}
}

func TestLossFromAShallowQueueSlowsTheSender(t *testing.T) {
	p := newPair(t, 1, simnet.Link{Delay: 25 * ms, Rate: 250_000, Queue: 20 * ms})
	bytes, _ := saturate(p, 20*time.Second)
	s := p.down.Stats()
	if bytes/20 < 150_000 || s.PacketsLost > s.PacketsOut/5 {
		t.Errorf("%d bytes a second; %+v", bytes/20, s)
	}
}

func TestALongerRouteIsNotTakenForAQueue(t *testing.T) {
	p := newPair(t, 1, simnet.Link{Delay: 10 * ms, Rate: 500_000})
	saturate(p, 2*time.Second)
	p.SetLink(p.host.node, p.guest.node, simnet.Link{Delay: 100 * ms, Rate: 500_000})
	saturate(p, 7*time.Second)
	if bytes, _ := saturate(p, 2*time.Second); bytes/2 < 250_000 {
		t.Errorf("%d bytes a second", bytes/2)
	}
}

func TestMessagesAndDatagramsShareTheBudget(t *testing.T) {
	for name, p := range map[string]pair{
		"narrow": newPair(t, 1, simnet.Link{Delay: 25 * ms, Rate: narrow}),
		"capped": newPair(t, 1, good, func(c *Config) { c.MaxRate = narrow }),
	} {
		check(t, p.down.SendMessage(0, make([]byte, 1_000_000)))
		datagrams, slowest := saturate(p, 20*time.Second)
		_, unacked := p.down.Backlog(0)
		reliable := 1_000_000 - unacked
		if min(datagrams, reliable)/20 < narrow/4 || (datagrams+reliable)/20 > narrow || slowest > 175*ms {
			t.Errorf("%s: %d and %d bytes a second, within %v", name, datagrams/20, reliable/20, slowest)
		}
	}
}
