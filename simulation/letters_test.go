package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem"
)

// letter is what the checks know of one reliable message.
type letter struct {
	number int32
	from   *player
	run    *run
	// to is nil for a letter to the host, and to all.
	to      *player
	toHost  bool
	size    int
	arrived crowd
	// owed lists the runs that have yet to get it, with nil for whoever hosts.
	owed []debt
}

type debt struct {
	player *player
	run    *run
}

func (l *letter) String() string { return fmt.Sprint("letter ", l.number) }

// post sends a letter to all, to the host or to one player. A few take several datagrams.
func (p *player) post(other *player) {
	s := p.s
	l := &letter{number: int32(len(s.letters)), from: p, run: p.run}
	if s.random.IntN(30) == 0 {
		l.size = s.random.IntN(4000)
	}
	to, name := p.ToAll(), "all"
	switch s.random.IntN(4) {
	case 0:
		to, name, l.toHost, l.owed = p.ToHost(), "the host", true, []debt{{}}
	case 1:
		to, name, l.to = p.ToUser(other.user), other.String(), other
	}
	if !s.expect(s.letter.Send(to, Letter{l.number, strings.Repeat(".", l.size)}), tandem.ErrNoUser) {
		return
	}
	for _, reader := range s.players {
		if !l.toHost && (l.to == nil || l.to == reader) && reader.joined() {
			l.owed = append(l.owed, debt{reader, reader.run})
		}
	}
	s.letters = append(s.letters, l)
	s.noteAbout(l, "%v sends %v to %s", p, l, name)
	s.posted += l.size
}

func (p *player) open(e *event) *letter {
	s := p.s
	got, ok := tandem.OpenMessage(s.letter, *e)
	if !ok {
		got, _ = tandem.OpenInDoubt(s.letter, *e)
	}
	if got.N < 0 || int(got.N) >= len(s.letters) || len(got.Padding) != s.letters[got.N].size {
		s.fail("%v gets a letter that nobody sent, with number %d", p, got.N)
	}
	return s.letters[got.N]
}

// checkLetter fails on a message that is forged, misdelivered, repeated or out of order.
func (p *player) checkLetter(e *event) {
	s, l := p.s, p.open(e)
	last, heard := p.heard[l.run]
	switch {
	case e.User != l.from.user:
		s.failAbout(l, "%v gets %v as from %v", p, l, s.playerOf(e.User))
	case l.to != nil && l.to != p:
		s.failAbout(l, "%v gets %v, which is for %v", p, l, l.to)
	case l.arrived&p.bit != 0, l.toHost && l.arrived != 0:
		s.failAbout(l, "%v gets %v, which has arrived before", p, l)
	case heard && l.number < last:
		s.failAbout(l, "%v gets %v after the same sender's letter %d", p, l, last)
	}
	s.noteAbout(l, "%v gets %v", p, l)
	p.heard[l.run], l.arrived, s.happened["message"] = l.number, l.arrived|p.bit, true
	l.owed = slices.DeleteFunc(l.owed, func(d debt) bool { return d.run == p.run || l.toHost })
}

// checkDoubt excuses a letter of which its sender was told that it may be lost.
func (p *player) checkDoubt(e *event) {
	s, l := p.s, p.open(e)
	if l.run != p.run {
		s.failAbout(l, "%v is given back %v, which it never sent", p, l)
	}
	s.noteAbout(l, "%v is given back %v, for %v", p, l, s.playerOf(e.User))
	s.happened["message in doubt"] = true
	l.owed = slices.DeleteFunc(l.owed, func(d debt) bool { return e.User == "" || d.player != nil && d.player.user == e.User })
}

// excuseLetters is for a player who has been away while the host changed. It has missed
// what the others sent, and they what it sent through another host. Its own copies,
// and its letters to a host, must still arrive or come back.
func (s *session) excuseLetters(p *player) {
	for _, l := range s.letters {
		l.owed = slices.DeleteFunc(l.owed, func(d debt) bool { return d.run != nil && (d.run == p.run) != (l.run == p.run) })
	}
}

// checkLettersArrived fails on a letter that was lost without a word, between two
// games that are still running.
func (s *session) checkLettersArrived() {
	for _, l := range s.letters {
		for _, d := range l.owed {
			if !l.run.over && (d.run == nil || !d.run.over) {
				s.failAbout(l, "%v of %v never reached %v, and was not reported in doubt", l, l.from, d.player)
			}
		}
	}
}
