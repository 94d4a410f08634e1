package guard

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

// Each guest would run for ever, or nearly, and counts its steps in $steps.
// The host stops it at its third yield, by when it may have taken only so many.
func TestGuestsYieldWithinAQuantum(t *testing.T) {
	const step = `(global.set $steps (i32.add (global.get $steps) (i32.const 1)))`
	forever := func(body string) string { return `(func (export "run") (loop ` + step + body + ` (br 0)))` }
	var tree strings.Builder
	for i := range 60 {
		fmt.Fprintf(&tree, "(func $f%d (call $f%d) (call $f%[2]d))", i, i+1)
	}
	tests := []struct {
		name, funcs string
		steps       uint64 // that one quantum pays for
	}{
		{"spin", forever(""), quantum / 4},
		{"spin by br_table", `(func (export "run") (loop ` + step + `(br_table 0 0 (i32.const 1))))`, quantum / 4},
		{"loop with a parameter", `(func (export "run") (i32.const 0) (loop (param i32) ` + step + `(br 0)))`, quantum / 4},
		{"long loop body", forever(strings.Repeat(step, 80_000)), quantum / 4},
		{"long arm of an if", forever(`(if (i32.const 0) (then) (else ` + strings.Repeat(step, 1000) + `))`), quantum / 4},
		{"long leaf", `(func $leaf ` + strings.Repeat(step, 1000) + `)` + forever(`(call $leaf)`), quantum / 4},
		{"call tree", tree.String() + `(func $f60 ` + step + `) (export "run" (func $f0))`, quantum / fuelCall},
		{"recursion", `(func $f (param i32) ` + step + `(if (local.get 0) (then
			(call $f (i32.sub (local.get 0) (i32.const 1))) (call $f (i32.sub (local.get 0) (i32.const 1))))))
			(func (export "run") (call $f (i32.const 60)))`, quantum / fuelCall},
		{"base cases", `(func $f (param i32) (if (local.get 0) (then (call $f (i32.const 0))) (else ` + step + `)))` +
			forever(strings.Repeat(`(call $f (i32.const 0))`, 20)), quantum / fuelCall},
		{"long base case", `(func $f (param i32) (if (local.get 0) (then (call $f (i32.const 0))) (else ` + strings.Repeat(step, 100) + `)))` +
			forever(`(call $f (i32.const 0))`), quantum / 4},
		{"memory.fill", forever(`(memory.fill (i32.const 0) (i32.const 0) (i32.const 0x100000))`), 2},
		{"short memory.fill", forever(`(memory.fill (i32.const 0) (i32.const 0) (i32.const 4096))`), quantum / 512},
		{"memory.copy", forever(`(memory.copy (i32.const 0) (i32.const 1) (global.get $length))`), 4},
		{"memory.init", `(data $d "` + strings.Repeat("x", 1<<16) + `")` +
			forever(`(memory.init $d (i32.const 0) (i32.const 0) (i32.const 0x10000))`), 32},
		{"memory.grow", forever(`(drop (memory.grow (i32.const 1)))`), 1},
		{"table.fill", forever(`(table.fill 0 (i32.const 1) (ref.null func) (global.get $length))`), 1},
		{"table.copy", forever(`(table.copy (i32.const 1) (i32.const 2) (global.get $length))`), 1},
		{"table.init", `(elem $e func` + strings.Repeat(" $tick", 1<<13) + `)` +
			forever(`(table.init $e (i32.const 0) (i32.const 0) (i32.const 0x2000))`), 64},
		{"table.grow", forever(`(drop (table.grow 0 (ref.null func) (i32.const 1)))`), 1},
		{"import", forever(`(call $tick)`), 1},
		{"import in a table", forever(`(call_indirect (i32.const 0))`), 1},
		{"import by ref.func", forever(`(table.set 0 (i32.const 1) (ref.func $tick)) (call_indirect (i32.const 1))`), 1},
		{"accessor", forever(`(drop (call $load (i64.const 0)))`), quantum / fuelAccessor},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			g := guarded(t, testenv.WAT(t, `(module
				(import "test" "tick" (func $tick))
				(import "extism:host/env" "load_u64" (func $load (param i64) (result i64)))
				(memory 16) (table 600000 funcref) (elem (i32.const 0) $tick)
				(global $steps (export "steps") (mut i32) (i32.const 0))
				(global $length i32 (i32.const 0x80000))`+tt.funcs+`)`))
			g.stopAt = 3
			if _, err := g.call("run"); !errors.Is(err, errStopped) {
				t.Fatalf("got %v, want the guest stopped", err)
			}
			if steps, most := g.ExportedGlobal("steps").Get(), 3*(tt.steps+1)*21/20; steps == 0 || steps > most {
				t.Errorf("took %d steps, want 1 to %d", steps, most)
			}
		})
	}
}

