package stream

// ring is a queue that stops allocating once it has reached its working size.
type ring[T any] struct {
	items []T // a power of two of them
	head  int
	len   int
}

// at returns the i-th oldest item.
func (r *ring[T]) at(i int) *T { return &r.items[(r.head+i)&(len(r.items)-1)] }

func (r *ring[T]) push(item T) {
	if r.len == len(r.items) {
		r.grow()
	}
	*r.at(r.len) = item
	r.len++
}

func (r *ring[T]) grow() {
	items := make([]T, max(4, 2*r.len))
	n := copy(items, r.items[r.head:])
	copy(items[n:], r.items[:r.head])
	r.items, r.head = items, 0
}

// pop removes and returns the oldest item.
func (r *ring[T]) pop() T {
	var zero T
	item := r.items[r.head]
	r.items[r.head] = zero
	r.head = (r.head + 1) & (len(r.items) - 1)
	r.len--
	return item
}
