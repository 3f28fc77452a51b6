package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tandem/tandem/internal/puppet"
)

const (
	demoLimit  = 27 * time.Second
	demoCrates = 3 // that each bot spawns
)

// demo tells a story with copies of this program, on loopback. After its first
// failure, each step does nothing.
type demo struct {
	ctx     context.Context
	out     io.Writer
	dir     string
	invite  string
	pause   time.Duration // between steps, for someone to watch
	players map[string]*puppet.Process
	err     error
}

func runDemo(ctx context.Context, _ config, out io.Writer) error {
	dir, err := os.MkdirTemp("", "tandem-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, demoLimit)
	defer cancel()
	d := &demo{ctx: ctx, out: out, dir: dir, pause: time.Second / 2, players: map[string]*puppet.Process{}}
	defer d.stop()
	d.host("-crates", "200")
	d.story()
	d.compare()
	return d.err
}

func (d *demo) host(flags ...string) {
	d.start("Ada", append([]string{"host"}, flags...)...)
	d.invite = d.event("Ada", "invite").Code
	d.say("Ada hosts, and has an invite of %d characters.", len(d.invite))
}

func (d *demo) story() {
	for _, name := range []string{"Bo", "Cy"} {
		d.start(name, "join", d.invite)
		d.do(name, fmt.Sprint("spawn ", demoCrates))
		s := d.until(name, func(s puppet.Line) bool { return s.Playing() && s.Owned > 1 })
		d.say("%s joins, spawns %d crates, and sees %d entities.", name, demoCrates, s.Entities)
	}
	d.crash("Bo")
	d.comeBack("Bo")
}

func (d *demo) crash(name string) {
	d.wait()
	if d.err == nil {
		d.players[name].Kill()
	}
	d.say("%s's process is killed.", name)
}

func (d *demo) comeBack(name string) {
	if d.wait(); d.err != nil {
		return
	}
	before := d.players[name].Status()
	d.start(name, "rejoin")
	recovered := d.event(name, "recovered")
	after := d.until(name, puppet.Line.Playing)
	if d.err == nil && (after.User != before.User || after.Owned != before.Owned) {
		d.err = fmt.Errorf("%s left as %s with %d entities, and came back as %s with %d", name, before.User, before.Owned, after.User, after.Owned)
	}
	if d.err == nil {
		d.say("%s starts again with no code, and after %.1f s is the same user and has %d of %d entities back.",
			name, recovered.At.Sub(d.players[name].Started).Seconds(), recovered.Entities, before.Owned)
	}
}

func (d *demo) compare() {
	d.wait()
	var all []*puppet.Process
	for name, p := range d.players {
		d.do(name, "still")
		all = append(all, p)
	}
	if d.err == nil {
		var s puppet.Line
		s, d.err = puppet.Agree(d.ctx, all...)
		d.say("The bots stand still, and all %d worlds agree: %d entities, hash %s.", len(all), s.Entities, s.Hash)
	}
}

func (d *demo) start(name string, args ...string) {
	var self string
	if d.err == nil {
		self, d.err = os.Executable()
	}
	if d.err != nil {
		return
	}
	args = append(args, "-headless", "-bot", "-name", name, "-listen", "127.0.0.1:0", "-profile", filepath.Join(d.dir, name))
	p, err := puppet.Start(exec.Command(self, args...))
	if d.err = err; err == nil {
		d.players[name] = p
	}
}

func (d *demo) do(name, command string) {
	if d.err == nil {
		d.players[name].Do(command)
	}
}

func (d *demo) event(name, kind string) (line puppet.Line) {
	if d.err == nil {
		line, d.err = d.players[name].Event(d.ctx, kind)
	}
	return line
}

func (d *demo) until(name string, met func(puppet.Line) bool) (line puppet.Line) {
	if d.err == nil {
		line, d.err = d.players[name].Until(d.ctx, met)
	}
	return line
}

func (d *demo) wait() {
	if d.err == nil {
		select {
		case <-time.After(d.pause):
		case <-d.ctx.Done():
			d.err = d.ctx.Err()
		}
	}
}

func (d *demo) say(format string, args ...any) {
	if d.err == nil {
		fmt.Fprintf(d.out, format+"\n", args...)
	}
}

func (d *demo) stop() {
	for _, p := range d.players {
		p.Kill()
	}
}
