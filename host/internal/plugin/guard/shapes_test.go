package guard

import (
	"bytes"
	"runtime"
	"runtime/metrics"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
)

// A shape is a family of modules that strains one part of wazero's compiler.
type shape struct {
	name  string
	build func(n int) []byte
}

func times(n int, code ...byte) buffer { return bytes.Repeat(code, n) }

func each(n int, code func(i uint32) buffer) (out buffer) {
	for i := range uint32(n) {
		out = append(out, code(i)...)
	}
	return out
}

// A sketch is a module with a memory and a table. Function 0, of type 0, takes
// and returns nothing. The copies that follow it take one i32, and the first is
// exported as "run". Type 2 takes and returns width values.
type sketch struct {
	globals, locals, copies, width int
	code                           []buffer
}

func (s sketch) encode() []byte {
	copies := max(s.copies, 1)
	wide := times(s.width, typeI32)
	body := buffer{1}.u32(uint32(s.locals)).raw(typeI32)
	for _, code := range s.code {
		body = body.raw(code...)
	}
	return buffer(header).
		section(sectionType, buffer{3, typeFunc, 0, 0, typeFunc, 1, typeI32, 0, typeFunc}.sized(wide).sized(wide)).
		section(sectionFunction, buffer{}.u32(uint32(copies+1)).raw(0).raw(times(copies, 1)...)).
		section(sectionTable, buffer{1, typeFuncref, 0, 1}).
		section(sectionMemory, buffer{1, 0, 1}).
		section(sectionGlobal, buffer{}.u32(uint32(s.globals)).raw(times(s.globals, typeI32, 1, opI32Const, 0, opEnd)...)).
		section(sectionExport, buffer{1}.name("run").op(kindFunc, 1)).
		section(sectionCode, buffer{}.u32(uint32(copies+1)).raw(2, 0, opEnd).raw(times(copies, buffer{}.sized(body.raw(opEnd))...)...))
}

func function(locals int, code ...buffer) []byte { return sketch{locals: locals, code: code}.encode() }

// wideFunction runs code on top of maxParams operands.
func wideFunction(code buffer) []byte {
	return sketch{width: maxParams, code: []buffer{each(maxParams, load), code, {opReturn}}}.encode()
}

func wideTypes(n int) []byte {
	wide := times(maxParams, typeExternref)
	return repeated(sectionType, n, buffer{typeFunc}.sized(wide).sized(wide)...)
}

func load(offset uint32) buffer { return buffer{opLocalGet, 0, opFirstLoad, 0}.u32(offset) }

func setLocals(n int) buffer {
	return each(n, func(i uint32) buffer { return load(i).op(opLocalSet, i+1) })
}

func useLocals(n int) buffer {
	return each(n, func(i uint32) buffer { return buffer{opLocalGet, 0}.op(opLocalGet, i+1).raw(opFirstStore, 0, 0) })
}

func diamonds(n int) buffer { return times(n, opLocalGet, 0, opIf, typeEmpty, opEnd) }

func exits(n int) buffer {
	return each(n, func(i uint32) buffer { return buffer{opLocalGet, 0}.op(opBrIf, i) })
}

// dispatch is a loop around a switch whose n arms each set a local and call.
func dispatch(n int) buffer {
	arms := each(n, func(i uint32) buffer {
		return buffer{opEnd}.op(opLocalGet, i).op(opLocalSet, i+1).raw(opCall, 0, opLocalGet, 0).op(opBrIf, uint32(n)-i-1)
	})
	return slices.Concat(buffer{opLoop, typeEmpty}, times(n, opBlock, typeEmpty), buffer{opLocalGet, 0}.op(opBrTable, uint32(n)),
		each(n+1, buffer{}.u32), arms, buffer{opEnd})
}

