package main

import (
	"strings"
	"testing"
)

func mustPass(t *testing.T, args string) tally {
	t.Helper()
	c, err := parse(strings.Fields(args))
	if err != nil {
		t.Fatal(err)
	}
	result, err := run(t.Context(), c, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestPlayersAgreeAfterChurnAndCrashes(t *testing.T) {
	// How much fits in the time depends on the machine, so a starved run is made longer.
	for _, length := range []string{"2s", "15s"} {
		r := mustPass(t, "-players 6 -entities 300 -rate 30 -churn 10 -crash 300ms -host-crash 1s -for "+length)
		if min(r.spawns, r.despawns, r.transfers, r.messages, r.hostCrashes, r.migrations, r.crashes-r.hostCrashes) > 0 {
			return
		}
	}
	t.Fatal("a kind of churn or crash never happened")
}

func TestANewGuestGetsInDuringAFlood(t *testing.T) {
	if r := mustPass(t, "-players 3 -entities 100 -flood 5000 -for 1s"); r.visits == 0 {
		t.Fatal("nobody came")
	}
}

func TestGrowthIsToldFromPlayersBeingDown(t *testing.T) {
	const mb = 1 << 20
	full := typical([]sample{{100 * mb, 20, 40, 10}}, 10)
	for late, want := range map[sample]bool{
		{82 * mb, 16, 32, 8}:   true,
		{100 * mb, 16, 32, 8}:  false,
		{110 * mb, 20, 40, 10}: false,
		{100 * mb, 23, 40, 10}: false,
		{100 * mb, 20, 43, 10}: false,
	} {
		if flat(full, typical([]sample{late}, 10)) != want {
			t.Errorf("%v in %d sessions: flat should be %t", late, late.sessions, want)
		}
	}
}

func TestFlagsThatCannotWorkAreNamed(t *testing.T) {
	for _, args := range []string{"-for 0", "-players 2", "-entities 10", "-rate 0", "-moving NaN", "-churn 21", "-flood -1", "30m"} {
		if _, err := parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), strings.Fields(args)[0]) {
			t.Errorf("%s: %v", args, err)
		}
	}
}
