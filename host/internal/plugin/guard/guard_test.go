package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

func only(id byte, body buffer) []byte { return buffer(header).section(id, body) }

// repeated is a module of one section that holds an item n times.
func repeated(id byte, n int, item ...byte) []byte {
	return only(id, buffer{}.u32(uint32(n)).raw(times(n, item...)...))
}

func TestWhatIsNotAModule(t *testing.T) {
	whole := function(0, buffer{opNop})
	tests := map[string]error{
		"":                        ErrEmpty,
		"#!/bin/sh":               ErrNotWasm,
		"\x00asm\x02\x00\x00\x00": ErrNotWasm,
		"\x00asm\x0d\x00\x01\x00": errComponent,
		"\x00as":                  errTruncated,
		"\x00asm\x01":             errTruncated,
		header + "\x01":           errTruncated,

		string(whole[:len(whole)-1]):  errTruncated,
		string(whole[:len(whole)-12]): errTruncated, // just before the code section
	}
	for module, want := range tests {
		_, inspectErr := Inspect([]byte(module))
		_, rewriteErr := Rewrite(t.Context(), []byte(module))
		if !errors.Is(inspectErr, want) || !errors.Is(rewriteErr, want) {
			t.Errorf("%.20q: got %v and %v, want %v", module, inspectErr, rewriteErr, want)
		}
	}
}

type refusal struct {
	module []byte
	want   string
}

func checkRefusals(t *testing.T, tests []refusal) {
	t.Helper()
	for i, tt := range tests {
		if _, err := Rewrite(t.Context(), tt.module); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("module %d: got %v, want %q", i, err, tt.want)
		}
	}
}

func TestProposalsAreRefusedByName(t *testing.T) {
	code := func(code ...byte) []byte { return function(0, code) }
	checkRefusals(t, []refusal{
		{repeated(sectionMemory, 1, 3, 1, 1), "threads"},
		{code(prefixAtomic, 3, 0), "threads"},
		{code(0x12, 0), "tail calls"},
		{code(0x1f, typeEmpty, 0, opEnd), "exceptions"},
		{repeated(sectionTag, 1, 0, 0), "exceptions"},
		{repeated(sectionType, 1, 0x5f, 0), "garbage-collected"},
		{code(prefixGC, 28), "garbage-collected"},
		{repeated(sectionType, 1, typeFunc, 1, 0x63, 0, 0), "typed function references"},
		{code(opRefNull, 0, opDrop), "typed function references"},
		{repeated(sectionTable, 1, 0x40, 0, typeFuncref, 0, 0, opRefNull, typeFuncref, opEnd), "typed function references"},
		{repeated(sectionMemory, 1, 4, 1), "64-bit"},
		{repeated(sectionMemory, 2, 0, 1), "multiple memories"},
		{code(opMemorySize, 1, opDrop), "multiple memories"},
		{code(opLocalGet, 0, opFirstLoad, 0x42, 1, 0, opDrop), "multiple memories"},
		{repeated(sectionMemory, 1, 8, 1, 0), "page sizes"},
		{code(prefixSIMD, 0x80, 2), "relaxed SIMD"},
		{code(prefixMisc, 19), "wide arithmetic"},
		{repeated(sectionGlobal, 1, typeI32, 0, opI32Const, 1, opI32Const, 1, opI32Add, opEnd), "extended constant"},
		{repeated(sectionImport, 1, 1, 'a', 1, 'b', kindTable, typeFuncref, 0, 0), "imported tables"},
	})
}

