package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tandem/tandem"
)

// logLine is a line of chat or of news.
type logLine struct {
	text   string
	colour colour
	frame  int
	// speaker and said are for the bubble over an avatar.
	speaker tandem.UserID
	said    string
}

const logLines = 6

func (w *window) tell(tint colour, text string) {
	w.log = append(w.log[max(0, len(w.log)-logLines+1):], logLine{text: text, colour: tint, frame: w.frame})
}

// notice tells the player of an event.
func (w *window) notice(e event) {
	name := w.nameOf(e.User)
	switch e.Kind {
	case tandem.EventInvite:
		// After a change of host nobody has asked for it, so the clipboard is left alone.
		if w.peer.me == nil || w.peer.session.State() == tandem.StateLobby {
			w.copy("invite", e.Code)
		}
		w.invite = e.Code
	case tandem.EventReply:
		w.reply = e.Code
		w.copy("reply", e.Code)
	case tandem.EventState:
		if w.peer.inSession() {
			w.reply = ""
		}
	case tandem.EventJoined:
		if e.User == w.peer.session.Me() || w.peer.me == nil {
			break
		}
		if e.Returning {
			w.tell(green, name+" is back.")
		} else {
			w.tell(green, name+" has joined.")
		}
	case tandem.EventDropped:
		w.tell(gold, name+" has dropped out. Their things wait for them.")
	case tandem.EventLeft:
		w.tell(grey, name+" has left.")
	case tandem.EventHostChanged:
		if e.User == w.peer.session.Me() {
			w.tell(gold, "You host now. Esc shows your invite.")
		} else {
			w.tell(gold, name+" hosts now.")
		}
	case tandem.EventRecovered:
		w.tell(green, fmt.Sprintf("Welcome back. You have your things again (%d).", len(e.Entities)))
	case tandem.EventWarning:
		w.tell(gold, sentence(e.Err))
	case tandem.EventMessage:
		if line, ok := tandem.OpenMessage(chat, e); ok {
			said := plain(line.Text, maxChat)
			w.tell(white, name+": "+said)
			last := &w.log[len(w.log)-1]
			last.speaker, last.said = e.User, said
		}
	}
}

var aCode = regexp.MustCompile(`tdm\w{20}`)

// say sends a line of chat. A code is accepted instead, which is the way to give
// one with no clipboard.
func (w *window) say(text string) {
	if aCode.MatchString(text) {
		w.accept(text)
	} else if text = strings.TrimSpace(plain(text, maxChat)); text != "" {
		w.fail(chat.Send(w.peer.session.ToAll(), Chat{text}))
	}
}

func (w *window) nameOf(id tandem.UserID) string {
	for i, user := range w.peer.session.Users() {
		if user.ID == id && user.Name != "" {
			return plain(user.Name, maxName)
		} else if user.ID == id {
			return fmt.Sprint("Player ", i+1)
		}
	}
	return "Someone"
}
