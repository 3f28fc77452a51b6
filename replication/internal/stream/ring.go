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

// pushAll is push for each of items.
func (r *ring[T]) pushAll(items []T) {
	for r.len+len(items) > len(r.items) {
		r.grow()
	}
	first, second := r.stretch(r.len, len(items))
	copy(second, items[copy(first, items):])
	r.len += len(items)
}

// stretch returns n items from the i-th on, in the two parts in which they lie.
func (r *ring[T]) stretch(i, n int) (first, second []T) {
	first = r.items[(r.head+i)&max(0, len(r.items)-1):]
	if n <= len(first) {
		return first[:n], nil
	}
	return first, r.items[:n-len(first)]
}

// skip removes the n oldest items. They stay reachable until overwritten.
func (r *ring[T]) skip(n int) {
	r.head = (r.head + n) & max(0, len(r.items)-1)
	r.len -= n
}

func (r *ring[T]) grow() {
	items := make([]T, max(4, 2*len(r.items)))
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
