//go:build !amd64 || purego

package kernel

func worthVectors(uint64) bool { return false }

func changesVectors([]uint64, []byte, []byte, int) (found, ok bool) { return false, false }

func (*Field) quantiseVectors([]uint32, []byte, uint64) (changed, skipped uint64) {
	panic("unreachable")
}

func (*Field) restoreVectors([]byte, []uint32, []uint32, uint64, float64) { panic("unreachable") }
