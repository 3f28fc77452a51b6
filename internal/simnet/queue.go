package simnet

import (
	"container/heap"
	"net/netip"
	"time"
)

// event is a datagram on its way to a node or, if timer is set, a timer's firing.
type event struct {
	at    time.Duration
	order uint64 // breaks ties, so that a run repeats
	node  *Node

	port uint16
	from netip.AddrPort
	data []byte

	timer   *timer
	setting uint64
}

// queue holds events by time, and reuses them.
type queue struct {
	events events
	spare  []*event
	pushed uint64
}

func (q *queue) push(e event) {
	var slot *event
	if last := len(q.spare) - 1; last >= 0 {
		slot, q.spare = q.spare[last], q.spare[:last]
	} else {
		slot = new(event)
	}
	q.pushed++
	e.order = q.pushed
	*slot = e
	heap.Push(&q.events, slot)
}

func (q *queue) pop() *event { return heap.Pop(&q.events).(*event) }

func (q *queue) release(e *event) { q.spare = append(q.spare, e) }

type events []*event

func (h events) Len() int      { return len(h) }
func (h events) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *events) Push(e any)   { *h = append(*h, e.(*event)) }

func (h events) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *events) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	*h = (*h)[:last]
	return e
}
