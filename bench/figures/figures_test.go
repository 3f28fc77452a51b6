package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheMedianRunCounts(t *testing.T) {
	var r results
	r.parse("cpu: Z80\nBenchmarkJoin/entities=1000-2  \t 25\t 9000 ns/op\t 4000 median-ns\nPASS\n")
	r.parse("BenchmarkJoin/entities=1000 \t 25\t 5000 ns/op\t 4500 median-ns\n")
	r.parse("BenchmarkJoin/entities=1000 \t 25\t 1000 median-ns\n")
	if name := sized("Join", 1000); r.micros(name) != 4 || r.get(name, "ns/op") != 7000 || r.cpu != "Z80" || len(r.missing) != 0 {
		t.Errorf("got %+v", r)
	}
	if r.micros("Other"); len(r.missing) != 1 {
		t.Error("a missing result went unnoticed")
	}
}

func TestNumbersAreEasyToRead(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.97: "1.0", 4.26: "4.3", 9.97: "10", 999.6: "1,000", 2568553: "2,568,553"} {
		if got := number(v); got != want {
			t.Errorf("%v is %q, want %q", v, got, want)
		}
	}
}

func TestPageHasAPlaceForEveryTable(t *testing.T) {
	page, err := os.ReadFile("../../" + pagePath)
	if err != nil {
		t.Fatal(err)
	}
	sections := new(results).tables()
	sections["trace"] = "new figures\n"
	text, err := fill(string(page), sections)
	if err != nil || !strings.Contains(text, "<!-- trace -->\nnew figures\n<!-- /trace -->") {
		t.Errorf("the page was not filled: %v", err)
	}
	if _, err := fill("<!-- trace -->\n", sections); err == nil {
		t.Error("a page without its marks was accepted")
	}
}
