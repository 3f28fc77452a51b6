package replication

// fifo is a queue that keeps its memory, and whose pop doesn't move the rest each time.
type fifo[T any] struct {
	items []T
	head  int
}

// A fifo that has run empty holds on to this many items' room.
const keptItems = 4096

func (q *fifo[T]) all() []T { return q.items[q.head:] }

func (q *fifo[T]) push(item T) { q.items = append(q.items, item) }

// pop forgets the oldest n items.
func (q *fifo[T]) pop(n int) {
	switch q.head += n; {
	case q.head == len(q.items) && cap(q.items) > keptItems:
		*q = fifo[T]{}
	case q.head > len(q.items)/2:
		q.items, q.head = q.items[:copy(q.items, q.all())], 0
	}
}
