package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/pion/stun/v3"

	"github.com/tandem/tandem/internal/stunmsg"
)

const (
	// maxSTUN bounds the servers that are asked.
	maxSTUN = 8
	// A packet meant to die on the way has a TTL between these. Two passes one
	// router; more are needed behind several, and few peers are only four away.
	minOpenerTTL, maxOpenerTTL = 2, 4
	// A TTL is found too small after this many requests, this far apart, go unanswered.
	hopTries, hopGap = 6, 100 * time.Millisecond
)

type transactionID = [stun.TransactionIDSize]byte

// stunServer is one server, and what it last saw of the main socket.
type stunServer struct {
	name   string
	addr   netip.AddrPort
	mapped netip.AddrPort
	known  bool // it has answered at some time

	// In this survey:
	id               transactionID
	answered, failed bool
}

func splitServer(name string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(name)
	number, numberErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || numberErr != nil || number == 0 || host == "" {
		return "", 0, fmt.Errorf("%w: the server %q is not host:port", ErrConfig, name)
	}
	return host, uint16(number), nil
}

func checkSTUN(names []string) error {
	if len(names) > maxSTUN {
		return fmt.Errorf("%w: give at most %d STUN servers", ErrConfig, maxSTUN)
	}
	for _, name := range names {
		if _, _, err := splitServer(name); err != nil {
			return err
		}
	}
	return nil
}

// literal returns a server's address if it needs no look-up.
func literal(name string) (netip.AddrPort, bool) {
	host, port, _ := splitServer(name)
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	return netip.AddrPortFrom(ip.Unmap(), port), err == nil
}

// mayAsk reports whether a server may be contacted, or even looked up.
func (e *Endpoint) mayAsk(name string) bool {
	if addr, ok := literal(name); ok {
		return e.reachable(addr)
	}
	return !e.main.local.Addr().IsLoopback()
}

// resolve blocks. It asks for IPv4, since that is where the NATs are.
func (e *Endpoint) resolve(name string) (netip.AddrPort, error) {
	if addr, ok := literal(name); ok {
		return addr, nil
	}
	if e.config.Network != nil {
		return netip.AddrPort{}, fmt.Errorf("%w: a simulated network has no names", ErrConfig)
	}
	host, port, _ := splitServer(name)
	ctx, cancel := context.WithTimeout(e.ctx, surveyLimit)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(ips[0].Unmap(), port), nil
}

// SetSTUN changes [Config.STUN]. If the endpoint's addresses turn out to differ,
// a new invite or reply follows.
func (e *Endpoint) SetSTUN(servers []string) error {
	if err := checkSTUN(servers); err != nil {
		return err
	}
	e.enter()
	defer e.leave()
	if e.closing {
		return ErrClosed
	}
	e.setSTUN(servers)
	return nil
}

func (e *Endpoint) setSTUN(names []string) {
	s := &e.self
	old := s.servers
	s.names, s.servers, s.surveyed = slices.Clone(names), nil, false
	if len(names) == 0 && e.relay.Addr != "" {
		names = []string{e.relay.Addr}
	}
	for _, name := range names {
		if i := slices.IndexFunc(old, func(v *stunServer) bool { return v.name == name }); i >= 0 {
			s.servers = append(s.servers, old[i])
		} else if e.mayAsk(name) {
			s.servers = append(s.servers, &stunServer{name: name})
		}
	}
	if len(s.card.list) == 0 {
		s.card = e.makeCard()
	}
	e.startSurvey()
	e.continueSurvey()
}

// prepare readies a server for a new survey. One that was silent in the last may
// have moved, so its name is looked up again.
func (e *Endpoint) prepare(server *stunServer) {
	silent := !server.answered
	server.answered, server.failed = false, false
	e.fill(server.id[:])
	if addr, ok := literal(server.name); ok {
		server.addr = addr
		return
	}
	if !silent {
		return
	}
	e.background(func() func() {
		addr, err := e.resolve(server.name)
		return func() {
			if err == nil {
				server.addr = addr
				e.ask(server)
			}
			server.failed = server.failed || !server.addr.IsValid()
			if e.self.surveying {
				e.self.due = e.now
				e.wake(e.now)
			}
		}
	})
}

func (e *Endpoint) ask(server *stunServer) {
	if server.addr.IsValid() && !server.answered && !server.failed {
		e.request(server.addr, server.id, 0)
	}
}

