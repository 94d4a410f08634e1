package guard

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// Value types.
const (
	typeI32       = 0x7f
	typeI64       = 0x7e
	typeF32       = 0x7d
	typeF64       = 0x7c
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunc      = 0x60
	typeEmpty     = 0x40 // of a block
)

// A reader decodes untrusted bytes. It keeps its first error, and from then on
// is at its end and returns zeros, so callers check once.
type reader struct {
	data []byte
	pos  int
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.pos = len(r.data)
}

func (r *reader) malformed(format string, args ...any) {
	if r.err == nil {
		r.fail(fmt.Errorf("invalid module: "+format, args...))
	}
}

func (r *reader) more() bool { return r.pos < len(r.data) }

// finish returns the reader's error, and counts unread bytes as one.
func (r *reader) finish() error {
	if r.more() {
		r.malformed("%d stray bytes", len(r.data)-r.pos)
	}
	return r.err
}

func (r *reader) byte() byte {
	if !r.more() {
		r.fail(errTruncated)
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

func (r *reader) peek() byte {
	if !r.more() {
		return 0
	}
	return r.data[r.pos]
}

func (r *reader) take(n uint32) []byte {
	if int64(n) > int64(len(r.data)-r.pos) {
		r.fail(errTruncated)
		return nil
	}
	start := r.pos
	r.pos += int(n)
	return r.data[start:r.pos:r.pos]
}

// sized reads bytes that follow their length.
func (r *reader) sized() []byte { return r.take(r.u32()) }

func (r *reader) u32() uint32 {
	var v uint32
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			r.malformed("an integer is too long")
			return 0
		}
		v |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
}

// signed reads a signed integer of at most size bytes.
func (r *reader) signed(size int) int64 {
	var v int64
	for shift := 0; shift < 7*size; shift += 7 {
		b := r.byte()
		v |= int64(b&0x7f) << shift
		if b < 0x80 {
			if b&0x40 != 0 {
				v |= -1 << (shift + 7)
			}
			return v
		}
	}
	r.malformed("an integer is too long")
	return 0
}

// count reads the length of a vector whose items take a byte or more each.
func (r *reader) count(what string, limit int) int {
	n := int64(r.u32())
	switch left := int64(len(r.data) - r.pos); {
	case n > left:
		r.malformed("%d %s declared in %d bytes", n, what, left)
	case n > int64(limit):
		r.fail(tooMany(what, n, int64(limit)))
	default:
		return int(n)
	}
	return 0
}

// index reads an index below n. It is usable only if the reader has no error.
func (r *reader) index(what string, n int) uint32 {
	i := r.u32()
	if int64(i) >= int64(n) {
		r.malformed("unknown %s %d", what, i)
		return 0
	}
	return i
}

func (r *reader) name() string {
	name := r.sized()
	if len(name) > maxNameBytes {
		r.fail(tooMany("bytes in a name", int64(len(name)), maxNameBytes))
		return ""
	}
	if !utf8.Valid(name) {
		r.malformed("a name is not UTF-8")
	}
	return string(name)
}

func (r *reader) valueType() byte {
	t := r.byte()
	switch {
	case t >= typeV128 && t <= typeI32, t == typeFuncref, t == typeExternref:
	case t == 0x63, t == 0x64:
		r.fail(errTypedRefs)
	case t == 0x69, t == 0x74:
		r.fail(errExceptions)
	case t >= 0x6a && t <= 0x73:
		r.fail(errGC)
	default:
		r.malformed("unknown value type %#x", t)
	}
	return t
}

func (r *reader) referenceType() byte {
	if r.more() && r.peek() <= typeEmpty {
		r.fail(errTypedRefs)
	}
	t := r.valueType()
	if t != typeFuncref && t != typeExternref {
		r.malformed("%#x is not a reference type", t)
	}
	return t
}

// bounds reads the size of a memory or table. No maximum reads as the largest.
func (r *reader) bounds() (minimum, maximum uint32) {
	flags := r.byte()
	switch {
	case flags > 0x0f:
		r.malformed("unknown limits %#x", flags)
	case flags&2 != 0:
		r.fail(errThreads)
	case flags&4 != 0:
		r.fail(errMemory64)
	case flags&8 != 0:
		r.fail(errPageSizes)
	}
	minimum, maximum = r.u32(), ^uint32(0)
	if flags&1 != 0 {
		maximum = r.u32()
	}
	return minimum, maximum
}

// A buffer encodes. Like append, each method returns the longer buffer.
type buffer []byte

func (b buffer) raw(bytes ...byte) buffer { return append(b, bytes...) }

func (b buffer) u32(v uint32) buffer { return binary.AppendUvarint(b, uint64(v)) }

func (b buffer) signed(v int64) buffer {
	for ; v < -64 || v > 63; v >>= 7 {
		b = append(b, byte(v)|0x80)
	}
	return append(b, byte(v)&0x7f)
}

func (b buffer) sized(bytes []byte) buffer { return b.u32(uint32(len(bytes))).raw(bytes...) }

func (b buffer) name(s string) buffer { return append(b.u32(uint32(len(s))), s...) }

// op adds an instruction that takes one index.
func (b buffer) op(code byte, index uint32) buffer { return b.raw(code).u32(index) }

func (b buffer) i32(v int64) buffer { return b.raw(opI32Const).signed(v) }

func (b buffer) section(id byte, body []byte) buffer { return b.raw(id).sized(body) }

// A vector is a run of encoded items, and their number.
type vector struct {
	n     uint32
	items buffer
}

// add appends an item and returns its position.
func (v *vector) add(item buffer) uint32 {
	v.items = append(v.items, item...)
	v.n++
	return v.n - 1
}

func (v *vector) encode() buffer { return buffer{}.u32(v.n).raw(v.items...) }

// vectorOf starts a vector with the items of a section, which may be absent.
func vectorOf(section []byte) vector {
	r := reader{data: section}
	n := r.u32()
	return vector{n: n, items: buffer{}.raw(section[r.pos:]...)}
}
