package tandem_test

import (
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

// Plan is an enemy's mind, which only a host needs.
type Plan struct {
	Seed  uint32
	Route []int32
}

// openSchema has no secrets, so its sessions have standbys by default.
var (
	openSchema = tandem.NewSchema("open tests")
	shout      = tandem.NewMessage[Say](openSchema)
)

func init() {
	tandem.Replicate[Position](openSchema, tandem.Locate(func(p *Position) (x, y float32) { return p.X, p.Y }))
	tandem.Replicate[Health](openSchema)
	tandem.Replicate[Label](openSchema)
	tandem.Replicate[Follows](openSchema)
	tandem.Replicate[ChildOf](openSchema)
	tandem.Replicate[Heat](openSchema, tandem.EveryNthTick(1000))
	tandem.Replicate[Plan](openSchema, tandem.ForStandbys())
	tandem.ReplicateResource[Score](openSchema)
}

// band is a session that is ready to lose its host. Its peers are the host, the
// first standby, the second, and the rest.
type band struct {
	*Network
	t     *testing.T
	peers []*Peer
	dead  []*Peer
}

func newBand(t *testing.T, players int, options ...tandem.Option) *band {
	t.Helper()
	return gather(t, tandemtest.New(t, arche.ECS, openSchema, options...), players)
}

func gather(t *testing.T, net *Network, players int) *band {
	t.Helper()
	net.SetLinks(tandemtest.Link{Delay: 10 * time.Millisecond})
	b := &band{Network: net, t: t, peers: []*Peer{net.Host()}}
	for len(b.peers) < players {
		b.peers = append(b.peers, net.Join())
		net.Settle()
	}
	net.Run(time.Second)
	for i, user := range b.peers[0].Session.Standbys() {
		equal(t, "standby", user, b.peers[i+1].User())
	}
	b.forgetEvents()
	return b
}

func (b *band) forgetEvents() {
	for _, p := range b.peers {
		p.Events = nil
	}
}

func (b *band) crash(p *Peer) {
	p.Crash()
	b.dead = append(b.dead, p)
}

func (b *band) living() []*Peer {
	return slices.DeleteFunc(slices.Clone(b.peers), func(p *Peer) bool {
		return slices.Contains(b.dead, p) || p.Session.State() == tandem.StateEnded
	})
}

// follow waits until the peers, by default all that live, play under a host. It
// returns how long that took.
func (b *band) follow(host *Peer, peers ...*Peer) time.Duration {
	b.t.Helper()
	if peers == nil {
		peers = b.living()
	}
	start := b.Elapsed()
	b.Until(func() bool {
		return !slices.ContainsFunc(peers, func(p *Peer) bool {
			return p.Session.State() != tandem.StatePlaying || p.Session.Info().Host != host.User() || p.Session.IsHost() != (p == host)
		})
	})
	return b.Elapsed() - start
}

func (b *band) agree() {
	b.t.Helper()
	b.Settle()
	b.ExpectAgreement()
}

func soonerThan(t *testing.T, took, limit time.Duration) {
	t.Helper()
	if took > limit {
		t.Errorf("it took %v, which is over %v", took, limit)
	}
}

func writes(p *Peer, entity tandemtest.Entity) bool { return p.Has(entity, tandem.Mine{}) }

func spawnLoose(host *Peer, components ...tandemtest.Component) tandemtest.Entity {
	return host.Spawn(append(components, tandem.Owner{})...)
}

func scoreOf(p *Peer) *Score { return ecs.GetResource[Score](p.World) }

// story lists a peer's events, other than states and invites.
func story(p *Peer) (kinds []string) {
	for _, e := range p.Events {
		if e.Kind != tandem.EventState && e.Kind != tandem.EventInvite {
			kinds = append(kinds, e.Kind.String())
		}
	}
	return kinds
}
