package guard

// Opcodes. One with a prefix is the prefix, shifted, and then its number.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opTypedSelect  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opFirstStore   = 0x36
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32Eqz       = 0x45
	opI32LtS       = 0x48
	opI32GeS       = 0x4e
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32And       = 0x71
	opI32Or        = 0x72
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2

	prefixGC     = 0xfb
	prefixMisc   = 0xfc
	prefixSIMD   = 0xfd
	prefixAtomic = 0xfe

	opMemoryInit = prefixMisc<<8 | 8
	opDataDrop   = prefixMisc<<8 | 9
	opMemoryCopy = prefixMisc<<8 | 10
	opMemoryFill = prefixMisc<<8 | 11
	opTableInit  = prefixMisc<<8 | 12
	opElemDrop   = prefixMisc<<8 | 13
	opTableCopy  = prefixMisc<<8 | 14
	opTableGrow  = prefixMisc<<8 | 15
	opTableSize  = prefixMisc<<8 | 16
	opTableFill  = prefixMisc<<8 | 17
	opV128Const  = prefixSIMD<<8 | 12
)

// An instruction is one decoded operation.
type instruction struct {
	op    uint16
	class class
	// index is a label, local, global, function or type; the value of an i32.const;
	// or the number of labels, less the default, that follow a br_table unread.
	index uint32
	// The operands taken and left. A block's are its parameters and results. A
	// branch's do not include what it carries.
	pops, pushes int
}

// A class groups instructions by what they cost to run and to compile.
type class byte

const (
	classPlain  class = iota
	classAccess       // reads or writes memory or a table
	classSlow         // divides, takes a root or converts with checks
	classVector       // any other SIMD
)

// An opcodeSet marks opcodes within one prefix.
type opcodeSet [256]bool

func ranges(pairs ...[2]int) (set opcodeSet) {
	for _, pair := range pairs {
		for op := pair[0]; op <= pair[1]; op++ {
			set[op] = true
		}
	}
	return set
}

var (
	binaryNumeric = ranges([][2]int{{0x46, 0x4f}, {0x51, 0x66}, {0x6a, 0x78}, {0x7c, 0x8a}, {0x92, 0x98}, {0xa0, 0xa6}}...)
	slowNumeric   = ranges([][2]int{
		{0x6d, 0x70}, {0x7f, 0x82}, {0x91, 0x91}, {0x95, 0x97}, {0x9f, 0x9f}, {0xa3, 0xa5}, {0xa8, 0xab}, {0xae, 0xb1}, {0xb5, 0xb5}, {0xba, 0xba},
	}...)
	unarySIMD = ranges([][2]int{
		{0x0f, 0x16}, {0x18, 0x19}, {0x1b, 0x1b}, {0x1d, 0x1d}, {0x1f, 0x1f}, {0x21, 0x21}, {0x4d, 0x4d}, {0x53, 0x53},
		{0x5e, 0x64}, {0x67, 0x6a}, {0x74, 0x75}, {0x7a, 0x7a}, {0x7c, 0x81}, {0x83, 0x84}, {0x87, 0x8a}, {0x94, 0x94},
		{0xa0, 0xa1}, {0xa3, 0xa4}, {0xa7, 0xaa}, {0xc0, 0xc1}, {0xc3, 0xc4}, {0xc7, 0xca},
		{0xe0, 0xe1}, {0xe3, 0xe3}, {0xec, 0xed}, {0xef, 0xef}, {0xf8, 0xff},
	}...)
)

// instruction decodes the next instruction into in. It checks the indices of
// types, functions and globals, and leaves locals and labels to its caller.
func (m *module) instruction(r *reader, in *instruction) {
	op := r.byte()
	*in = instruction{op: uint16(op)}
	switch op {
	case opUnreachable, opNop, opElse, opEnd, opReturn:
	case opBlock, opLoop, opIf:
		m.blockType(r, in)
	case opBr:
		in.index = r.u32()
	case opBrIf, opLocalSet:
		in.index, in.pops = r.u32(), 1
	case opBrTable:
		in.index, in.pops = uint32(r.count("labels in a br_table", maxBranchTable)), 1
	case opCall:
		if in.index = r.index("function", len(m.funcTypes)); r.err == nil {
			in.takes(m.signatureOf(in.index))
		}
	case opCallIndirect:
		if in.index = r.index("type", len(m.types)); r.err == nil {
			in.takes(m.types[in.index])
		}
		in.pops++
		r.u32()
	case opDrop:
		in.pops = 1
	case opTypedSelect:
		if r.byte() != 1 {
			r.malformed("a select must name one type")
		}
		r.valueType()
		fallthrough
	case opSelect:
		in.pops, in.pushes = 3, 1
	case opLocalGet:
		in.index, in.pushes = r.u32(), 1
	case opLocalTee:
		in.index, in.pops, in.pushes = r.u32(), 1, 1
	case opGlobalGet:
		in.index, in.pushes = r.index("global", m.globalCount()), 1
	case opGlobalSet:
		in.index, in.pops = r.index("global", m.globalCount()), 1
	case opTableGet:
		in.index, in.class, in.pops, in.pushes = r.u32(), classAccess, 1, 1
	case opTableSet:
		in.index, in.class, in.pops = r.u32(), classAccess, 2
	case opMemoryGrow:
		in.pops = 1
		fallthrough
	case opMemorySize:
		in.pushes = 1
		memoryIndex(r)
	case opI32Const:
		in.index, in.pushes = uint32(r.signed(5)), 1
	case opI64Const:
		in.pushes = 1
		r.signed(10)
	case opF32Const:
		in.pushes = 1
		r.take(4)
	case opF64Const:
		in.pushes = 1
		r.take(8)
	case opRefNull:
		in.pushes = 1
		r.referenceType()
	case opRefIsNull:
		in.pops, in.pushes = 1, 1
	case opRefFunc:
		in.index, in.pushes = r.index("function", len(m.funcTypes)), 1
	case prefixMisc:
		in.misc(r)
	case prefixSIMD:
		in.simd(r)
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		r.fail(errExceptions)
	case 0x12, 0x13:
		r.fail(errTailCalls)
	case 0x14, 0x15, 0xd4, 0xd5, 0xd6:
		r.fail(errTypedRefs)
	case 0xd3, prefixGC:
		r.fail(errGC)
	case prefixAtomic:
		r.fail(errThreads)
	default:
		in.basic(r, op)
	}
}