func TestOriginalCannotReachTheGuard(t *testing.T) {
	imports := func(namespace string) []byte {
		return testenv.WAT(t, fmt.Sprintf(`(module (import %q "yield" (func)))`, namespace))
	}
	checkRefusals(t, []refusal{
		{imports(Namespace), "reserved"},
		{imports(EnvNamespace), "reserved"},
		{rewrite(t, function(0)), "reserved"},
		{testenv.WAT(t, `(module (func (export "foundry:init")))`), "reserved"},
		{testenv.WAT(t, `(module (func (export "hs_init")))`), "two i32"},
		// Each of these would be valid once the guard had made its additions.
		{function(0, buffer{opI32Const, 1, opGlobalSet, 0}), "unknown global 0"},
		{repeated(sectionExport, 1, 1, 'g', kindGlobal, 0), "invalid module"},
		{function(0, buffer{opCall, 2}), "unknown function 2"},
		{function(0, buffer{opLocalGet, 1, opDrop}), "unknown local 1"},
		{function(0, buffer{opBr, 1}), "unknown label 1"},
		{function(0, buffer{opBlock, 3, opEnd}), "unknown type 3"},
		{function(0, buffer{opRefFunc, 0, opDrop}), "undeclared function"},
		{function(0, buffer{opEnd, opNop}), "stray bytes"},
		{function(0, buffer{opI32Add}), "invalid module"},
		// wazero would run the sixteen bytes of this v128.const as instructions.
		{function(0, buffer{prefixSIMD, 0x8c, 0}, times(16, opNop), buffer{opDrop}), "padded"},
	})
}

func TestCompileBombsAreRefusedByName(t *testing.T) {
	huge := buffer{}.u32(1<<32 - 1)
	checkRefusals(t, []refusal{
		{only(sectionType, huge), "4294967295 types declared in 0 bytes"},
		{only(sectionImport, huge), "imports declared"},
		{only(sectionFunction, huge), "functions declared"},
		{only(sectionGlobal, huge), "globals declared"},
		{only(sectionExport, huge), "exports declared"},
		{only(sectionCode, huge), "functions declared"},
		{repeated(sectionElement, 1, buffer{1, 0}.raw(huge...)...), "elements declared"},
		{repeated(sectionData, 1, buffer{1}.raw(huge...)...), "cut short"},
		{repeated(sectionType, maxTypes+1, typeFunc, 0, 0), "too many types"},
		{repeated(sectionType, 1, buffer{typeFunc}.sized(times(maxParams+1, typeI32)).raw(0)...), "too many parameters"},
		{repeated(sectionImport, maxImports+1, 0), "too many imports"},
		{repeated(sectionFunction, maxFunctions+1, 0), "too many functions"},
		{repeated(sectionTable, maxTables+1, typeFuncref, 0, 0), "too many tables"},
		{repeated(sectionTable, 2, buffer{typeFuncref, 0}.u32(maxTableElements/2+1)...), "too many table elements"},
		{repeated(sectionGlobal, maxGlobals+1, 0), "too many globals"},
		{repeated(sectionExport, maxExports+1, 0), "too many exports"},
		{repeated(sectionExport, 1, buffer{}.sized(times(maxNameBytes+1, 'a'))...), "too many bytes in a name"},
		{repeated(sectionElement, maxSegments+1, 0), "too many element segments"},
		{repeated(sectionData, maxSegments+1, 1, 0), "too many data segments"},
		{buffer(header).raw(times(maxCustomSections+1, sectionCustom, 1, 0)...), "too many custom sections"},
		{function(1 << 30), "too many locals"},
		{sketch{locals: maxLocals - 1, copies: 1000}.encode(), "too many locals in all functions"},
		{function(0, times(maxFunctionBytes, opNop)), "too many bytes"},
		{function(0, times(maxNesting, opBlock, typeEmpty)), "too many nested blocks"},
		{function(0, times(maxBlocks, opUnreachable)), "too many basic blocks"},
		{function(0, times(maxOperands+1, opI32Const, 0)), "too many operands"},
		{function(0, buffer{opBrTable}.sized(times(maxBranchTable+1, 0))), "too many labels"},
		{function(5000, setLocals(5000), diamonds(5000), useLocals(5000)), "function 1: it would take too long"},
		{sketch{globals: maxGlobals, code: []buffer{times(10_000, opCall, 0)}}.encode(), "function 1: it would take too long"},
		{wideTypes(maxTypes), "the module would take too long"},
		{sketch{globals: maxGlobals, copies: 200_000}.encode(), "the module would take too long"},
	})
}

