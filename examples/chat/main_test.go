package main

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem/transport"
)

type terminal struct {
	t        *testing.T
	keyboard *io.PipeWriter
	screen   <-chan string
	ended    chan error
}

func open(t *testing.T, args ...string) *terminal {
	in, keyboard := io.Pipe()
	screen, out := io.Pipe()
	term := &terminal{t, keyboard, readLines(screen), make(chan error, 1)}
	go func() {
		term.ended <- run(t.Context(), append([]string{"-listen", "127.0.0.1:0", "-stun", "none"}, args...), in, out)
	}()
	return term
}

func (term *terminal) shows(prefix string) string {
	term.t.Helper()
	for timeout := time.After(20 * time.Second); ; {
		select {
		case line := <-term.screen:
			if strings.HasPrefix(line, prefix) {
				return line
			}
		case <-timeout:
			term.t.Fatalf("no line starts with %q", prefix)
		}
	}
}

func TestTwoPeopleChatAndLeave(t *testing.T) {
	host := open(t, "-passphrase", "tea")
	invite := host.shows("tdm")
	if err := <-open(t, invite).ended; !errors.Is(err, transport.ErrPassphraseNeeded) {
		t.Errorf("without the passphrase: %v", err)
	}
	guest := open(t, "-passphrase", "tea", invite)
	guest.shows("Connected")
	host.shows("Connected")

	_, _ = io.WriteString(host.keyboard, strings.Repeat("x", 70_000)+"\n")
	host.shows("that line is over")
	_, _ = io.WriteString(host.keyboard, "hello\x1b[2J\n")
	guest.shows("> hello\ufffd[2J")
	_, _ = io.WriteString(guest.keyboard, "bye\n")
	guest.keyboard.Close()
	host.shows("> bye")
	host.shows("Your friend has left.")
	if err := errors.Join(<-host.ended, <-guest.ended); err != nil {
		t.Error(err)
	}
}