func (in *instruction) takes(sig signature) { in.pops, in.pushes = len(sig.params), len(sig.results) }

func (in *instruction) basic(r *reader, op byte) {
	switch {
	case op >= opFirstLoad && op < opFirstStore:
		in.access(r, 1, 1)
	case op >= opFirstStore && op < opMemorySize:
		in.access(r, 2, 0)
	case op >= opFirstNumeric && op <= opLastNumeric:
		in.pops, in.pushes = 1, 1
		if binaryNumeric[op] {
			in.pops = 2
		}
		if slowNumeric[op] {
			in.class = classSlow
		}
	default:
		r.malformed("unknown instruction %#x", op)
	}
}

func (m *module) blockType(r *reader, in *instruction) {
	switch b := r.peek(); {
	case b == typeEmpty:
		r.byte()
	case b > typeEmpty && b < 0x80:
		r.valueType()
		in.pushes = 1
	default:
		if t := r.signed(5); t >= 0 && t < int64(len(m.types)) {
			in.takes(m.types[t])
		} else {
			r.malformed("unknown type %d", t)
		}
	}
}

func (in *instruction) access(r *reader, pops, pushes int) {
	const namesMemory = 1 << 6
	in.class, in.pops, in.pushes = classAccess, pops, pushes
	if align := r.u32(); align&namesMemory != 0 {
		r.fail(errMultiMemory)
	}
	r.u32()
}

// memoryIndex insists on a single zero byte, which is all that wazero skips.
func memoryIndex(r *reader) {
	if r.byte() != 0 {
		r.fail(errMultiMemory)
	}
}

// prefixed reads the number after a prefix. wazero reads only its first byte,
// and runs the rest as instructions. That is harmless in the shortest form,
// where a second byte is a nop, and in no other.
func (in *instruction) prefixed(r *reader) uint32 {
	start := r.pos
	n := r.u32()
	if r.err == nil && r.pos-start > 1 && r.data[r.pos-1] == 0 {
		r.malformed("instruction %#x %#x is padded", in.op, n)
	}
	in.op = in.op<<8 | uint16(n&0xff)
	return n
}

func (in *instruction) misc(r *reader) {
	switch n := in.prefixed(r); {
	case n < opMemoryInit&0xff:
		in.class, in.pops, in.pushes = classSlow, 1, 1
		return
	case n >= 19 && n <= 22:
		r.fail(errWideArith)
	case n > opTableFill&0xff:
		r.malformed("unknown instruction %#x %#x", prefixMisc, n)
	}
	in.class, in.pops = classAccess, 3
	switch in.op {
	case opMemoryInit:
		r.u32()
		memoryIndex(r)
	case opMemoryCopy:
		memoryIndex(r)
		memoryIndex(r)
	case opMemoryFill:
		memoryIndex(r)
	case opTableInit, opTableCopy:
		r.u32()
		r.u32()
	case opTableFill:
		r.u32()
	case opDataDrop, opElemDrop:
		in.index, in.pops = r.u32(), 0
	case opTableGrow:
		in.index, in.pops, in.pushes = r.u32(), 2, 1
	case opTableSize:
		in.index, in.pops, in.pushes = r.u32(), 0, 1
	}
}

func (in *instruction) simd(r *reader) {
	n := in.prefixed(r)
	in.class, in.pops, in.pushes = classVector, 2, 1
	if unarySIMD[byte(n)] {
		in.pops = 1
	}
	switch {
	case n <= 0x0a, n == 0x5c, n == 0x5d: // loads
		in.access(r, 1, 1)
	case n == 0x0b: // store
		in.access(r, 2, 0)
	case n == 0x0c: // const
		in.pops = 0
		r.take(16)
	case n == 0x0d: // shuffle
		r.take(16)
	case n >= 0x15 && n <= 0x22: // extract or replace a lane
		r.byte()
	case n == 0x52: // bitselect
		in.pops = 3
	case n >= 0x54 && n <= 0x57: // load a lane
		in.access(r, 2, 1)
		r.byte()
	case n >= 0x58 && n <= 0x5b: // store a lane
		in.access(r, 2, 0)
		r.byte()
	case n >= 0x100 && n <= 0x113:
		r.fail(errRelaxedSIMD)
	case n > 0xff:
		r.malformed("unknown instruction %#x %#x", prefixSIMD, n)
	}
}
