package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var order, shifts, half, two, three Mem

func constants() {
	table := func(name string, values ...uint32) Mem {
		m := GLOBL(name, RODATA|NOPTR)
		for i := range max(8, len(values)) {
			DATA(4*i, U32(values[i%len(values)]))
		}
		return m
	}
	order = table("order", 0, 4, 1, 5, 2, 6, 3, 7)
	shifts = table("shifts", 30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0)
	half, two, three = table("half", 128), table("two", 2), table("three", 3)
}

func vector(lane Register, i int) Mem { return Mem{Base: lane, Disp: 32 * i} }

// narrow turns 32 values into bytes, in order, with signed saturation.
func narrow(v []VecVirtual) VecVirtual {
	a, b, permutation := YMM(), YMM(), YMM()
	VPACKSSDW(v[1], v[0], a)
	VPACKSSDW(v[3], v[2], b)
	VPACKSSWB(b, a, a)
	VMOVDQU(order, permutation)
	VPERMD(a, permutation, a)
	return a
}

// signs gathers the top bits of 64 bytes.
func signs(low, high VecVirtual) GPVirtual {
	a, b := GP64(), GP64()
	VPMOVMSKB(low, a.As32())
	VPMOVMSKB(high, b.As32())
	SHLQ(Imm(32), b)
	ORQ(b, a)
	return a
}

// differing returns the rows in which the columns at a and b differ.
func differing(label string, a, b Register, bytes Op) GPVirtual {
	same := make([]VecVirtual, vectors)
	for i := range same {
		same[i] = YMM()
		VMOVDQU(vector(a, i), same[i])
		VPCMPEQD(vector(b, i), same[i], same[i])
	}
	at := number(laneBytes)
	CMPQ(at, bytes)
	JAE(LabelRef(label + "Done"))
	Label(label)
	for i := range same {
		v := YMM()
		VMOVDQU(vector(a, i).Idx(at, 1), v)
		VPCMPEQD(vector(b, i).Idx(at, 1), v, v)
		VPAND(v, same[i], same[i])
	}
	ADDQ(U32(laneBytes), at)
	CMPQ(at, bytes)
	JB(LabelRef(label))
	Label(label + "Done")
	rows := signs(narrow(same[:4]), narrow(same[4:]))
	NOTQ(rows)
	return rows
}

// extend returns the prediction for the i-th vector of the current lane.
func (c column) extend(i int, slope VecVirtual) VecVirtual {
	base, v := YMM(), YMM()
	VMOVDQU(vector(c.base, i), base)
	VPSUBD(vector(c.older, i), base, v)
	VPMULLD(slope, v, v)
	VPADDD(half, v, v)
	VPSRAD(Imm(8), v, v)
	VPADDD(base, v, v)
	return v
}
