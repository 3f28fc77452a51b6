// Package lab runs tests on a small internet with real kernel NATs, which the
// script natlab builds from network namespaces. They need root, and Debian's
// iproute2, nftables, conntrack and coturn:
//
//	go test -tags lab ./lab/...
package lab
