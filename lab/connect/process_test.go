//go:build lab

package connect

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tandem/tandem/lab"
	"github.com/tandem/tandem/transport"
)

var (
	withSTUN  = settings{STUN: []string{lab.STUN1, lab.STUN2}}
	withRelay = settings{STUN: withSTUN.STUN, Relay: transport.Relay{Addr: lab.TURN, Username: lab.TURNUser, Password: lab.TURNPassword}}
)

// process is a peer, seen from the test.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	input io.WriteCloser

	mu      sync.Mutex
	reports []report
}

func start(t *testing.T, l *lab.Lab, host string, s settings) *process {
	p := &process{t: t, cmd: l.Command(host, must(os.Executable()))}
	p.cmd.Env = append(p.cmd.Env, peerVariable+"="+string(must(json.Marshal(s))))
	p.cmd.Stderr = os.Stderr
	p.input = must(p.cmd.StdinPipe())
	output := json.NewDecoder(must(p.cmd.StdoutPipe()))
	check(p.cmd.Start())
	t.Cleanup(p.kill)
	go func() {
		for {
			var r report
			if output.Decode(&r) != nil {
				return
			}
			p.mu.Lock()
			p.reports = append(p.reports, r)
			p.mu.Unlock()
		}
	}()
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}

func (p *process) tell(o order) {
	if err := json.NewEncoder(p.input).Encode(o); err != nil {
		p.t.Error(err)
	}
}

// find waits for a report that matches, and takes it off the list.
func (p *process) find(limit time.Duration, match func(report) bool) (report, bool) {
	for end := time.Now().Add(limit); ; time.Sleep(20 * time.Millisecond) {
		p.mu.Lock()
		if i := slices.IndexFunc(p.reports, match); i >= 0 {
			defer p.mu.Unlock()
			r := p.reports[i]
			p.reports = slices.Delete(p.reports, i, i+1)
			return r, true
		}
		p.mu.Unlock()
		if time.Now().After(end) {
			return report{}, false
		}
	}
}

func is(kinds ...string) func(report) bool {
	return func(r report) bool { return slices.Contains(kinds, r.Kind) }
}

func (p *process) await(limit time.Duration, what string, match func(report) bool) report {
	p.t.Helper()
	r, ok := p.find(limit, match)
	if !ok {
		p.t.Fatalf("no %s within %v", what, limit)
	}
	return r
}

func (p *process) next(limit time.Duration, kind string) report {
	p.t.Helper()
	return p.await(limit, kind, is(kind))
}

// status waits for a status from after a time.
func (p *process) status(after time.Time) report {
	p.t.Helper()
	return p.await(time.Until(after)+5*time.Second, "status", func(r report) bool { return r.Kind == "status" && r.At.After(after) })
}

// outcome is how a guest's joining went.
type outcome struct {
	playing report // the guest's; zero if it never came
	replied bool
	took    time.Duration // from the reply's pasting, or else from the invite's
}

// join does what two players would.
func join(host, guest *process, limit time.Duration) (o outcome) {
	host.tell(order{Host: true})
	invite, ok := host.find(15*time.Second, is("invite"))
	if !ok {
		return o
	}
	began := time.Now()
	guest.tell(order{Dial: invite.Text})
	r, _ := guest.find(15*time.Second, is("reply", "playing"))
	if o.replied = r.Kind == "reply"; o.replied {
		began = time.Now()
		host.tell(order{Accept: r.Text})
		r, _ = guest.find(limit, is("playing"))
	}
	o.playing, o.took = r, r.At.Sub(began)
	return o
}

func (o outcome) connected() bool { return o.playing.Kind == "playing" }

func mustJoin(host, guest *process, limit time.Duration) outcome {
	host.t.Helper()
	o := join(host, guest, limit)
	if !o.connected() {
		host.t.Fatalf("not connected within %v", limit)
	}
	return o
}

func long(t *testing.T) {
	if !lab.Long() {
		t.Skip("takes minutes; set LAB_LONG=1")
	}
}

// quit ends a peer gracefully, so that it gives its relay back.
func (p *process) quit() {
	p.input.Close()
	defer time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	if err := p.cmd.Wait(); err != nil {
		p.t.Errorf("a peer did not close cleanly: %v", err)
	}
}
