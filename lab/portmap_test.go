//go:build lab

package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/portmap"
)

// miniupnpd maps nothing for an address in a reserved range, as the lab's are, so
// the router of site a gets this one too. Like them, it has no route out of the lab.
const mappedAddr = "198.20.0.2"

const miniupnpdTables = `table inet upnp {
	chain miniupnpd {}
	chain prerouting_miniupnpd {}
	chain postrouting_miniupnpd {}
	chain prerouting { type nat hook prerouting priority -110; jump prerouting_miniupnpd; }
}`

func (l *Lab) output(host string, command ...string) string {
	l.t.Helper()
	output, err := l.Command(host, command...).CombinedOutput()
	if err != nil {
		l.t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// startMiniupnpd has the router of the first site, a, speak one protocol. It maps
// ports if its rule is "allow", and refuses if that is "deny".
func startMiniupnpd(t *testing.T, l *Lab, protocol portmap.Protocol, rule string) {
	t.Helper()
	l.output("a-router", "ip", "addr", "add", mappedAddr+"/32", "dev", "wan")
	l.output("net", "ip", "route", "add", mappedAddr, "via", "198.18.1.2")
	l.output("a-router", "nft", miniupnpdTables)
	l.output("a-router", "nft", "insert rule ip nat unsolicited iifname lan accept") // a home router hears its LAN
	yes := map[bool]string{true: "yes", false: "no"}
	folder := t.TempDir()
	config := filepath.Join(folder, "conf")
	err := os.WriteFile(config, fmt.Appendf(nil, "ext_ifname=wan\next_ip=%s\nlistening_ip=lan\nsecure_mode=yes\n"+
		"enable_natpmp=%s\nenable_upnp=%s\nupnp_table_name=upnp\nupnp_nat_table_name=upnp\n"+
		"uuid=00000000-0000-4000-8000-000000000001\n%s 0-65535 192.168.0.0/16 0-65535\n",
		mappedAddr, yes[protocol == portmap.NATPMP], yes[protocol == portmap.UPnP], rule), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	// As a daemon, which ends with the lab.
	l.output("a-router", "miniupnpd", "-f", config, "-P", filepath.Join(folder, "pid"))
	port := map[portmap.Protocol]string{portmap.NATPMP: ":5351", portmap.UPnP: ":1900"}[protocol]
	for tries := 0; !strings.Contains(l.output("a-router", "ss", "-Hlun"), port); tries++ {
		if time.Sleep(50 * time.Millisecond); tries == 100 {
			t.Fatal("miniupnpd did not start")
		}
	}
}

func (l *Lab) forwardsAPort() bool {
	return strings.Contains(l.output("a-router", "nft", "list", "table", "inet", "upnp"), "dnat")
}

func reportMapping(ctx context.Context, lease time.Duration) error {
	defer portmap.Map(portmap.Config{Port: 4000, Lease: lease, OnChange: func(m portmap.Mapping, err error) {
		report(gameNews{Kind: "mapping", Text: fmt.Sprint(m.Protocol, " ", m.Public, " ", err)})
	}}).Close()
	<-ctx.Done()
	return nil
}

func forEachProtocol(t *testing.T, test func(*testing.T, portmap.Protocol)) {
	t.Parallel()
	for _, protocol := range []portmap.Protocol{portmap.NATPMP, portmap.UPnP} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

func TestMappedPortJoinsTwoSymmetricNATsAndIsRemovedOnClose(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, protocol portmap.Protocol) {
		l, stun := Up(t, "a=symmetric", "b=symmetric"), []string{STUN1, STUN2}
		startMiniupnpd(t, l, protocol, "allow")
		host := startGame(t, l, "a", gamePlan{STUN: stun, MapPort: true})
		invite := host.next("invite").Text
		host.never("warning")
		guest := startGame(t, l, "b", gamePlan{STUN: stun, Join: invite})
		if path := guest.heardAfter(time.Time{}).Text; path != "direct" || len(invite) > 160 || !l.forwardsAPort() {
			t.Errorf("the path is %s, and the invite has %d characters", path, len(invite))
		}
		if host.quit(); l.forwardsAPort() {
			t.Error("the port is still forwarded")
		}
	})
}

func TestMappingIsRenewedUntilItsGameDies(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, protocol portmap.Protocol) {
		const lease = 3 * time.Second
		l := Up(t, "a=symmetric")
		startMiniupnpd(t, l, protocol, "allow")
		mapper := startGame(t, l, "a", gamePlan{Lease: lease})
		expectWords(t, mapper.next("mapping").Text, fmt.Sprint(protocol, " ", mappedAddr, ":4000 <nil>"))
		if time.Sleep(lease + 2*time.Second); !l.forwardsAPort() {
			t.Error("the lease ran out")
		}
		mapper.kill()
		for deadline := time.Now().Add(lease + 5*time.Second); l.forwardsAPort(); time.Sleep(250 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the mapping outlasts its lease")
			}
		}
	})
}

func TestRouterThatRefusesIsAWarning(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, protocol portmap.Protocol) {
		l := Up(t, "a=port-restricted")
		startMiniupnpd(t, l, protocol, "deny")
		host := startGame(t, l, "a", gamePlan{MapPort: true})
		expectWords(t, host.next("warning").Text, "refused", string(protocol))
		host.next("invite")
	})
}

func TestRouterWithoutMappingIsAWarning(t *testing.T) {
	t.Parallel()
	host := startGame(t, Up(t, "a=port-restricted"), "a", gamePlan{MapPort: true})
	began := host.next("started").At
	expectWords(t, host.next("warning").Text, "no router", "by hand")
	if took := host.next("invite").At.Sub(began); took > portmap.Timeout {
		t.Errorf("the invite took %v", took)
	}
}
