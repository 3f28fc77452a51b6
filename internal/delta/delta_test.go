package delta

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tandem/tandem/internal/bitio"
	"github.com/tandem/tandem/internal/golden"
	"github.com/tandem/tandem/internal/protocol"
)

// sample is a column and its baselines.
type sample struct {
	now []uint32
	Baselines
	slope uint32
}

func randomRows(rng *rand.Rand) uint64 {
	switch rng.IntN(6) {
	case 0:
		return 0
	case 1:
		return 2<<rng.IntN(Rows) - 1
	case 2:
		return 1 << rng.IntN(Rows)
	case 3:
		return rng.Uint64() & rng.Uint64() & rng.Uint64()
	}
	return rng.Uint64() | rng.Uint64()
}

func randomSample(rng *rand.Rand) sample {
	n := Rows * []int{1, 2, 2, 3, 7, MaxLanes}[rng.IntN(6)]
	s := sample{make([]uint32, n), Baselines{make([]uint32, n), make([]uint32, n), make([]uint32, n)}, Slope(1+rng.IntN(64), 1+rng.IntN(16))}
	moving, jolted := randomRows(rng), randomRows(rng)
	var speedBits, joltBits, noiseBits int
	signed := func(bits int) uint32 { return uint32(int64(int32(rng.Uint32())) >> (32 - bits) * int64(min(bits, 1))) }
	for i := range n {
		if i%Rows == 0 {
			speedBits, joltBits, noiseBits = rng.IntN(33), rng.IntN(33), rng.IntN(3)
		}
		s.Base[i] = rng.Uint32()
		s.Near[i], s.Far[i], s.now[i] = s.Base[i], s.Base[i], s.Base[i]
		if moving>>(i%Rows)&1 != 0 {
			s.Near[i] -= signed(speedBits)
			s.Far[i] = s.Near[i] - signed(speedBits)
			s.now[i] = extend(s.Base[i], s.Near[i], s.slope) + signed(noiseBits)
		}
		if jolted>>(i%Rows)&1 != 0 {
			s.now[i] += signed(joltBits)
		}
	}
	if rng.IntN(8) == 0 {
		s.Near, s.Far = s.Base, s.Base
	}
	return s
}

// written returns what write appends to the first skip bits of a buffer.
func written(skip uint, lanes int, write func(*bitio.Writer)) []byte {
	var w bitio.Writer
	w.Reset()
	w.Grow(MaxPacked(lanes))
	for i := 1; i < len(w.Buf); i++ {
		w.Buf[i] = 0xff // left over from an earlier tick
	}
	w.Write(1<<skip-1, skip)
	write(&w)
	w.Write(1, 1)
	return w.Buf[:w.Align()]
}

func TestPackedColumnsComeBackExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 3000 {
		s, skip := randomSample(rng), uint(i%8)
		lanes := len(s.now) / Rows
		data := written(skip, lanes, func(w *bitio.Writer) { Pack(w, s.now, s.Base, s.Near, s.slope) })
		if twin := written(skip, lanes, func(w *bitio.Writer) { packGo(w, s.now, s.Base, s.Near, s.slope) }); !bytes.Equal(data, twin) {
			t.Fatalf("sample %d: the kernel wrote\n%x\nand its twin\n%x", i, data, twin)
		}
		if got, want := Diff(s.now, s.Base), diffGo(s.now, s.Base); got != want {
			t.Fatalf("sample %d: the kernel found rows %x, and its twin %x", i, got, want)
		}
		var r bitio.Reader
		r.Reset(data)
		r.Read(skip)
		got := slices.Clone(s.Base)
		if !UnpackSame(&r) {
			clear(got)
			Unpack(&r, got, s.Base, s.Near, s.slope)
		}
		if !slices.Equal(got, s.now) || r.Read(1) != 1 || len(data) > MaxPacked(lanes) {
			t.Fatalf("sample %d did not come back from %d bytes", i, len(data))
		}
	}
}

