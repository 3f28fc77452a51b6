// Package lab runs tests on a small internet with real kernel NATs, which the
// script natlab builds from network namespaces. They need root, and Debian's
// iproute2, nftables, conntrack and coturn:
//
//	go test -tags lab ./lab/...
//
// LAB_LONG=1 adds the long runs, and holds the tight time limits exactly; see Limit.
package lab
