package link

import "encoding/binary"

// fifo is a queue of datagrams, each stored as its frame.
type fifo struct {
	buffer []byte
	head   int
	count  int
}

func (f *fifo) size() int { return len(f.buffer) - f.head }

func (f *fifo) payload() int { return f.size() - f.count*datagramHeader }

func (f *fifo) push(payload []byte) {
	if f.head > 0 && f.head >= f.size() {
		f.buffer, f.head = f.buffer[:copy(f.buffer, f.buffer[f.head:])], 0
	}
	f.buffer = append(binary.BigEndian.AppendUint16(f.buffer, uint16(len(payload))), payload...)
	f.count++
}

func (f *fifo) nextSize() int {
	return datagramHeader + int(binary.BigEndian.Uint16(f.buffer[f.head:]))
}

// popFrame returns the oldest frame, valid until the next push.
func (f *fifo) popFrame() []byte {
	frame := f.buffer[f.head:][:f.nextSize()]
	f.head += len(frame)
	f.count--
	return frame
}

func (f *fifo) pop() []byte { return f.popFrame()[datagramHeader:] }
