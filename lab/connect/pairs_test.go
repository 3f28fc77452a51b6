//go:build lab

package connect

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/tandem/tandem/lab"
)

var kinds = []string{"open", "full", "restricted", "port-restricted", "linux", "symmetric"}

const serverURL = "http://198.18.0.1:8080"

func TestPairs(t *testing.T) {
	runs := must(strconv.Atoi(cmp.Or(os.Getenv("LAB_RUNS"), "1")))
	var sites []string
	for i, kind := range kinds {
		sites = append(sites, fmt.Sprintf("h%d=%s", i, kind), fmt.Sprintf("g%d=%s", i, kind))
	}
	l := lab.Up(t, sites...)

	t.Run("stun", func(t *testing.T) {
		tryPairs(t, l, withSTUN, runs, func(host, guest string) (time.Duration, int) {
			switch {
			case host == "symmetric" && guest == "symmetric":
				return 2 * time.Second, 0
			case host == "symmetric" || guest == "symmetric":
				return 30 * time.Second, runs - runs/20
			}
			return 2 * time.Second, runs
		})
	})
	always := func(string, string) (time.Duration, int) { return 3 * time.Second, runs }
	t.Run("coturn", func(t *testing.T) { tryPairs(t, l, withRelay, runs, always) })
	t.Run("serve", func(t *testing.T) {
		serve(t, l)
		tryPairs(t, l, settings{Server: serverURL}, runs, always)
	})
}

// serve starts tandem serve on the lab's public machine.
func serve(t *testing.T, l *lab.Lab) {
	binary := filepath.Join(t.TempDir(), "tandem")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/tandem").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	cmd := l.Command("net", binary, "serve", "-public-ip", "198.18.0.1", "-udp", "198.18.0.1:4478,198.18.0.1:4479", "-relay-private")
	check(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for range 100 {
		if output, _ := l.Command("net", "ss", "-Hltn", "sport = 8080").Output(); len(output) > 0 {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatal("the server did not start")
}

// tryPairs prints each pair's path and time. want gives a pair's time limit, and
// in how many runs it must be met.
func tryPairs(t *testing.T, l *lab.Lab, s settings, runs int, want func(host, guest string) (time.Duration, int)) {
	results := make([][]outcome, len(kinds)*len(kinds))
	var all sync.WaitGroup
	turns := make(chan struct{}, 12) // more at once would measure the CPU
	for i := range results {
		h, g := i/len(kinds), i%len(kinds)
		limit, _ := want(kinds[h], kinds[g])
		all.Go(func() {
			for range runs {
				turns <- struct{}{}
				host, guest := start(t, l, fmt.Sprint("h", h), s), start(t, l, fmt.Sprint("g", g), s)
				if o := join(host, guest, limit); o.connected() && o.took <= limit {
					results[i] = append(results[i], o)
				}
				host.quit()
				guest.quit()
				<-turns
			}
		})
	}
	all.Wait()

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "host\tguest\tconnected\treply\tfirst path\tmedian\tworst")
	for i, got := range results {
		host, guest := kinds[i/len(kinds)], kinds[i%len(kinds)]
		if limit, least := want(host, guest); len(got) < least {
			t.Errorf("%s and %s connected within %v in %d of %d runs", host, guest, limit, len(got), runs)
		}
		fmt.Fprintf(table, "%s\t%s\t%d/%d\t", host, guest, len(got), runs)
		if len(got) == 0 {
			fmt.Fprintln(table, "-\t-\t-\t-")
			continue
		}
		slices.SortFunc(got, func(a, b outcome) int { return cmp.Compare(a.took, b.took) })
		median, worst := got[len(got)/2], got[len(got)-1]
		fmt.Fprintf(table, "%v\t%v\t%.2f s\t%.2f s\n", median.replied, median.playing.Stats.Path, median.took.Seconds(), worst.took.Seconds())
	}
	table.Flush()
	t.Logf("\n%s", &text)
}