func TestReexportedImportYields(t *testing.T) {
	g := guarded(t, testenv.WAT(t, `(module (import "test" "tick" (func $tick)) (export "run" (func $tick)))`))
	g.stopAt = 1
	if _, err := g.call("run"); !errors.Is(err, errStopped) || g.ticks != 0 {
		t.Errorf("got %v after %d calls, want the guest stopped before any", err, g.ticks)
	}
}

// Unguarded, this would hang the process at the first collection.
func TestCollectorRunsWhileAGuestSpins(t *testing.T) {
	g := guarded(t, testenv.WAT(t, `(module (memory 1)
		(func (export "run") (i32.store (i32.const 4) (i32.const 1)) (loop (br_if 0 (i32.eqz (i32.load (i32.const 0)))))))`))
	done := make(chan error)
	go func() {
		_, err := g.call("run")
		done <- err
	}()
	for started := uint32(0); started == 0; runtime.Gosched() {
		started, _ = g.Memory().ReadUint32Le(4)
	}
	runtime.GC()
	g.Memory().WriteUint32Le(0, 1)
	if err := <-done; err != nil || g.yields == 0 {
		t.Errorf("got %v after %d yields", err, g.yields)
	}
}

func TestStartFunctionWaitsForInit(t *testing.T) {
	module := testenv.WAT(t, `(module (func $spin (loop (br 0))) (start $spin))`)
	g := instantiate(t, wazero.NewRuntimeConfig(), rewrite(t, module))
	g.stopAt = 1
	if _, err := g.call(InitExport); !errors.Is(err, errStopped) {
		t.Errorf("got %v, want the guest stopped", err)
	}
}

func TestInitRunsInitializersInOrder(t *testing.T) {
	const (
		start   = `(func $start (call $note (i32.const 1))) (start $start)`
		reactor = `(func (export "_initialize") (call $note (i32.const 2)))`
		ctors   = `(func (export "__wasm_call_ctors") (result i32) (call $note (i32.const 3)) (i32.const 0))`
		haskell = `(func (export "hs_init") (param i32 i32) (call $note (i32.add (i32.const 4) (i32.or (local.get 0) (local.get 1)))))`
	)
	for want, funcs := range map[uint64]string{
		0:   "",
		124: haskell + ctors + reactor + start,
		13:  ctors + start,
		3:   `(func (export "_initialize") (param i32) unreachable)` + ctors,
	} {
		g := guarded(t, testenv.WAT(t, `(module (global $order (export "order") (mut i32) (i32.const 0))
			(func $note (param i32) (global.set $order (i32.add (local.get 0) (i32.mul (global.get $order) (i32.const 10)))))`+funcs+`)`))
		if got := g.ExportedGlobal("order").Get(); got != want {
			t.Errorf("ran %d, want %d", got, want)
		}
		if left := g.ExportedFunctionDefinitions(); len(left) != 1 {
			t.Errorf("exports %v, want only %s", left, InitExport)
		}
	}
}