var shapes = []shape{
	{"arithmetic", func(n int) []byte {
		return function(0, buffer{opLocalGet, 0}, times(n, opLocalGet, 0, opI32Add), buffer{opFirstLoad, 0, 0, opDrop})
	}},
	{"loads", func(n int) []byte {
		return function(0, buffer{opLocalGet, 0}, times(n, opFirstLoad, 0, 0), buffer{opDrop})
	}},
	{"conversions", func(n int) []byte { return function(0, buffer{opLocalGet, 0}, times(n, 0xbe, 0xa9), buffer{opDrop}) }},
	{"vector conversions", func(n int) []byte {
		return function(0, buffer{opLocalGet, 0, opLocalGet, 0, prefixSIMD, 0x11}, times(n, prefixSIMD, 0xf9, 1), buffer{prefixSIMD, 0x0b, 0, 0})
	}},
	{"calls", func(n int) []byte { return function(0, times(n, opCall, 0)) }},
	{"indirect calls", func(n int) []byte { return function(0, times(n, opLocalGet, 0, opCallIndirect, 0, 0)) }},
	{"fills", func(n int) []byte {
		return function(0, times(n, opLocalGet, 0, opLocalGet, 0, opLocalGet, 0, prefixMisc, 11, 0))
	}},
	{"branches", func(n int) []byte { return function(0, diamonds(n)) }},
	{"exits", func(n int) []byte {
		return function(0, buffer{opBlock, typeEmpty}, times(n, opLocalGet, 0, opBrIf, 0), buffer{opEnd})
	}},
	{"empty blocks", func(n int) []byte { return function(0, times(n, opBlock, typeEmpty, opEnd)) }},
	{"loops", func(n int) []byte { return function(0, times(n, opLoop, typeEmpty, opLocalGet, 0, opBrIf, 0, opEnd)) }},
	{"nested loops", func(n int) []byte {
		return function(0, times(n, opLoop, typeEmpty), times(n, opLocalGet, 0, opBrIf, 0, opEnd))
	}},
	{"nested ifs", func(n int) []byte { return function(0, times(n, opLocalGet, 0, opIf, typeEmpty), times(n, opEnd)) }},
	{"switch", func(n int) []byte {
		return function(0, buffer{opLoop, typeEmpty}, times(n, opBlock, typeEmpty), buffer{opLocalGet, 0}.op(opBrTable, uint32(n)),
			each(n+1, buffer{}.u32), times(n, opEnd, opLocalGet, 0, opFirstLoad, 0, 0, opLocalSet, 0), buffer{opEnd})
	}},
	{"wide tables", func(n int) []byte {
		return function(0, times(n, buffer{opBlock, typeEmpty, opLocalGet, 0}.op(opBrTable, 9999).raw(times(10000, 0)...).raw(opEnd)...))
	}},
	{"live locals", func(n int) []byte { return function(n, setLocals(n), useLocals(n)) }},
	{"locals by branches", func(n int) []byte { return function(n, setLocals(n), diamonds(n), useLocals(n)) }},
	{"locals by calls", func(n int) []byte { return function(n, setLocals(n), times(n, opCall, 0), useLocals(n)) }},
	{"locals by merges", func(n int) []byte {
		return function(n, times(n, opBlock, typeEmpty), exits(n), setLocals(n), times(n, opEnd), useLocals(n))
	}},
	{"locals by loops", func(n int) []byte {
		return function(n, setLocals(n), times(n, opLoop, typeEmpty), useLocals(n), times(n, opLocalGet, 0, opBrIf, 0, opEnd))
	}},
	{"locals by breaks", func(n int) []byte {
		return function(n, setLocals(n), buffer{opBlock, typeEmpty}, times(n, opLocalGet, 0, opBrIf, 0), buffer{opEnd}, useLocals(n))
	}},
	{"locals in a switch", func(n int) []byte { return function(n, dispatch(n), useLocals(n)) }},
	{"rotating locals", func(n int) []byte {
		rotate := each(n, func(i uint32) buffer { return buffer{}.op(opLocalGet, i+1).op(opLocalSet, i) })
		return function(n, setLocals(n), buffer{opLoop, typeEmpty}, rotate, buffer{opLocalGet, 0, opBrIf, 0, opEnd})
	}},
	{"settling locals", func(n int) []byte {
		shift := each(n-1, func(i uint32) buffer { return buffer{}.op(opLocalGet, i+2).op(opLocalSet, i+1) })
		return function(n, buffer{opLoop, typeEmpty}, shift, buffer{opLocalGet, 0, opBrIf, 0, opEnd}, useLocals(n))
	}},
	{"operands by branches", func(n int) []byte {
		return function(0, each(n, load), diamonds(n), times(n-1, opI32Add), buffer{opFirstLoad, 0, 0, opDrop})
	}},
	{"addresses by branches", func(n int) []byte {
		return function(0, buffer{opLocalGet, 0}, times(n, opFirstLoad, 0, 0), buffer{opDrop}, diamonds(n))
	}},
	{"wide blocks", func(n int) []byte {
		return wideFunction(times(n, opBlock, 2, opLocalGet, 0, opBrIf, 0, opEnd))
	}},
	{"wide calls", func(n int) []byte {
		return wideFunction(times(n, opLocalGet, 0, opCallIndirect, 2, 0))
	}},
	{"wide types", wideTypes},
	{"wide imports", func(n int) []byte {
		return buffer(wideTypes(1)).section(sectionImport, buffer{}.u32(uint32(n)).raw(times(n, 1, 'a', 1, 'b', kindFunc, 0)...))
	}},
	{"globals by calls", func(n int) []byte { return sketch{globals: n, code: []buffer{times(n, opCall, 0)}}.encode() }},
	{"globals by functions", func(n int) []byte { return sketch{globals: maxGlobals, copies: n}.encode() }},
	{"locals by functions", func(n int) []byte { return sketch{locals: maxLocals - 1, copies: n}.encode() }},
	{"many nested loops", func(n int) []byte {
		return sketch{copies: n, code: []buffer{times(4000, opLoop, typeEmpty), times(4000, opLocalGet, 0, opBrIf, 0, opEnd)}}.encode()
	}},
	{"many functions", func(n int) []byte { return sketch{copies: n, code: []buffer{times(100, opCall, 0)}}.encode() }},
}

// largest finds the largest module of a shape that the guard accepts.
func (s shape) largest(t testing.TB) (n int, module []byte) {
	refused := func(n int) bool {
		_, err := read(t.Context(), s.build(n))
		return err != nil
	}
	for n = 1; !refused(2 * n); {
		n *= 2
	}
	step := max(n/32, 1)
	n += step * sort.Search(n/step, func(i int) bool { return refused(n + (i+1)*step) })
	return n, s.build(n)
}

// BenchmarkCompileWorst rewrites and compiles the largest accepted module of
// each shape. It takes minutes; use -benchtime 1x.
func BenchmarkCompileWorst(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			n, module := s.largest(b)
			runtime.GC()
			peak := watchHeap()
			for b.Loop() {
				r := wazero.NewRuntime(b.Context())
				must(r.CompileModule(b.Context(), rewrite(b, module)))(b)
				_ = r.Close(b.Context())
			}
			b.ReportMetric(float64(peak()>>20), "peak-MiB")
			b.ReportMetric(float64(n), "size")
			b.ReportMetric(float64(must(read(b.Context(), module))(b).totalCost()), "priced-ns")
		})
	}
}

// watchHeap samples the heap until the function that it returns is called.
func watchHeap() (peak func() uint64) {
	result := make(chan uint64)
	go func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for most := uint64(0); ; {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
			select {
			case result <- most:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() uint64 { return <-result }
}