func (e *Endpoint) request(server netip.AddrPort, id transactionID, ttl int) {
	message := stun.Message{Type: stun.BindingRequest, TransactionID: id, Raw: e.buffer[:0]}
	message.WriteHeader()
	e.send(route{e.main, server}, message.Raw, ttl)
}

func (e *Endpoint) receiveSTUN(from netip.AddrPort, packet []byte) {
	s, id := &e.self, transactionID(packet[8:])
	if s.hops.tries > 0 && id == s.hops.id {
		s.hops.found = true
		return
	}
	i := slices.IndexFunc(s.servers, func(v *stunServer) bool { return v.id == id && v.addr == from })
	if i < 0 {
		e.drops.Stranger++
		return
	}
	server := s.servers[i]
	if server.answered || server.failed {
		return // the first answer ended the transaction
	}
	message := &stun.Message{Raw: packet}
	decoded := message.Decode() == nil
	if decoded && (message.Type == stun.BindingError || message.Type == stun.BindingSuccess && !stunmsg.Understood(message, retired...)) {
		server.failed = true
		e.continueSurvey()
		return
	}
	mapped, ok := readBinding(message)
	if !decoded || !ok {
		// The request is repeated all the same: the next may fare better.
		e.drops.Malformed++
		return
	}
	if server.mapped.IsValid() && server.mapped != mapped {
		// The NAT has rebound, so what the others said before is void.
		for _, other := range s.servers {
			if !other.answered {
				other.mapped = netip.AddrPort{}
			}
		}
		s.hops = hops{at: never}
		if server.mapped.Addr() != mapped.Addr() {
			e.renewRelay()
		}
	}
	server.mapped, server.answered, server.known = mapped, true, true
	s.endsAt = min(s.endsAt, e.now+surveyGrace)
	if s.surveying {
		e.continueSurvey()
	} else {
		e.publish()
	}
}

// retired are what servers of RFC 3489 add: RESPONSE-ADDRESS, SOURCE-ADDRESS, CHANGED-ADDRESS and REFLECTED-FROM.
var retired = []stun.AttrType{0x02, 0x04, 0x05, 0x0b}

// readBinding returns the address in a successful answer.
func readBinding(message *stun.Message) (netip.AddrPort, bool) {
	if message.Type != stun.BindingSuccess {
		return netip.AddrPort{}, false
	}
	if i := slices.IndexFunc(message.Attributes, func(a stun.RawAttribute) bool {
		return a.Type == stun.AttrMessageIntegrity || a.Type == stun.AttrMessageIntegritySHA256
	}); i >= 0 {
		message.Attributes = message.Attributes[:i] // the rest is to be ignored (RFC 8489, 9)
	}
	read := func(attribute stun.AttrType, into stun.Getter) bool {
		return stunmsg.WholeAddress(message, attribute) && into.GetFrom(message) == nil
	}
	var mapped stun.XORMappedAddress
	if !read(stun.AttrXORMappedAddress, &mapped) && !read(stun.AttrMappedAddress, (*stun.MappedAddress)(&mapped)) {
		return netip.AddrPort{}, false
	}
	ip, _ := netip.AddrFromSlice(mapped.IP)
	addr := netip.AddrPortFrom(ip.Unmap(), uint16(mapped.Port))
	return addr, usable(addr)
}

// hops finds a TTL that passes all of this side's NATs and reaches no peer: the
// smallest that reaches a STUN server, or else maxOpenerTTL.
type hops struct {
	tries int
	found bool
	id    transactionID
	at    time.Duration
}

func (h *hops) ttl() int { return min(minOpenerTTL+max(h.tries-1, 0)/hopTries, maxOpenerTTL) }

func (e *Endpoint) probeHops() {
	h := &e.self.hops
	if e.now < h.at {
		return
	}
	h.at = never
	i := slices.IndexFunc(e.self.servers, func(v *stunServer) bool { return v.mapped.IsValid() })
	if i < 0 || h.found || h.ttl() == maxOpenerTTL {
		return
	}
	if h.tries%hopTries == 0 {
		e.fill(h.id[:])
	}
	h.tries++
	h.at = e.now + hopGap
	e.request(e.self.servers[i].addr, h.id, h.ttl())
	e.wake(h.at)
}
