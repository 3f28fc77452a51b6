package tandem_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
	"github.com/tandem/tandem/tandemtest"
)

func loadMap(p *Peer) (door, chest tandemtest.Entity) {
	return p.Spawn(tandem.Placed{Key: "door"}, Health{10}, Sprite{1}), p.Spawn(tandem.Placed{Key: "chest"}, Health{20}, Sprite{2})
}

func TestTheMapsEntitiesAreMatchedWheneverAGuestLoadsThem(t *testing.T) {
	net := tandemtest.New(t, arche.ECS, schema)
	host := net.Host()
	door, chest := loadMap(host)
	net.Tick()
	host.Set(door, Health{3})
	host.Despawn(chest)

	early, late := net.Join(), net.Join()
	loadMap(early)
	handle := early.Local(door)
	net.Settle()
	loadMap(late)
	net.Settle()

	equal(t, "the early guest's handle", early.Local(door), handle)
	for _, guest := range []*Peer{early, late} {
		guest.Expect(door, Health{3}, Sprite{1}, tandem.Owner{})
		equal(t, "entities", holders[Health](guest), 1)
	}
	host.Set(door, Health{4})
	net.Settle()
	late.Expect(door, Health{4})
	net.ExpectAgreement()
}

func TestAHiddenEntityOfTheMapStaysAsItWasLastSeen(t *testing.T) {
	net, host, ann, _ := trio(t)
	door, _ := loadMap(host)
	loadMap(ann)
	net.Settle()
	check(t, host.Session.SetVisibility(host.Local(door), tandem.Visibility{}))
	host.Set(door, Health{3})
	net.Settle()
	ann.Expect(door, Health{10}, Sprite{1})

	check(t, host.Session.SetVisibility(host.Local(door), tandem.Visibility{Everyone: true}))
	net.Settle()
	ann.Expect(door, Health{3}, Sprite{1})
}

func TestAnEntityOfTheMapCanBeMadeAgainInTheTickOfItsRemoval(t *testing.T) {
	net, host, ann, _ := trio(t)
	door, _ := loadMap(host)
	net.Settle()
	host.Despawn(door)
	host.Spawn(tandem.Placed{Key: "door"}, Health{11})
	net.Settle()
	ann.Expect(door, Health{11})
}

func TestAKeyUsedTwiceIsReported(t *testing.T) {
	net, host, ann, _ := trio(t)
	loadMap(host)
	host.Spawn(tandem.Placed{Key: "door"}, Health{})
	net.Settle()
	failsWith(t, onlyEvent(t, host, tandem.EventWarning).Err, tandem.ErrRegistration)
	equal(t, "entities", holders[Health](ann), 2)
}

func TestAnEntityOfTheMapGoesBackToTheSessionWhenItsOwnerLeaves(t *testing.T) {
	net, host, ann, bob := trio(t)
	door, _ := loadMap(host)
	check(t, host.Session.Give(host.Local(door), ann.User()))
	net.Settle()
	check(t, ann.Session.Close())
	net.Run(time.Second)
	bob.Expect(door, tandem.Owner{}, Health{10})
}

func TestAnEntityOfTheMapKeepsAComponentThatIsNewerThanTheSave(t *testing.T) {
	older, path := tandem.NewSchema("tests"), filepath.Join(t.TempDir(), "save")
	tandem.Replicate[Health](older)
	saver := tandemtest.New(t, arche.ECS, older).Host()
	door, _ := loadMap(saver)
	saver.Set(door, Health{3})
	check(t, saver.Session.Save(path))

	net := tandemtest.New(t, arche.ECS, schema)
	host := net.Host(tandem.FromSave(path))
	host.Spawn(tandem.Placed{Key: "door"}, Health{10}, Colour{7})
	guest := net.Join()
	net.Settle()
	guest.Expect(door, Health{3}, Colour{7})
}
