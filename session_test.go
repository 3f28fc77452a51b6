package tandem_test

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/internal/simnet"
	"github.com/tandem/tandem/internal/simulated"
	"github.com/tandem/tandem/tandemtest"
)

func TestCallsInsideAnOpenQueryFailAndLoseNothing(t *testing.T) {
	net, host, ann, _ := trio(t)
	crate := host.Spawn(Position{X: 1})
	query := host.World.Query(ecs.All())
	failsWith(t, host.Session.Send(), tandem.ErrQueryOpen)
	failsWith(t, host.Session.Receive()[0].Err, tandem.ErrQueryOpen)
	query.Close()
	net.Settle()
	ann.Expect(crate, Position{X: 1})
}

func TestCallsAfterCloseSaySo(t *testing.T) {
	net, host, ann, _ := trio(t)
	crate := ann.Spawn(Position{})
	check(t, say.Send(ann.Session.ToHost(), Say{Text: "bye"}))
	check(t, ann.Session.Close())
	check(t, ann.Session.Close())
	failsWith(t, ann.Session.Send(), tandem.ErrEnded)
	failsWith(t, ann.Session.Give(ann.Local(crate), tandem.Shared), tandem.ErrEnded)
	failsWith(t, say.Send(ann.Session.ToHost(), Say{}), tandem.ErrEnded)
	net.Run(100 * time.Millisecond)
	equal(t, "last words", heard(host), "bye")
	equal(t, "reason", onlyEvent(t, host, tandem.EventLeft).Reason, tandem.ReasonQuit)
}

func TestAnOwnerThatResetsItsWorldDespawnsItsEntities(t *testing.T) {
	net, host, ann, _ := trio(t)
	old := host.Spawn(Position{X: 1})
	net.Settle()
	host.World.Reset()
	host.Spawn(Position{X: 2})
	net.Settle()
	ann.ExpectAbsent(old)
	equal(t, "entities", holders[Position](ann), 1)
	net.ExpectAgreement()
}

func TestRemovingTheTagsEndsReplicationAndKeepsTheEntity(t *testing.T) {
	net, host, ann, _ := trio(t)
	crate := ann.Spawn(Position{X: 1})
	net.Settle()
	local := ann.Local(crate)
	ann.Remove(crate, tandem.Spawned{})
	net.Settle()
	host.Expect(crate, Position{X: 1}) // Synced implies Spawned

	ann.Remove(crate, tandem.Spawned{}, tandem.Synced{})
	net.Settle()
	host.ExpectAbsent(crate)
	equal(t, "alive for its maker", ann.World.Alive(local), true)
}

func TestStatisticsSayWhatEachComponentAndPeerCosts(t *testing.T) {
	net, host, ann, _ := trio(t)
	net.SetLinks(tandemtest.Link{Delay: 40 * time.Millisecond, Loss: 0.1})
	crate := host.Spawn(Position{}, Health{}, Label{strings.Repeat("x", 100)})
	for i := range int32(600) {
		host.Set(crate, Health{i * i * i * 7919})
		net.Tick()
	}
	stats := host.Session.Stats()
	if b := stats.ComponentBytes; b["Health"] < 1000 || b["Label"] < 200 || b["Label"] > 300 || b["Position"] > b["Health"]/4 {
		t.Errorf("bytes by component: %v", b)
	}
	p := stats.Peers[0]
	if len(stats.Peers) != 2 || p.User != ann.User() || p.RTT < 70*time.Millisecond || p.RTT > 130*time.Millisecond || p.Loss < 0.02 || p.BytesOut < 10_000 {
		t.Errorf("peers: %+v", stats.Peers)
	}
}

