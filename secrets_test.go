package tandem_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/mlange-42/arche/ecs"
	"github.com/mlange-42/arche/generic"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/arche"
)

// cardsOf lists the Health values that a machine holds.
func cardsOf(p *machine) string {
	var cards []int32
	for query := generic.NewFilter1[Health]().Query(p.world); query.Next(); {
		cards = append(cards, query.Get().HP)
	}
	slices.Sort(cards)
	return fmt.Sprint(cards)
}

// deal has the host make a card, whose rule is set once everyone has seen it if late is.
func deal(m *machines, host *machine, card int32, owner tandem.UserID, rule tandem.Visibility, late bool) ecs.Entity {
	cards := generic.NewMap4[Health, tandem.Owner, tandem.Synced, tandem.Recoverable](host.world)
	entity := cards.NewWith(&Health{card}, &tandem.Owner{User: owner}, &tandem.Synced{}, &tandem.Recoverable{})
	if late {
		m.run(time.Second / 2)
	}
	check(m.t, host.SetVisibility(entity, rule))
	return entity
}

// rehost closes a machine's session, and hosts another on the same world.
func rehost(m *machines, p *machine) {
	check(m.t, p.Close())
	m.run(time.Second)
	world := p.world
	options := m.boot(p.crash(), nil)
	var err error
	p.world, p.invite = world, ""
	p.Session, err = tandem.Host(p.context(), arche.Bind(world), m.schema, options...)
	check(m.t, err)
	m.until(func() bool { return p.invite != "" })
}

func TestHostingAgainOnTheSameWorldRevealsNothing(t *testing.T) {
	annOnly := func(ann *machine) tandem.Option {
		return tandem.WithStandbys(func(user tandem.UserID) bool { return user == ann.Me() })
	}
	for name, c := range map[string]struct {
		byGuest, standby bool
		bobSees          string
	}{
		"by the host":  {bobSees: "[3 4 5 6]"},
		"by a guest":   {byGuest: true, bobSees: "[6]"}, // which never had 3, and knows no rule
		"by a standby": {byGuest: true, standby: true, bobSees: "[3 4 5 6]"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachines(t)
			m.schema = openSchema
			var options []tandem.Option
			ann := m.add()
			if c.standby {
				options = append(options, annOnly(ann))
			}
			host := m.host(options...)
			m.dial(ann, host.invite)
			bob := m.join(host)
			m.run(time.Second)
			check(t, host.SetGroups(bob.Me(), "red"))
			deal(m, host, 1, ann.Me(), tandem.Visibility{}, false)
			deal(m, host, 2, ann.Me(), tandem.Visibility{}, true)
			deal(m, host, 3, bob.Me(), tandem.Visibility{}, false)
			deal(m, host, 4, tandem.Shared, tandem.Visibility{Users: []tandem.UserID{ann.Me(), bob.Me()}}, true)
			deal(m, host, 5, ann.Me(), tandem.Visibility{Groups: []string{"red"}}, false)
			shown := deal(m, host, 6, ann.Me(), tandem.Visibility{}, false)
			m.run(time.Second)
			check(t, host.SetVisibility(shown, tandem.Visibility{Everyone: true}))
			m.run(time.Second)

			next := host
			if check(t, host.End()); c.byGuest {
				next = ann
			}
			rehost(m, next)
			check(t, bob.Close())
			m.dial(bob.crash(), next.invite)
			stranger := m.join(next)
			m.run(2 * time.Second)
			equal(t, "what a stranger sees", cardsOf(stranger), "[6]")
			equal(t, "what Bob sees", cardsOf(bob), c.bobSees)
			equal(t, "standbys", len(next.Standbys()), 0)
		})
	}
}

func TestAPlacedEntityThatAGuestOnceSawStaysHiddenWhenItHosts(t *testing.T) {
	m := newMachines(t)
	m.schema = openSchema
	host := m.host()
	ann := m.join(host)
	chests := generic.NewMap3[Health, tandem.Placed, tandem.Synced](host.world)
	chest := chests.NewWith(&Health{7}, &tandem.Placed{Key: "chest"}, &tandem.Synced{})
	for _, rule := range []tandem.Visibility{{Users: []tandem.UserID{ann.Me()}}, {}} {
		check(t, host.SetVisibility(chest, rule))
		m.run(time.Second)
	}
	rehost(m, ann)
	stranger := m.join(ann)
	m.run(time.Second)
	equal(t, "what Ann holds", cardsOf(ann), "[7]")
	equal(t, "what a stranger sees", cardsOf(stranger), "[]")
}
