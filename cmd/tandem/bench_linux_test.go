package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/roomapi"
	"github.com/tandem/tandem/internal/server/testcert"
)

const (
	waitingRooms = 10_000
	guests       = 16 // requests in flight
)

// BenchmarkServer runs `tandem serve` as a process of its own, with 10,000 hosts
// waiting, each on its own connection and loopback address. "health" is the
// baseline: what the HTTP stack alone can do. One "join" is a guest's three
// requests, each on a new connection as a game makes them, until the host has the reply.
func BenchmarkServer(b *testing.B) {
	cert := testcert.New(b)
	b.Run("plain", func(b *testing.B) { benchmarkServer(b, nil) })
	b.Run("tls", func(b *testing.B) { benchmarkServer(b, cert.Trust, "-cert", cert.CertFile, "-key", cert.KeyFile) })
}

func benchmarkServer(b *testing.B, trust *tls.Config, flags ...string) {
	process := exec.CommandContext(b.Context(), os.Args[0], slices.Concat(onLoopback, flags, []string{"-request-rate", "1000000"})...)
	process.Env = append(os.Environ(), asCommand+"=1")
	log, _ := process.StderrPipe()
	if err := process.Start(); err != nil {
		b.Fatal(err)
	}
	l := &load{ctx: b.Context(), trust: trust, pid: process.Process.Pid}
	b.Cleanup(func() { l.hosts.Wait(); _ = process.Wait() })
	l.url, _ = awaitServing(b, log)
	for n := range waitingRooms {
		if err := l.host(b, n); err != nil {
			b.Fatalf("room %d: %v; each process needs over 10,000 open files", n, err)
		}
	}

	l.measure(b, "health", 1, func(p player, _ *waitingRoom) error { return p.do("GET", "/healthz", "", nil) })
	l.measure(b, "lookup", 1, func(p player, r *waitingRoom) error { return p.do("GET", r.path, "", nil) })
	l.measure(b, "list", 1, func(p player, _ *waitingRoom) error { return p.do("GET", "/v1/rooms?game=bench", "", nil) })
	l.measure(b, "join", 3, func(p player, r *waitingRoom) error {
		for _, step := range [][3]string{{"GET", "/v1/servers"}, {"GET", r.path}, {"POST", r.path + "/replies", `{"reply":"` + word + `"}`}} {
			if err := p.do(step[0], step[1], step[2], nil); err != nil {
				return err
			}
			p.web.CloseIdleConnections()
		}
		select {
		case <-r.replied:
			return nil
		case <-time.After(roomapi.MaxWait):
			return context.DeadlineExceeded
		}
	})
}

// word is as long as the longest ordinary invite.
var word = strings.Repeat("w", 160)

type load struct {
	ctx   context.Context
	url   string
	trust *tls.Config
	pid   int
	rooms []*waitingRoom
	hosts sync.WaitGroup
}

type waitingRoom struct {
	path    string
	replied chan struct{}
}

type player struct {
	*load
	web   *http.Transport
	token roomapi.Token
}

func (l *load) player(n int) player {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 1, byte(n>>8), byte(n))}}
	web := &http.Transport{DialContext: dialer.DialContext}
	if l.trust != nil {
		web.TLSClientConfig = l.trust.Clone()
	}
	return player{l, web, roomapi.NewToken(fmt.Append(nil, n))}
}

func (p player) do(method, path, body string, replies *roomapi.Replies) error {
	request, _ := http.NewRequestWithContext(p.ctx, method, p.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", p.token.Header())
	response, err := p.web.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %s", method, path, answer)
	case replies != nil:
		return json.Unmarshal(answer, replies)
	}
	return err
}

func (l *load) host(b *testing.B, n int) error {
	p := l.player(n)
	r := &waitingRoom{"/v1/rooms/" + string(p.token.Code()), make(chan struct{}, 1)}
	l.rooms = append(l.rooms, r)
	err := p.do("PUT", r.path, fmt.Sprintf(`{"game":"bench","name":"room %d","invite":%q,"public":true}`, n, word), nil)
	if err != nil {
		return err
	}
	l.hosts.Go(func() {
		for replies := new(roomapi.Replies); ; {
			if err := p.do("GET", fmt.Sprint(r.path, "/replies?after=", replies.After), "", replies); err != nil {
				if l.ctx.Err() == nil {
					b.Error(err)
				}
				return
			}
			if len(replies.Replies) > 0 {
				r.replied <- struct{}{}
			}
		}
	})
	return nil
}

func (l *load) measure(b *testing.B, name string, requests int, op func(player, *waitingRoom) error) {
	b.Run(name, func(b *testing.B) {
		took := make([]time.Duration, b.N)
		var next atomic.Int64
		var running sync.WaitGroup
		for guest := range guests {
			running.Go(func() {
				p := l.player(waitingRooms + guest)
				defer p.web.CloseIdleConnections()
				for n := int(next.Add(1)) - 1; n < b.N; n = int(next.Add(1)) - 1 {
					began := time.Now()
					if err := op(p, l.rooms[n%waitingRooms]); err != nil {
						b.Error(err)
						return
					}
					took[n] = time.Since(began)
				}
			})
		}
		running.Wait()
		b.StopTimer()
		slices.Sort(took)
		b.ReportMetric(float64(b.N*requests)/b.Elapsed().Seconds(), "req/s")
		b.ReportMetric(took[b.N*99/100].Seconds()*1000, "p99-ms")
		b.ReportMetric(l.peakMemory(b), "peak-RSS-MB")
	})
}

func (l *load) peakMemory(b *testing.B) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", l.pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	if _, err := fmt.Sscan(rest, &kB); err != nil {
		b.Fatal(err)
	}
	return kB * 1024 / 1e6
}
