// Package turnclient holds an allocation on a TURN server, through pion/turn.
package turnclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/logging"
	"github.com/pion/stun/v3"
	"github.com/pion/transport/v4/stdnet"
	"github.com/pion/turn/v5"

	"github.com/tandem/tandem/transport/internal/udp"
)

const (
	// firstResend makes pion give up on a request after about six seconds.
	firstResend = 100 * time.Millisecond
	// maxPeers bounds the addresses that one allocation writes to. pion keeps a channel
	// for each for good, and RFC 8656 has 4,096 of them.
	maxPeers = 1024
	// wornAt is below the 256 addresses that our own server allows an allocation.
	wornAt = 200
	// A permit lasts five minutes. One that is in use is renewed after permitRenewal. pion
	// would renew all that it ever had in one request, which outgrows a datagram.
	permitRenewal, pionsRenewal = 2 * time.Minute, math.MaxInt64
	// permitRetry is the wait after the server has refused a peer's address.
	permitRetry = 2 * time.Second
	// admitGap is how often Admit asks the server.
	admitGap = 10 * time.Second
)

// The reasons for which Allocate fails, beside the server's other refusals.
var (
	ErrCredentials = errors.New("it refused the user name or password; check them, or get new ones if they expire")
	ErrNoAnswer    = errors.New("it gave no TURN answer; check its address, and that UDP is not blocked")
)

// Allocation is a socket on the server. Its WriteTo never waits for the server.
type Allocation struct {
	net.PacketConn
	client  *turn.Client
	hangUp  func()
	running sync.WaitGroup

	mu      sync.Mutex
	permits map[netip.Addr]*permit
	peers   map[netip.AddrPort]bool // all that have been written to
	closed  bool
}

// permit is the server's leave to exchange datagrams with an IP address.
type permit struct {
	granted, asking              bool
	askedAt, admittedAt, renewAt time.Time
}

// Allocate takes over base and asks the server for an IPv4 address. It blocks.
func Allocate(ctx context.Context, base net.PacketConn, server netip.AddrPort, username, password string) (*Allocation, error) {
	client, err := turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: server.String(), Username: username, Password: password,
		Conn: base, RTO: firstResend, RequestedAddressFamily: turn.RequestedAddressFamilyIPv4,
		PermissionRefreshInterval: pionsRenewal,
		Net:                       new(stdnet.Net), // the default lists interfaces, which some systems refuse
		LoggerFactory:             &logging.DefaultLoggerFactory{Writer: io.Discard},
	})
	if err != nil {
		base.Close()
		return nil, err
	}
	a := &Allocation{client: client, permits: map[netip.Addr]*permit{}, peers: map[netip.AddrPort]bool{}}
	stop := make(chan struct{})
	a.hangUp = sync.OnceFunc(func() {
		close(stop)
		base.Close()
		client.Close()
	})
	// pion's own reader listens to anyone, and stops for good at the first error.
	a.running.Go(func() {
		screen := screen{username: username, password: password}
		udp.ReadFrom(base, stop, func(batch []udp.Datagram) {
			if batch[0].From == server && screen.passes(batch[0].Data) {
				_, _ = client.HandleInbound(batch[0].Data, client.TURNServerAddr())
			}
		})
	})

	keep := context.AfterFunc(ctx, a.hangUp)
	a.PacketConn, err = client.Allocate()
	if keep() && err == nil {
		return a, nil
	}
	a.Close()
	switch code := refusal(err); code {
	case 0:
		return nil, ErrNoAnswer
	case stun.CodeUnauthorized, stun.CodeWrongCredentials, stun.CodeBadRequest: // the last is how pion's server says so
		return nil, ErrCredentials
	case stun.CodeAllocQuotaReached, stun.CodeInsufficientCapacity:
		return nil, errors.New("it is full; try later, or use another")
	default:
		return nil, fmt.Errorf("it refused with error %d; ask its operator", code)
	}
}