func TestValidatorPanicBecomesAnError(t *testing.T) {
	// A call to a function of a type that does not exist. The guard's own
	// reading would refuse it first.
	module := only(sectionType, buffer{1, typeFunc, 0, 0})
	module = buffer(module).section(sectionFunction, buffer{2, 0, 9}).
		section(sectionCode, buffer{2, 4, 0, opCall, 1, opEnd, 2, 0, opEnd})
	if err := validate(t.Context(), module); err == nil || !strings.Contains(err.Error(), "validator failed") {
		t.Errorf("got %v, want a recovered panic", err)
	}
}

func TestVersionFollowsTheOutput(t *testing.T) {
	sum := sha256.New()
	for _, s := range shapes {
		sum.Write(rewrite(t, s.build(2)))
	}
	sum.Write(rewrite(t, function(0, buffer{opLocalGet, 0, opIf, typeEmpty, opCall, 0, opEnd})))
	// A hollow form has no code to tell two versions' native code apart by.
	resumable := rewrite(t, likeGo(t, "", "(loop)"))
	sum.Write(resumable)
	sum.Write(must(Hollow(resumable))(t))
	sum.Write(rewrite(t, tabled(t)))
	const want = "6 62f23f14a85329be"
	if got := fmt.Sprintf("%d %.8x", Version, sum.Sum(nil)); got != want {
		t.Errorf("got %q, want %q; raise Version unless only the shapes have changed", got, want)
	}
}

func TestRewriteHonoursItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Rewrite(ctx, function(0)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}

func TestInspectBeforeAndAfter(t *testing.T) {
	module := buffer(testenv.WAT(t, `(module
		(import "extism:host/env" "alloc" (func (param i64) (result i64)))
		(import "other" "g" (global i32))
		(memory (export "memory") 3)
		(func (export "_initialize"))
		(func (export "run") (param f32) (result i32) (global.get 0)))`))
	for _, name := range []string{".debug_info", "sourceMappingURL", "producers"} {
		module = module.section(sectionCustom, buffer{}.name(name))
	}
	want := Info{
		Imports: []Import{
			{"extism:host/env", "alloc", "func", []byte{typeI64}, []byte{typeI64}},
			{"other", "g", "global", nil, nil},
		},
		Exports: []Export{
			{"memory", "memory", nil, nil},
			{"_initialize", "func", nil, nil},
			{"run", "func", []byte{typeF32}, []byte{typeI32}},
		},
		CustomSections: []string{".debug_info", "sourceMappingURL", "producers"},
		MemoryPages:    3,
	}
	if got := must(Inspect(module))(t); !reflect.DeepEqual(got, want) {
		t.Errorf("original: got %v, want %v", got, want)
	}
	want.Imports[0].Module = EnvNamespace
	want.Imports = append(want.Imports,
		Import{Namespace, YieldFunc, "func", nil, nil}, Import{Namespace, ExceededFunc, "func", []byte{typeI32}, nil})
	want.Exports = append(slices.Delete(want.Exports, 1, 2), Export{InitExport, "func", nil, nil})
	want.CustomSections = []string{"producers", "name"}
	if got := must(Inspect(rewrite(t, module)))(t); !reflect.DeepEqual(got, want) {
		t.Errorf("rewritten: got %v, want %v", got, want)
	}
}

func TestStackTracesKeepTheirNames(t *testing.T) {
	g := guarded(t, testenv.WAT(t, `(module $shop (import "test" "tick" (func $tick))
		(func $unused) (func $inner unreachable) (func $outer (export "run") (call $inner)))`, "--debug-names"))
	if _, err := g.call("run"); err == nil || !strings.HasSuffix(err.Error(), "shop.inner()\n\tshop.outer()") {
		t.Errorf("got %v, want inner called by outer", err)
	}
}

func TestBadNamesAreDropped(t *testing.T) {
	names := buffer{}.name(nameSection).section(subsectionFunctions, buffer{}.u32(1<<32-1))
	g := guarded(t, buffer(function(0)).section(sectionCustom, names))
	if name := g.ExportedFunction("run").Definition().Name(); name != "" {
		t.Errorf("got the name %q", name)
	}
}
