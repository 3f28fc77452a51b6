package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A layout is how a field lies in the values.
type layout string

const (
	single  layout = "Single"  // a value is one word
	pair    layout = "Pair"    // a value is two words, treated alike
	strided layout = "Strided" // one word of a larger value
)

func (l layout) lanes() int {
	if l == pair {
		return 2
	}
	return 1
}

type vec = reg.VecVirtual

// The indices of a kernel's constants, as in Field.constants.
const (
	step = iota
	perStep
	origin
	least
	most
)

var shifts Mem

// rowShifts moves bit i of a word to the sign of element i.
func rowShifts() {
	shifts = GLOBL("shifts", RODATA|NOPTR)
	for i := range 8 {
		DATA(4*i, U32(31-i))
	}
}

func begin(name, signature string) {
	TEXT(name, NOSPLIT, "func"+signature)
	Pragma("noescape")
}

func constant(i int) vec {
	v := YMM()
	VBROADCASTSD(Mem{Base: Load(Param("grid"), GP64()), Disp: 8 * i}, v)
	if i >= least {
		VCVTPD2PSY(v, v.AsX())
		VBROADCASTSS(v.AsX(), v)
	}
	return v
}

func flipMask() vec {
	v := YMM()
	VBROADCASTSS(address("flip"), v)
	return v
}

// flip inverts the bits in mask of each negative element.
func flip(v, mask vec) {
	sign := YMM()
	VPSRAD(Imm(31), v, sign)
	VPAND(mask, sign, sign)
	VPXOR(sign, v, v)
}

// groups runs body on each 8 rows below n, with a vector whose signs say which
// are wanted. The last group ends at n, and so may repeat some rows.
func groups(body func(row reg.GPVirtual, wanted vec)) {
	rows, last := Load(Param("rows"), GP64()), Load(Param("n"), GP64())
	row, bits, wanted, toSign := GP64(), GP64(), YMM(), YMM()
	VMOVDQU(shifts, toSign)
	SUBQ(Imm(8), last)
	XORQ(row, row)
	Label("group")
	SHRXQ(row, rows, bits)
	VMOVD(bits.As32(), wanted.AsX())
	VPBROADCASTD(wanted.AsX(), wanted)
	VPSLLVD(toSign, wanted, wanted)
	body(row, wanted)
	Label("next")
	ADDQ(Imm(8), row)
	CMPQ(row, last)
	JLE(LabelRef("group"))
	SUBQ(Imm(8), row)
	CMPQ(row, last)
	MOVQ(last, row)
	JLT(LabelRef("group"))
	VZEROUPPER()
}

func lane(base, row reg.Register, l int) Mem {
	return Mem{Base: base, Index: row, Scale: 4, Disp: 4 * 64 * l}
}

func valuesAt(l layout, base, row reg.Register, i int) Mem {
	return Mem{Base: base, Index: row, Scale: uint8(4 * l.lanes()), Disp: 32 * i}
}

// gather loads 8 words that are stride apart. It beats VPGATHERDD.
func gather(values, row, stride reg.Register) vec {
	at, v := GP64(), YMM()
	MOVQ(row, at)
	IMULQ(stride, at)
	ADDQ(values, at)
	VBROADCASTSS(Mem{Base: at}, v)
	for i := 1; i < 8; i++ {
		word := YMM()
		if i%2 == 0 {
			LEAQ(Mem{Base: at, Index: stride, Scale: 2}, at)
			VBROADCASTSS(Mem{Base: at}, word)
		} else {
			VBROADCASTSS(Mem{Base: at, Index: stride, Scale: 1}, word)
		}
		VPBLENDD(Imm(1<<i), word, v, v)
	}
	return v
}

func quantise(l layout, grid bool) {
	const common = "(lanes *uint32, values *byte, stride, n int, rows uint64, "
	var convert func(vs []vec, memory func(i int) Op, skip func())
	if grid {
		begin("quantiseGrid"+string(l), common+"grid *[5]float64) (changed, skipped uint64)")
		convert = snapper()
	} else {
		begin("quantiseBits"+string(l), common+"flip uint32) (changed uint64)")
		mask := flipMask()
		convert = func(vs []vec, _ func(int) Op, _ func()) {
			for _, v := range vs {
				flip(v, mask)
			}
		}
	}
	lanes, values := Load(Param("lanes"), GP64()), Load(Param("values"), GP64())
	changed, skipped, stride := GP64(), GP64(), GP64()
	XORQ(changed, changed)
	if grid {
		XORQ(skipped, skipped)
	}
	if l == strided {
		Load(Param("stride"), stride)
	}
	groups(func(row reg.GPVirtual, wanted vec) {
		var vs []vec
		memory := func(i int) Op { return valuesAt(l, values, row, 0).Offset(16 * i) }
		if l == strided {
			vs = []vec{gather(values, row, stride)}
			memory = func(i int) Op {
				if i == 0 {
					return vs[0].AsX()
				}
				high := XMM()
				VEXTRACTF128(Imm(1), vs[0], high)
				return high
			}
		} else {
			for i := range l.lanes() {
				vs = append(vs, YMM())
				VMOVDQU(valuesAt(l, values, row, i), vs[i])
			}
		}
		bits := GP64()
		convert(vs, memory, func() {
			MOVQ(U32(0xff), bits)
			SHLXQ(row, bits, bits)
			ORQ(bits, skipped)
			JMP(LabelRef("next"))
		})
		if l == pair {
			x, y := YMM(), YMM()
			VSHUFPS(Imm(0x88), vs[1], vs[0], x)
			VSHUFPS(Imm(0xdd), vs[1], vs[0], y)
			if vs = []vec{x, y}; !grid { // snapper has arranged the halves already
				VPERMQ(Imm(0xd8), x, x)
				VPERMQ(Imm(0xd8), y, y)
			}
		}
		for i, v := range vs {
			old := YMM()
			VMOVDQU(lane(lanes, row, i), old)
			VBLENDVPS(wanted, v, old, v)
			VMOVDQU(v, lane(lanes, row, i))
			VPCMPEQD(old, v, v)
		}
		if l == pair {
			VPAND(vs[1], vs[0], vs[0])
		}
		VMOVMSKPS(vs[0], bits.As32())
		XORL(U32(0xff), bits.As32())
		SHLXQ(row, bits, bits)
		ORQ(bits, changed)
	})
	Store(changed, Return("changed"))
	if grid {
		Store(skipped, Return("skipped"))
	}
	RET()
}

