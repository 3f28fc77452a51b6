package rig

import (
	"github.com/mlange-42/ark/ecs"

	"github.com/tandem/tandem"
	"github.com/tandem/tandem/ecs/ark"
)

// arkLoop is a session on an Ark world, whose events lose their entities.
type arkLoop struct{ *tandem.Session[ecs.Entity] }

func (l arkLoop) Receive() (events []Event) {
	for _, event := range l.Session.Receive() {
		events = append(events, Event{Kind: event.Kind, User: event.User, Code: event.Code})
	}
	return events
}

func (p *Peer) hostOnArk(options []tandem.Option) (loop, error) {
	p.ArkWorld = ecs.NewWorld()
	session, err := tandem.Host(p.context(), ark.Bind(p.ArkWorld), p.config.Schema, options...)
	return arkLoop{session}, err
}