func refusal(err error) stun.ErrorCode {
	if refused, ok := errors.AsType[*stun.TurnError](err); ok {
		return refused.ErrorCodeAttr.Code
	}
	return 0
}

// ReadFrom returns [net.ErrClosed] once pion has given the allocation up, as it does
// by itself when the server refuses a channel.
func (a *Allocation) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, from, err := a.PacketConn.ReadFrom(buffer)
	if _, ended := errors.AsType[*net.OpError](err); ended {
		a.markClosed()
		err = net.ErrClosed
	}
	return n, from, err
}

func (a *Allocation) markClosed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}

// WriteTo sends a datagram, or drops it while the peer's permit is on its way.
// pion would wait for that, and hold up the other peers' datagrams.
func (a *Allocation) WriteTo(data []byte, to net.Addr) (int, error) {
	if a.permitted(data, to) {
		return a.PacketConn.WriteTo(data, to)
	}
	return len(data), nil
}

func (a *Allocation) permitted(data []byte, to net.Addr) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	peer := udp.AddrPort(to)
	p := a.permit(peer.Addr())
	if p == nil || !a.peers[peer] && len(a.peers) == maxPeers {
		return false
	}
	if a.peers[peer] = true; p.granted {
		a.renew(p, to)
		return true
	}
	if !p.asking && time.Since(p.askedAt) >= permitRetry {
		p.asking, p.askedAt = true, time.Now()
		first := slices.Clone(data)
		a.running.Go(func() {
			_, err := a.PacketConn.WriteTo(first, to)
			a.mu.Lock()
			defer a.mu.Unlock()
			if p.asking, p.granted = false, err == nil; p.granted {
				p.renewAt = time.Now().Add(permitRenewal)
			}
		})
	}
	return false
}

// renew asks again for a permit that is in use, if it is time.
func (a *Allocation) renew(p *permit, peer net.Addr) {
	if p.asking || time.Now().Before(p.renewAt) {
		return
	}
	p.asking = true
	a.running.Go(func() {
		wait := permitRenewal
		if a.client.CreatePermission(peer) != nil {
			wait = permitRetry
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		p.asking, p.renewAt = false, time.Now().Add(wait)
	})
}

// Worn reports whether the allocation is near its last new peer, and should be
// replaced when nothing uses it.
func (a *Allocation) Worn() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return max(len(a.peers), len(a.permits)) >= wornAt
}

// Admit lets a peer's datagrams in for a while, without sending it any. It does
// not wait.
func (a *Allocation) Admit(peer netip.AddrPort) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.permit(peer.Addr()); p != nil && !time.Now().Before(p.renewAt) && time.Since(p.admittedAt) >= admitGap {
		p.admittedAt = time.Now()
		a.running.Go(func() { _ = a.client.CreatePermission(net.UDPAddrFromAddrPort(peer)) })
	}
}

// permit returns nil if no more can be asked for.
func (a *Allocation) permit(ip netip.Addr) *permit {
	if a.closed {
		return nil
	}
	if a.permits[ip] == nil && len(a.permits) < maxPeers {
		a.permits[ip] = new(permit)
	}
	return a.permits[ip]
}

// Alive asks whether the server still holds the allocation, which also keeps the
// NAT's mapping to it open. It blocks.
func (a *Allocation) Alive() bool {
	for range 2 { // the first answer may only bring a new nonce
		err := a.client.CreatePermission(a.LocalAddr())
		if code := refusal(err); err == nil || code != 0 {
			a.mu.Lock()
			defer a.mu.Unlock()
			return !a.closed && (code == 0 || code == stun.CodeForbidden)
		}
	}
	return false
}

// Close gives the allocation back, and waits for its goroutines.
func (a *Allocation) Close() error {
	a.markClosed()
	if a.PacketConn != nil {
		a.PacketConn.Close()
	}
	a.hangUp()
	a.running.Wait()
	return nil
}
