// Command gen generates the AVX2 and BMI2 twins of diffGo, packGo and unpackGo.
// It is a module of its own so that games do not depend on avo.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	laneBytes = 256
	vectors   = 8 // in a lane
)

func main() {
	ConstraintExpr("amd64,!purego")
	constants()
	prefetch()
	diff()
	pack()
	unpack()
	Generate()
}

func load(name string) Register { return Load(Param(name), GP64()) }

func prefetch() {
	TEXT("prefetchSSE", NOSPLIT, "func(a, b, c *uint32, bytes int)")
	Pragma("noescape")
	columns, left := []Register{load("a"), load("b"), load("c")}, load("bytes")
	Label("lane")
	for _, p := range columns {
		for line := 0; line < laneBytes; line += 64 {
			PREFETCHT0(Mem{Base: p, Disp: line})
		}
		ADDQ(U32(laneBytes), p)
	}
	SUBQ(U32(laneBytes), left)
	JGT(LabelRef("lane"))
	RET()
}

func diff() {
	TEXT("diffAVX2", NOSPLIT, "func(a, b *uint32, bytes int) uint64")
	Pragma("noescape")
	rows := differing("lanes", load("a"), load("b"), load("bytes"))
	VZEROUPPER()
	Store(rows, ReturnIndex(0))
	RET()
}

// column is the arguments that pack and unpack share.
type column struct {
	now, base, older Register
	bytes, slope     Mem
}

func loadColumn() column {
	c := column{now: load("now"), base: load("base"), older: load("older"), bytes: AllocLocal(8), slope: AllocLocal(8)}
	MOVQ(load("bytes"), c.bytes)
	MOVL(Load(Param("slope"), GP32()), c.slope)
	return c
}

// eachLane runs body with the column's pointers at each lane in turn.
func (c column) eachLane(label string, body func()) {
	left := GP64()
	MOVQ(c.bytes, left)
	Label(label)
	body()
	for _, p := range []Register{c.now, c.base, c.older} {
		ADDQ(U32(laneBytes), p)
	}
	SUBQ(U32(laneBytes), left)
	JNZ(LabelRef(label))
	for _, p := range []Register{c.now, c.base, c.older} {
		SUBQ(c.bytes, p)
	}
}

// eachRow runs body for each row of a set that is not empty. It uses up rows.
func eachRow(label string, rows GPVirtual, body func(row GPVirtual)) {
	Label(label)
	row := GP64()
	TZCNTQ(rows, row)
	body(row)
	BLSRQ(rows, rows)
	JNZ(LabelRef(label))
}

func copyOf(from Op) GPVirtual {
	to := GP64()
	MOVQ(from, to)
	return to
}

func number(n uint32) GPVirtual {
	to := GP64()
	MOVL(U32(n), to.As32())
	return to
}

func popcount(of Op) GPVirtual {
	n := GP64()
	POPCNTQ(of, n)
	return n
}

func local(from Register) Mem {
	m := AllocLocal(8)
	MOVQ(from, m)
	return m
}

func cell(lane, row Register) Mem { return Mem{Base: lane, Index: row, Scale: 4} }

// widen turns a width's code into the width: 31 stands for 32.
func widen(code GPVirtual) {
	CMPQ(code, Imm(31))
	SBBQ(I8(-1), code)
}