// snapper returns code that replaces floats with their steps, or skips the
// group unless all are strictly within range. quarter(i) is their i-th four.
func snapper() func(vs []vec, quarter func(i int) Op, skip func()) {
	scale, base, lo, hi := constant(perStep), constant(origin), constant(least), constant(most)
	return func(vs []vec, quarter func(int) Op, skip func()) {
		const notLess, notGreater = 0x15, 0x1a // both true of NaN
		var outside vec
		for i, v := range vs {
			above, below := YMM(), YMM()
			VCMPPS(Imm(notLess), hi, v, above)
			VCMPPS(Imm(notGreater), lo, v, below)
			VORPS(below, above, above)
			if i > 0 {
				VORPS(outside, above, above)
			}
			outside = above
		}
		VTESTPS(outside, outside)
		JZ(LabelRef("inside"))
		skip()
		Label("inside")
		var steps []vec
		for i := range 2 * len(vs) {
			wide := YMM()
			VCVTPS2PD(quarter(i), wide)
			VSUBPD(base, wide, wide)
			VMULPD(scale, wide, wide)
			VCVTPD2DQY(wide, wide.AsX())
			steps = append(steps, wide)
		}
		for i, v := range vs {
			VINSERTI128(Imm(1), steps[i+len(vs)].AsX(), steps[i], v)
		}
	}
}

// put writes the wanted rows of lanes vs to the values.
func put(l layout, values, row reg.Register, wanted vec, vs []vec) {
	masks := []vec{wanted}
	if l == pair {
		interleave := func(x, y vec) []vec {
			a, b, first, second := YMM(), YMM(), YMM(), YMM()
			VUNPCKLPS(y, x, a)
			VUNPCKHPS(y, x, b)
			VINSERTF128(Imm(1), b.AsX(), a, first)
			VPERM2F128(Imm(0x31), b, a, second)
			return []vec{first, second}
		}
		vs, masks = interleave(vs[0], vs[1]), interleave(wanted, wanted)
	}
	for i, v := range vs {
		old := YMM()
		VMOVDQU(valuesAt(l, values, row, i), old)
		VBLENDVPS(masks[i], v, old, v)
		VMOVDQU(v, valuesAt(l, values, row, i))
	}
}

func restoreBits(l layout) {
	begin("restoreBits"+string(l), "(values *byte, lanes *uint32, n int, rows uint64, flip uint32)")
	values, lanes, mask := Load(Param("values"), GP64()), Load(Param("lanes"), GP64()), flipMask()
	groups(func(row reg.GPVirtual, wanted vec) {
		var vs []vec
		for i := range l.lanes() {
			vs = append(vs, YMM())
			VMOVDQU(lane(lanes, row, i), vs[i])
			flip(vs[i], mask)
		}
		put(l, values, row, wanted, vs)
	})
	RET()
}

func restoreGrid(l layout, blend bool) {
	var to reg.Register
	t := YMM()
	if blend {
		begin("blendGrid"+string(l), "(values *byte, lanes, to *uint32, n int, rows uint64, grid *[5]float64, t float64)")
		to = Load(Param("to"), GP64())
		VBROADCASTSD(address("t"), t)
	} else {
		begin("restoreGrid"+string(l), "(values *byte, lanes *uint32, n int, rows uint64, grid *[5]float64)")
	}
	values, lanes := Load(Param("values"), GP64()), Load(Param("lanes"), GP64())
	scale, base, lo, hi := constant(step), constant(origin), constant(least), constant(most)
	groups(func(row reg.GPVirtual, wanted vec) {
		var vs []vec
		for i := range l.lanes() {
			halves := []vec{YMM(), YMM()}
			for h, x := range halves {
				VCVTDQ2PD(lane(lanes, row, i).Offset(16*h), x)
				if blend {
					d := YMM()
					VCVTDQ2PD(lane(to, row, i).Offset(16*h), d)
					VSUBPD(x, d, d)
					VMULPD(t, d, d)
					VADDPD(d, x, x)
				}
				VMULPD(scale, x, x)
				VADDPD(base, x, x)
				VCVTPD2PSY(x, x.AsX())
			}
			v := halves[0]
			VINSERTF128(Imm(1), halves[1].AsX(), v, v)
			VMINPS(v, hi, v)
			VMAXPS(v, lo, v)
			vs = append(vs, v)
		}
		put(l, values, row, wanted, vs)
	})
	RET()
}