func TestTheLogHoldsEventsButNoCodes(t *testing.T) {
	var log bytes.Buffer
	net := tandemtest.New(t, arche.ECS, schema, tandem.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	host, guest := net.Host(), net.Join()
	net.Settle()
	equal(t, "the guest is logged", strings.Contains(log.String(), string(guest.User())), true)
	equal(t, "the invite is logged", strings.Contains(log.String(), onlyEvent(t, host, tandem.EventInvite).Code), false)
}

func TestBadSettingsAndCodesAreRefusedBeforeAnythingOpens(t *testing.T) {
	world := ecs.NewWorld()
	join := func(code string, options ...tandem.Option) error {
		options = append(options, tandem.WithProfile(t.TempDir()))
		_, err := tandem.Join(context.Background(), arche.Bind(&world), schema, code, options...)
		return err
	}
	failsWith(t, join("", tandem.WithListen("7777")), tandem.ErrConfig)
	failsWith(t, join("", tandem.WithSight(-1)), tandem.ErrConfig)
	failsWith(t, join("hello there", tandem.WithListen("127.0.0.1:0")), tandem.ErrNoCode)
	_, err := tandem.Rejoin(context.Background(), arche.Bind(&world), schema, tandem.WithProfile(t.TempDir()))
	failsWith(t, err, tandem.ErrNoTicket)
}

func TestAWorldThatIsUsedAgainHoldsEachEntityOnce(t *testing.T) {
	m := newMachines(t)
	host := m.host()
	ann := m.join(host)
	host.spawn(tandem.Recoverable{}, 1)
	ann.spawn(tandem.Recoverable{}, 2)
	m.run(time.Second)
	check(t, ann.Close())
	m.run(time.Second)

	var err error
	ann.Session, err = tandem.Join(simulated.On(t.Context(), ann.node, ann.profile), arche.Bind(ann.world), schema, host.invite)
	check(t, err)
	m.run(2 * time.Second)
	equal(t, "entities", [2]int{host.Stats().Entities, ann.world.Stats().Entities.Used}, [2]int{2, 2})

	path := filepath.Join(t.TempDir(), "save")
	check(t, host.Save(path))
	check(t, host.End())
	m.run(time.Second)
	host.Session, err = tandem.Host(simulated.On(t.Context(), host.node, host.profile), arche.Bind(host.world), schema, tandem.FromSave(path))
	check(t, err)
	m.run(time.Second)
	equal(t, "entities after a load", host.world.Stats().Entities.Used, 2)
}

func TestClearTakesTheSpawnsThatWereOnTheirWay(t *testing.T) {
	net, host, ann, bob := trio(t)
	net.SetLinks(slowLink)
	net.Partition(bob)
	net.Run(6 * time.Second)
	ann.Spawn(Position{})
	bob.Spawn(Position{})
	net.Tick()
	check(t, host.Session.Clear())
	net.Until(func() bool { return len(host.EventsOf(tandem.EventSettled)) > 0 })
	equal(t, "entities once settled", holders[Position](host), 0)
	net.Heal()
	net.Settle()
	equal(t, "entities", holders[Position](host)+holders[Position](ann)+holders[Position](bob), 0)
}

func TestAGuestWithAnotherTickRateIsRefused(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema)
	_, guest := net.Host(), net.Join(tandem.WithTickRate(30))
	net.Settle()
	failsWith(t, guest.Session.Err(), tandem.ErrSchema)
	mentions(t, guest.Session.Err(), "the tick rate is 30 here and 60 on the host")
}

func TestAWorldHasOneSessionAtATime(t *testing.T) {
	net, host, _, _ := trio(t)
	crate := host.Spawn(Health{1})
	net.Settle()
	again := func() (*tandem.Session[ecs.Entity], error) {
		return tandem.Host(simulated.On(t.Context(), simnet.New(1).AddNode(), nil), arche.Bind(host.World), schema)
	}
	_, err := again()
	failsWith(t, err, tandem.ErrWorldInUse)
	host.Set(crate, Health{2})
	net.Settle()
	net.ExpectAgreement()

	check(t, host.Session.Close())
	next, err := again()
	check(t, err)
	check(t, next.Close())
}
