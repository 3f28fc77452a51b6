// Package transport carries encrypted datagrams and reliable messages between
// peers behind home routers, on one UDP socket.
//
// An [Endpoint] hosts, dials, or both. No method waits for the network, and all
// are safe for concurrent use. A game's tick polls events, reads, writes and
// then calls [Endpoint.Flush]. Between ticks the endpoint acknowledges, resends
// and keeps connections alive by itself.
//
// docs/connecting.md explains how peers find each other, and docs/transport.md
// gives the wire format.
package transport
