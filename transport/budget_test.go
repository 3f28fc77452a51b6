package transport

import (
	"time"
)

// saturate has the host send all the datagrams it may. It returns how many bytes
// of them came, and the longest that one took.
func saturate(p pair, d time.Duration) (bytes int, slowest time.Duration) {
	payload := make([]byte, MaxDatagram)
	for end := p.Elapsed() + d; p.Elapsed() < end; p.Advance(tick) {
		for i := range 8 {
			payload[i] = byte(p.Elapsed() >> (8 * i))
		}
		for p.down.Budget() >= len(payload) {
			check(p.t, p.down.SendDatagram(payload))
		}
		p.host.Flush()
		for d, ok := p.up.ReadDatagram(); ok; d, ok = p.up.ReadDatagram() {
			var sent time.Duration
			for i := range 8 {
				sent |= time.Duration(d[i]) << (8 * i)
			}
			bytes, slowest = bytes+len(d), max(slowest, p.Elapsed()-sent)
		}
	}
	return bytes, slowest
}