func TestTablesStopAtTheCap(t *testing.T) {
	g := guarded(t, testenv.WAT(t, `(module (table $a 10 funcref) (table $b 0 0x7fffffff externref) (table 5 5 funcref)
		(func (export "a") (param i32) (result i32) (table.grow $a (ref.null func) (local.get 0)))
		(func (export "b") (param i32) (result i32) (table.grow $b (ref.null extern) (local.get 0))))`))
	total := 15
	for _, name := range []string{"a", "b"} {
		for n := 1 << 24; n > 0; n /= 2 {
			if int32(must(g.call(name, uint64(n)))(t)[0]) != -1 {
				total += n
			}
		}
	}
	if total > maxTableElements || total < maxTableElements-1 {
		t.Errorf("the tables grew to %d elements, want %d", total, maxTableElements)
	}
}

// allocated returns the bytes that f takes from Go's heap, where wazero keeps a
// guest's native stack.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRunawayRecursionTakesBoundedStack(t *testing.T) {
	recurse, nothing := buffer{opLocalGet, 0, opCall, 1}, buffer{opCall, 0}
	vectors := each(500, func(i uint32) buffer { return buffer{opLocalGet, 0, prefixSIMD, 0, 0}.u32(i) })
	for name, module := range map[string][]byte{
		"small frames":   function(0, recurse),
		"within a loop":  function(0, buffer{opLoop, typeEmpty}, recurse, buffer{opEnd}),
		"many locals":    function(2000, setLocals(2000), recurse, useLocals(2000)),
		"reused locals":  function(10, times(200, slices.Concat(setLocals(10), nothing, useLocals(10))...), recurse),
		"deep operands":  function(0, each(2000, load), recurse, times(1999, opI32Add), buffer{opCall, 1}),
		"vectors":        function(0, buffer{opLocalGet, 0}, vectors, recurse, times(499, prefixSIMD, 0x51), buffer{prefixSIMD, 0x0b, 0, 0}),
		"indirect calls": function(0, buffer{opLocalGet, 0, opIf, typeEmpty}, times(2000, opLocalGet, 0, opCallIndirect, 0, 0), buffer{opEnd}, recurse),
		"switch":         function(100, dispatch(100), recurse, useLocals(100)),
		"late span": function(60, setLocals(60), buffer{opBlock, typeEmpty, opLocalGet, 0, opBrIf, 0, opLoop, typeEmpty, opEnd}, exits(1), setLocals(60),
			buffer{opLoop, typeEmpty}, recurse, buffer{opEnd}, exits(1), setLocals(60), buffer{opEnd}, useLocals(60)),
		"merges": function(60, times(60, opBlock, typeEmpty), exits(60), setLocals(60), times(60, opEnd, opCall, 0), recurse, useLocals(60)),
	} {
		t.Run(name, func(t *testing.T) {
			g := guarded(t, module)
			var err error
			// A stack that doubles allocates up to four times its use in all.
			if n := allocated(func() { _, err = g.call("run", 0) }); n > 4*maxStack {
				t.Errorf("allocated %d MiB", n>>20)
			}
			if !errors.Is(err, LimitStack) {
				t.Errorf("got %.200v, want %v", err, LimitStack)
			}
		})
	}
}

func TestEveryExitGivesItsFrameBack(t *testing.T) {
	module := testenv.WAT(t, readFile(t, "testdata/constructs.wat"))
	g := instantiate(t, wazero.NewRuntimeConfig(), exportingStack(t, module))
	for n := range uint64(4) {
		must(g.call("exits", n))(t)
		if left := g.ExportedGlobal("stack").Get(); left != maxStack {
			t.Fatalf("after exit %d the stack counter is %d, want %d", n, left, maxStack)
		}
	}
}

func TestRefFuncTakesNoHostMemory(t *testing.T) {
	g := guarded(t, testenv.WAT(t, `(module (table 1 funcref)
		(func $run (export "run") (loop (table.set 0 (i32.const 0) (ref.func $run)) (br 0))))`))
	g.stopAt = 20
	var err error
	if n := allocated(func() { _, err = g.call("run") }); n > 1<<20 || !errors.Is(err, errStopped) {
		t.Errorf("got %v after allocating %d bytes", err, n)
	}
}