func TestWholeColumnsComeBackExactly(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 1))
	for i := range 500 {
		s := randomSample(rng)
		for j := range s.now {
			s.now[j] -= s.Base[j]
		}
		var r bitio.Reader
		r.Reset(written(0, len(s.now)/Rows, func(w *bitio.Writer) { PackWhole(w, s.now) }))
		if UnpackSame(&r) {
			clear(s.Base)
		} else {
			UnpackWhole(&r, s.Base)
		}
		if !slices.Equal(s.Base, s.now) || r.Read(1) != 1 {
			t.Fatalf("sample %d did not come back", i)
		}
	}
}

// code runs samples through c, and returns the columns that it coded.
func code(c *Coder, samples []sample) (columns [][]uint32) {
	c.Model = new(Model)
	c.Model.Reset()
	for i, s := range samples {
		now := slices.Clone(s.now)
		if c.decoding {
			clear(now)
		}
		c.StartPage(uint32(i%2), 6, 2, 8)
		if !c.Column(now, s.Baselines) {
			now = s.Base
		}
		columns = append(columns, now)
	}
	return columns
}

func TestCodedColumnsComeBackAndCutCodesAreRefused(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 1))
	for i := range 200 {
		samples := []sample{randomSample(rng), randomSample(rng), randomSample(rng)}
		var c Coder
		c.StartEncoding([]byte{0xff})
		code(&c, samples)
		length := c.Len()
		data := c.Finish()
		if len(data) != length || data[0] != 0xff {
			t.Fatalf("case %d: Len said %d; got %d bytes, the first %x", i, length, len(data), data[0])
		}
		c.StartDecoding(data[1:])
		for j, got := range code(&c, samples) {
			if !slices.Equal(got, samples[j].now) || !c.Done() {
				t.Fatalf("case %d: column %d did not come back", i, j)
			}
		}
		for _, end := range []int{len(data) - 1, 1 + rng.IntN(len(data)-1)} {
			c.StartDecoding(data[1:end])
			if code(&c, samples); c.Done() {
				t.Fatalf("case %d: %d of %d bytes were accepted", i, end, len(data))
			}
		}
	}
}

func TestFormatsStayAsDocumented(t *testing.T) {
	s := sample{make([]uint32, 2*Rows), Baselines{make([]uint32, 2*Rows), make([]uint32, 2*Rows), make([]uint32, 2*Rows)}, Slope(6, 2)}
	for i, v := range map[int][4]uint32{0: {60, 90, 100, 131}, 5: {70, 10, 0, 500}, 9: {7, 7, 7, 8}, Rows + 5: {8, 2, 0, 1<<32 - 6}} {
		s.Far[i], s.Near[i], s.Base[i], s.now[i] = v[0], v[1], v[2], v[3]
	}
	var c Coder
	c.StartEncoding(nil)
	code(&c, []sample{s, s, s})
	golden.Check(t, "columns", protocol.Version, fmt.Appendf(nil, "line %x\nsteps %x\nwhole %x\ncoded %x\n",
		written(0, 2, func(w *bitio.Writer) { Pack(w, s.now, s.Base, s.Near, s.slope) }),
		written(0, 2, func(w *bitio.Writer) { Pack(w, s.now, s.Base, s.Base, 0) }),
		written(0, 2, func(w *bitio.Writer) { PackWhole(w, s.now) }),
		c.Finish()))
}

func FuzzUnpack(f *testing.F) {
	rng := rand.New(rand.NewPCG(4, 1))
	for seed := range uint64(40) {
		data := make([]byte, rng.IntN(300))
		for i := range data {
			data[i] = byte(rng.Uint32())
		}
		f.Add(seed, data)
	}
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		s := randomSample(rand.New(rand.NewPCG(seed, 1)))
		var r, twin bitio.Reader
		r.Reset(data)
		twin.Reset(data)
		got := make([]uint32, len(s.now))
		Unpack(&r, got, s.Base, s.Near, s.slope)
		unpackGo(&twin, s.now, s.Base, s.Near, s.slope)
		if !slices.Equal(got, s.now) || r.Pos != twin.Pos {
			t.Fatal("the kernel and its twin read different columns")
		}
		r.Reset(data)
		UnpackWhole(&r, got)
		var c Coder
		c.StartDecoding(data)
		code(&c, []sample{s})
	})
}
