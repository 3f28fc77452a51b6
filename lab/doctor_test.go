//go:build lab

package lab

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/portmap"
)

func expectDoctor(t *testing.T, l *Lab, site string, flags []string, status int, phrases ...string) {
	t.Helper()
	cmd := l.Command(site, append([]string{filepath.Join(programs, "tandem"), "doctor"}, flags...)...)
	output, _ := cmd.CombinedOutput()
	if expectWords(t, string(output), phrases...); cmd.ProcessState.ExitCode() != status {
		t.Errorf("status %d, want %d:\n%s", cmd.ProcessState.ExitCode(), status, output)
	}
}

func TestDoctorTellsEachKindOfNetwork(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=symmetric", "b=open", "c=full", "d=linux", "e=port-restricted,v6", "f=full/symmetric")
	stun := func(more ...string) []string { return append(more, "-stun", STUN1+","+STUN2) }
	expectDoctor(t, l, "a", stun(), 0, "NAT symmetric", "Public address 198.18.1.2:", "a symmetric NAT no", "needs a relay")
	expectDoctor(t, l, "b", stun("-json"), 0, `"nat":"none"`, `"public":"198.19.2.`, `"symmetric":"direct"`)
	expectDoctor(t, l, "c", stun("-json"), 0, `"nat":"cone"`, `"ipv6":false`)
	expectDoctor(t, l, "d", stun("-json"), 0, `"nat":"cone"`, `"symmetric":"probing"`)
	expectDoctor(t, l, "e", stun("-json"), 0, `"nat":"cone"`, `"ipv6":true`)
	expectDoctor(t, l, "f", stun("-json"), 0, `"nat":"symmetric"`)

	expectDoctor(t, l, "a", stun("-turn", TURNUser+":"+TURNPassword+"@"+TURN), 0, "through the relay")
	expectDoctor(t, l, "a", stun("-turn", TURNUser+":wrong@"+TURN), 1, "Problem: the relay", "password")
	expectDoctor(t, l, "a", stun("-server", rendezvousURL), 1, "Problem: cannot reach the rendezvous server")
	startRendezvous(t, l)
	expectDoctor(t, l, "a", []string{"-server", rendezvousURL}, 0, "NAT symmetric", "through the relay")
	startMiniupnpd(t, l, portmap.UPnP, "allow")
	expectDoctor(t, l, "a", stun("-portmap"), 0, "Mapped by the router "+mappedAddr, "a symmetric NAT yes, directly")
	if l.forwardsAPort() {
		t.Error("the doctor left its mapping behind")
	}
}

func TestDoctorAndJoinBothNameBlockedUDP(t *testing.T) {
	t.Parallel()
	l := Up(t, "a=full", "b=port-restricted")
	l.output("b-router", "nft", "table ip office { chain out { type filter hook forward priority 0; meta l4proto udp drop; }; }")
	startRendezvous(t, l)
	code := startGame(t, l, "a", gamePlan{Server: rendezvousURL}).next("invite").Text
	guest := startGame(t, l, "b", gamePlan{Server: rendezvousURL, Join: code, Timeout: 6 * time.Second})

	expectDoctor(t, l, "b", []string{"-server", rendezvousURL}, 1, "0 of 2 answered", "firewall blocks UDP")
	began, warned := guest.next("started"), guest.next("warning")
	if expectWords(t, warned.Text, "no STUN server answered"); warned.At.Sub(began.At) > 5*time.Second {
		t.Error("the warning took", warned.At.Sub(began.At))
	}
	expectWords(t, guest.next("ended").Text, "firewall blocks UDP")
}
