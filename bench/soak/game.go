package main

import (
	"errors"
	"math"
	"strconv"

	"github.com/mlange-42/arche/ecs"

	"github.com/tandem/tandem"
)

const gameName = "tandem-soak"

type (
	position struct {
		X, Y float32 `tandem:"step=0.01"`
	}
	// A label travels as a blob, and refers to an entity that may go.
	label struct {
		Text  string
		About ecs.Entity
	}
	// An avatar is never removed or given away, so each user must end with one.
	avatar struct{ Seat int32 }
	// The remarks of one life of one player count up.
	remark struct{ Life, Number int32 }
)

var schema, remarks = func() (*tandem.Schema, *tandem.Message[remark]) {
	s := tandem.NewSchema(gameName)
	tandem.Replicate[position](s)
	tandem.Replicate[label](s)
	tandem.Replicate[avatar](s)
	return s, tandem.NewMessage[remark](s)
}()

// A game is one life of a player: a world and its session.
type game struct {
	*tandem.Session[ecs.Entity]
	soak  *soak
	world ecs.World
	id    struct{ position, label, avatar, synced, recoverable, mine, owner ecs.ID }

	life, said int32
	heard      map[tandem.UserID]remark
	// own and common list what this user owns and what the session does, without avatars.
	own, common []ecs.Entity
}

func newGame(s *soak) *game {
	s.lives++
	g := &game{soak: s, world: ecs.NewWorld(), life: s.lives, heard: map[tandem.UserID]remark{}}
	w, id := &g.world, &g.id
	id.position, id.label, id.avatar = ecs.ComponentID[position](w), ecs.ComponentID[label](w), ecs.ComponentID[avatar](w)
	id.synced, id.recoverable = ecs.ComponentID[tandem.Synced](w), ecs.ComponentID[tandem.Recoverable](w)
	id.mine, id.owner = ecs.ComponentID[tandem.Mine](w), ecs.ComponentID[tandem.Owner](w)
	return g
}

func (g *game) spawnAvatar(seat int) {
	e := g.world.NewEntity(g.id.position, g.id.avatar, g.id.synced, g.id.recoverable)
	(*avatar)(g.world.Get(e, g.id.avatar)).Seat = int32(seat)
}

// avatars counts those that are back with the user who sits in their seat.
func (g *game) avatars() (count int) {
	for q := g.world.Query(ecs.All(g.id.avatar, g.id.owner)); q.Next(); {
		seat := (*avatar)(q.Get(g.id.avatar)).Seat
		if *(*tandem.Owner)(q.Get(g.id.owner)) == (tandem.Owner{User: g.soak.players[seat].user}) {
			count++
		}
	}
	return count
}

// move changes a run of this peer's entities, which starts anywhere.
func (g *game) move() {
	random := g.soak.random
	q := g.world.Query(ecs.All(g.id.position, g.id.mine))
	all := q.Count()
	moving := int(math.Ceil(g.soak.moving * float64(all)))
	for ok := q.Step(1 + random.IntN(all-moving+1)); ok; ok = q.Next() {
		if moving--; moving < 0 {
			q.Close()
			break
		}
		p := (*position)(q.Get(g.id.position))
		p.X, p.Y = p.X+random.Float32()-0.5, p.Y+random.Float32()-0.5
	}
}

// census fills in own and common, and returns how many entities there are in all.
func (g *game) census() (all int) {
	g.own, g.common = g.own[:0], g.common[:0]
	user, filter := g.Me(), ecs.All(g.id.owner).Without(g.id.avatar)
	for q := g.world.Query(&filter); q.Next(); all++ {
		switch (*tandem.Owner)(q.Get(g.id.owner)).User {
		case user:
			g.own = append(g.own, q.Entity())
		case "":
			g.common = append(g.common, q.Entity())
		}
	}
	return all + len(g.soak.players)
}

// populate has the users own half of the world, and the host make up the rest.
func (g *game) populate() {
	s, all := g.soak, g.census()
	g.own = g.resize(g.own, s.entities/2/len(s.players), g.id.position, g.id.synced)
	if g.IsHost() {
		// While the users' own are still to come, the session takes no more than its half.
		want := min(len(g.common)+s.entities-all, s.entities*3/5)
		g.common = g.resize(g.common, max(want, 0), g.id.position, g.id.synced, g.id.owner)
	}
}

func (g *game) resize(list []ecs.Entity, want int, components ...ecs.ID) []ecs.Entity {
	for len(list) > want {
		g.world.RemoveEntity(g.draw(&list))
		g.soak.despawns++
	}
	for len(list) < want {
		e := g.world.NewEntity(components...)
		*(*position)(g.world.Get(e, g.id.position)) = position{1000 * g.soak.random.Float32(), 1000 * g.soak.random.Float32()}
		if g.soak.random.IntN(2) == 0 {
			g.world.Add(e, g.id.recoverable)
			(*tandem.Recoverable)(g.world.Get(e, g.id.recoverable)).WhileAway = tandem.Absence(g.soak.random.IntN(3))
		}
		list = append(list, e)
		g.soak.spawns++
	}
	return list
}

// draw takes any entity out of a list.
func (g *game) draw(list *[]ecs.Entity) ecs.Entity {
	l := *list
	i := g.soak.random.IntN(len(l))
	e := l[i]
	l[i], *list = l[len(l)-1], l[:len(l)-1]
	return e
}

// churn despawns, spawns, edits, hands over and speaks, once each.
func (g *game) churn() error {
	s := g.soak
	g.populate()
	if len(g.own) < 2 || len(g.common) == 0 {
		return nil
	}
	settled := g.own[:0]
	for _, e := range g.own {
		if g.NetworkID(e) != 0 {
			settled = append(settled, e)
		}
	}
	g.said++
	err := remarks.Send(g.ToAll(), remark{g.life, g.said})
	if len(settled) < 2 {
		return err
	}
	g.world.RemoveEntity(g.draw(&settled)) // the next turn replaces it
	s.despawns++

	e := g.draw(&settled)
	if g.world.Has(e, g.id.label) {
		g.world.Remove(e, g.id.label)
	} else if s.random.IntN(8) == 0 {
		g.world.Add(e, g.id.label)
		*(*label)(g.world.Get(e, g.id.label)) = label{strconv.Itoa(s.random.Int()), g.common[s.random.IntN(len(g.common))]}
	}

	other, _ := g.User(s.players[s.random.IntN(len(s.players))].user)
	switch wanted := g.draw(&g.common); {
	case g.said%3 == 0 && g.NetworkID(wanted) != 0:
		return errors.Join(err, g.Request(wanted))
	case g.said%3 == 1 && other.ID != "" && other.Presence == tandem.PresenceConnected:
		return errors.Join(err, g.Give(e, other.ID))
	}
	return errors.Join(err, g.Give(e, tandem.Shared))
}

// hear reports whether a remark is in order. A crash may lose some, but none may
// come twice or late.
func (g *game) hear(from tandem.UserID, r remark) bool {
	last := g.heard[from]
	g.heard[from] = r
	return r.Life > last.Life || r.Life == last.Life && r.Number > last.Number
}
