package portmap

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A fakeRouter has one mapping, which lasts as long as it was granted.
type fakeRouter struct {
	kind  Protocol
	grant time.Duration

	mu      sync.Mutex
	addr    string
	err     error
	expires time.Time
	asked   int
}

func (r *fakeRouter) protocol() Protocol { return r.kind }

func (r *fakeRouter) publicAddr(context.Context) (netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked++
	addr, _ := netip.ParseAddr(r.addr)
	return addr, r.err
}

func (r *fakeRouter) add(context.Context, uint16, uint16, time.Duration) (uint16, time.Duration, error) {
	r.change(func() { r.expires = time.Now().Add(r.grant) })
	return 5000, r.grant, nil
}

func (r *fakeRouter) remove(context.Context, uint16, uint16) error {
	r.change(func() { r.expires = time.Time{} })
	return nil
}

func (r *fakeRouter) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *fakeRouter) forwards() (open bool) {
	r.change(func() { open = time.Now().Before(r.expires) })
	return open
}

// mapOn starts a Mapper. Its result closes it, and returns all that it reported.
func mapOn(routers ...router) func() []string {
	var told []string
	m := start(Config{Port: 4000, OnChange: func(mapping Mapping, err error) {
		if err == nil {
			told = append(told, fmt.Sprint(mapping.Protocol, " ", mapping.Public))
		} else {
			told = append(told, errors.Unwrap(err).Error())
		}
	}}, func() ([]router, error) { return routers, nil })
	synctest.Wait()
	return func() []string { m.Close(); return told }
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("reported %q, want %q", got, want)
	}
}

func TestMappingIsRenewedInTimeAndRemovedOnClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &fakeRouter{kind: NATPMP, addr: "192.0.2.1", grant: time.Minute}
		finish := mapOn(r)
		for range 3600 {
			if time.Sleep(time.Second); !r.forwards() {
				t.Error("the lease ran out")
				break
			}
		}
		if expect(t, finish(), "NAT-PMP 192.0.2.1:5000"); r.forwards() {
			t.Error("the port is still forwarded")
		}
	})
}

func TestMappingFollowsARouterThatRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &fakeRouter{kind: UPnP, addr: "192.0.2.1", grant: time.Minute}
		finish := mapOn(&fakeRouter{kind: NATPMP, err: ErrNoRouter}, r)
		r.change(func() { r.err = ErrNoRouter })
		time.Sleep(2 * time.Minute)
		r.change(func() { r.err, r.addr = nil, "192.0.2.2" })
		time.Sleep(maxRetry)
		expect(t, finish(), "UPnP 192.0.2.1:5000", ErrNoRouter.Error(), "UPnP 192.0.2.2:5000")
	})
}

func TestRouterBehindANATIsNotAskedToMap(t *testing.T) {
	for _, addr := range []string{"192.168.0.2", "100.64.0.2", "0.0.0.0", ""} {
		synctest.Test(t, func(t *testing.T) {
			r := &fakeRouter{addr: addr, grant: time.Minute}
			finish := mapOn(r, &fakeRouter{err: ErrNoRouter})
			if r.forwards() {
				t.Errorf("mapped on %q", addr)
			}
			expect(t, finish(), ErrNotPublic.Error())
		})
	}
}

func TestRouterIsNotPestered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, stingy := &fakeRouter{err: ErrNoRouter}, &fakeRouter{addr: "192.0.2.1", grant: 1}
		finishSilent, finishStingy := mapOn(silent), mapOn(stingy)
		time.Sleep(time.Hour)
		expect(t, finishSilent(), ErrNoRouter.Error())
		if finishStingy(); silent.asked > 20 || stingy.asked > 3601 {
			t.Errorf("asked %d and %d times in an hour", silent.asked, stingy.asked)
		}
	})
}

func TestNATPMPRefusalIsToldFromSilence(t *testing.T) {
	refusal := pmpError(errors.New("Non-zero result code 2"))
	if !errors.Is(refusal, ErrRefused) || !strings.Contains(refusal.Error(), "code 2") {
		t.Error(refusal)
	}
	if err := pmpError(context.DeadlineExceeded); !errors.Is(err, ErrNoRouter) {
		t.Error(err)
	}
}
