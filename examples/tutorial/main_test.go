package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// asGame, in the environment, makes the test binary run the game instead.
const asGame = "COINS_AS_GAME"

func TestMain(m *testing.M) {
	if os.Getenv(asGame) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A terminal is one process of the game.
type terminal struct {
	t        *testing.T
	process  *exec.Cmd
	keyboard io.Writer
	screen   *bufio.Scanner
}

func start(t *testing.T, home string, args ...string) *terminal {
	t.Helper()
	process := exec.Command(os.Args[0], append([]string{"-local"}, args...)...)
	process.Env = append(os.Environ(), asGame+"=1", "HOME="+home, "XDG_CONFIG_HOME="+home, "AppData="+home)
	process.Stderr = os.Stderr
	keyboard, err := process.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	screen, err := process.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	term := &terminal{t, process, keyboard, bufio.NewScanner(screen)}
	t.Cleanup(term.kill)
	return term
}

func (term *terminal) kill() {
	_ = term.process.Process.Kill() // it may be dead already
	_ = term.process.Wait()         // it reports the kill
}

func (term *terminal) enter(line string) { fmt.Fprintln(term.keyboard, line) }

// shows waits for a line with the text, and returns what follows that.
func (term *terminal) shows(text string) string {
	term.t.Helper()
	defer time.AfterFunc(30*time.Second, func() { _ = term.process.Process.Kill() }).Stop()
	for term.screen.Scan() {
		term.t.Log(term.process.Process.Pid, term.screen.Text())
		if _, rest, found := strings.Cut(term.screen.Text(), text); found {
			return rest
		}
	}
	term.t.Fatalf("no line has %q", text)
	return ""
}

func TestTheGamePlaysAsTheTutorialSays(t *testing.T) {
	home := t.TempDir()
	host := start(t, home)
	invite := host.shows("Invite: ")
	guest := start(t, home, invite)
	guest.shows("..$................ score 0, playing")
	host.enter(invite)
	host.shows("tandem: this is your own code")

	guest.enter("ddd")
	guest.shows("P..@......$......... score 1, playing")
	host.shows("@..P......$......... score 0, playing")

	guest.kill()
	host.shows("@..z......$......... score 0, playing")
	guest = start(t, home, "rejoin")
	guest.shows("P..@......$......... score 1, playing")
	host.shows("@..P......$......... score 0, playing")

	time.Sleep(time.Second) // as a player would, by when the guest is a standby again
	host.kill()
	guest.shows("z..@......$......... score 1, playing")
	guest.enter("ddddddd")
	guest.shows("z.........@......$.. score 2, playing")
	start(t, home, "rejoin").shows("@.........P......$.. score 0, playing")
}
