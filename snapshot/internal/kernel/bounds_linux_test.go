package kernel

import (
	"math"
	"os"
	"syscall"
	"testing"
	"unsafe"
)

// fenced returns a function that gives n bytes next to memory that faults when
// touched: after them if atEnd, and otherwise before them.
func fenced(t *testing.T, atEnd bool) func(n int) []byte {
	page := os.Getpagesize()
	all, err := syscall.Mmap(-1, 0, 6*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(all) })
	open := all[page : 5*page]
	if err := syscall.Mprotect(open, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return func(n int) []byte {
		if atEnd {
			return open[len(open)-n:]
		}
		return open[:n]
	}
}

func TestKernelsStayInsideTheirSlices(t *testing.T) {
	for _, atEnd := range []bool{false, true} {
		a, b := fenced(t, atEnd), fenced(t, atEnd)
		for count := 1; count <= Rows; count++ {
			for size := 1; size <= 70; size++ {
				values, masks := a(2*count*size), make([]uint64, 2)
				copy(b(len(values)), values)
				values[len(values)-1]++
				if Changes(masks, values, b(len(values)), size); masks[(2*count-1)/Rows] != 1<<((2*count-1)%Rows) {
					t.Fatalf("%d values of %d bytes: masks %x", 2*count, size, masks)
				}
			}
			for _, stride := range []int{4, 8, 24} {
				for form := range Grid64 + 1 {
					f := NewField(form, Grid{1, 1, 0, -9, 9}, stride)
					if f.Pair(new(f)); f.lastByte >= stride {
						continue
					}
					values, rows := a((count-1)*stride+f.lastByte+1), uint64(math.MaxUint64)>>(Rows-count)
					lanes := unsafe.Slice((*uint32)(unsafe.Pointer(&b(4 * (count + f.lastLane))[0])), count+f.lastLane)
					clear(values)
					f.Quantise(lanes, values, rows)
					f.Restore(values, lanes, rows&^2)
					f.Blend(values, lanes, lanes, rows, 0.5)
				}
			}
		}
	}
}

func TestRowOutsideTheSlicesPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the ninth of eight values was written")
		}
	}()
	f := NewField(Plain, Grid{}, 4)
	f.Restore(make([]byte, 8*4, 100), make([]uint32, Rows), 1<<8)
}
