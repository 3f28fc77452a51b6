package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// changes works on blocks of 64 values, through a window of 64 bytes. The last
// window of a block ends where the block does, and so may reach back.
func changes() {
	TEXT("changesAVX2", NOSPLIT, "func(masks *uint64, values, shadow *byte, length, block, advance, perWindow int, tops uint64) uint64")
	Pragma("noescape")
	Doc("changesAVX2 needs a length of 64 bytes or more. A window holds perWindow whole",
		"values in advance bytes, and tops has the bit of the last byte of each.")
	values, shadow := Load(Param("values"), GP64()), Load(Param("shadow"), GP64())
	masks, tops := Load(Param("masks"), GP64()), Load(Param("tops"), GP64())
	start, last, at, mask, found, lows := GP64(), GP64(), GP64(), GP64(), GP64(), GP64()
	half := func(base, at reg.Register, i int) Mem { return Mem{Base: base, Index: at, Scale: 1, Disp: 32 * i} }
	// windows runs body on windows that cover the block.
	windows := func(name string, body func(at reg.Register)) {
		MOVQ(start, at)
		JMP(LabelRef(name + "_test"))
		Label(name)
		body(at)
		ADDQ(Imm(64), at)
		Label(name + "_test")
		CMPQ(at, last)
		JLT(LabelRef(name))
		body(last)
	}
	XORQ(start, start)
	XORQ(found, found)
	XORQ(mask, mask)
	MOVQ(tops, lows)
	NOTQ(lows)

	Label("block")
	MOVQ(start, last)
	ADDQ(address("block"), last)
	CMPQ(last, address("length"))
	CMOVQGT(address("length"), last)
	SUBQ(Imm(64), last)
	Comment("After a block that changed, expect another.")
	TESTQ(mask, mask)
	JNZ(LabelRef("which"))
	sum := YMM()
	VPXOR(sum, sum, sum)
	windows("any", func(at reg.Register) {
		a, b := YMM(), YMM()
		for i, v := range []reg.VecVirtual{a, b} {
			VMOVDQU(half(values, at, i), v)
			VPXOR(half(shadow, at, i), v, v)
		}
		VPOR(a, b, a)
		VPOR(a, sum, sum)
	})
	VPTEST(sum, sum)
	JZ(LabelRef("next"))

	Label("which")
	row, diff, spare := GP64(), GP64(), GP64()
	differing := func(at reg.Register) {
		for i, r := range []reg.GPVirtual{diff, spare} {
			v := YMM()
			VMOVDQU(half(values, at, i), v)
			VPCMPEQB(half(shadow, at, i), v, v)
			VPMOVMSKB(v, r.As32())
		}
		SHLQ(Imm(32), spare)
		ORQ(spare, diff)
		NOTQ(diff)
	}
	gather := func() {
		Comment("Carry any bit of a value up to its top one, and gather those.")
		ANDNQ(diff, tops, spare)
		ADDQ(lows, spare)
		ORQ(spare, diff)
		PEXTQ(tops, diff, diff)
		SHLXQ(row, diff, diff)
		ORQ(diff, mask)
	}
	XORQ(mask, mask)
	XORQ(row, row)
	MOVQ(start, at)
	JMP(LabelRef("window_test"))
	Label("window")
	differing(at)
	gather()
	ADDQ(address("perWindow"), row)
	ADDQ(address("advance"), at)
	Label("window_test")
	CMPQ(at, last)
	JLT(LabelRef("window"))
	differing(last)
	SUBQ(last, at)
	SHRXQ(at, diff, diff)
	gather()
	TESTQ(mask, mask)
	JZ(LabelRef("next"))
	ORQ(mask, Mem{Base: masks})
	ORQ(mask, found)
	windows("copy", func(at reg.Register) {
		for i := range 2 {
			v := YMM()
			VMOVDQU(half(values, at, i), v)
			VMOVDQU(v, half(shadow, at, i))
		}
	})

	Label("next")
	ADDQ(Imm(8), masks)
	LEAQ(Mem{Base: last, Disp: 64}, start)
	CMPQ(start, address("length"))
	JLT(LabelRef("block"))
	Store(found, ReturnIndex(0))
	VZEROUPPER()
	RET()
}
