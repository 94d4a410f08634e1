package guard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

// Each guest recurses for ever, unless its argument is zero. Then it takes a path
// that should or should not count its frame.
func TestOnlyTheSpanIsCounted(t *testing.T) {
	const (
		recurse = `(drop (call $f (local.get 0)))`
		skip    = `(br_if 0 (i32.eqz (local.get 0)))`
		// stop traps, which leaves the stack counter as it was at that point.
		stop = `(drop (i32.div_u (i32.const 1) (local.get 0)))`
	)
	for _, tt := range []struct {
		name, code string
		counted    bool
	}{
		{"early return", `(block (br_if 0 (local.get 0))` + stop + `(return (i32.const 0)))` + recurse, false},
		{"skipped block", `(block ` + skip + recurse + `)` + stop, false},
		{"skipped loop", `(block ` + skip + `(loop ` + recurse + `(br 0)))` + stop, false},
		{"then", `(if (local.get 0) (then ` + recurse + `) (else ` + stop + `))`, false},
		{"else", `(drop (if (result i32) (i32.eqz (local.get 0)) (then ` + stop + `(i32.const 0)) (else (call $f (local.get 0)))))`, false},
		{"calls in both arms", `(if (local.get 0) (then ` + recurse + `) (else ` + stop + recurse + `))`, true},
		{"branch out", `(block (block ` + skip + recurse + `(br 1))` + stop + `)`, true},
		{"within a loop", `(loop (block ` + skip + recurse + `)` + stop + `)`, true},
		{"long way around", `(block ` + skip + recurse + `)` + strings.Repeat(stop, maxFree), true},
		{"many locals", `(local` + strings.Repeat(" i32", maxSpanLocals) + `) (block ` + skip + recurse + `)` + stop, true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			module := testenv.WAT(t, `(module (func $f (export "run") (param i32) (result i32) `+tt.code+` (i32.const 0)))`)
			g := instantiate(t, wazero.NewRuntimeConfig(), exportingStack(t, module))
			if _, err := g.call("run", 0); err == nil {
				t.Fatal("the guest did not trap")
			}
			if counted := g.ExportedGlobal("stack").Get() != maxStack; counted != tt.counted {
				t.Errorf("counted is %v, want %v", counted, tt.counted)
			}
			if _, err := g.call("run", 1); !errors.Is(err, LimitStack) {
				t.Errorf("got %.200v, want %v", err, LimitStack)
			}
		})
	}
}

func TestSpanTakesNoOperands(t *testing.T) {
	for _, code := range []string{
		`unreachable call $f`,
		`unreachable br_if 0 call $f`,
		`local.get 0 local.get 0 br_if 0 call $f`,
		`local.get 0 block end call $f`,
		`local.get 0 local.get 0 if (param i32) (result i32) call $f end`,
		`local.get 0 block (param i32) (result i32) drop block end local.get 0 call $f end`,
		`local.get 0 if (result i32 i32) local.get 0 call $f local.get 0 else unreachable end drop`,
	} {
		module := testenv.WAT(t, `(module (func $f (param i32) (result i32) `+code+`))`)
		instantiate(t, wazero.NewRuntimeConfig(), rewrite(t, module))
	}
}

// randomFlow returns statements that branch on the bits of local 0, and that
// record their path in local 1. Only labels in targets, by depth, are branched to.
func randomFlow(r *rand.Rand, targets []bool) string {
	var code strings.Builder
	inner := func(target bool) string { return randomFlow(r, append([]bool{target}, targets...)) }
	for range r.IntN(4) {
		bit := fmt.Sprintf("(i32.and (local.get 0) (i32.const %d))", 1<<r.IntN(4))
		depth := r.IntN(len(targets))
		switch kind := r.IntN(10); {
		case kind < 2 && len(targets) < 5:
			code.WriteString("(block " + inner(true) + ")")
		case kind < 4 && len(targets) < 5:
			code.WriteString("(if " + bit + "(then " + inner(true) + ") (else " + inner(true) + "))")
		case kind < 5 && len(targets) < 5:
			code.WriteString("(loop " + inner(false) + ")")
		case kind < 7 && targets[depth]:
			fmt.Fprintf(&code, "(br_if %d %s)", depth, bit)
		case kind == 7:
			code.WriteString("(if " + bit + "(then (return (local.get 1))))")
		case kind == 8:
			code.WriteString("(call $probe)")
		default:
			fmt.Fprintf(&code, "(local.set 1 (i32.rotl (local.get 1) (i32.const 5))) (local.set 1 (i32.xor (local.get 1) (i32.const %d)))", r.IntN(1000))
		}
	}
	return code.String()
}

func TestEveryCallIsCountedAndGivenBack(t *testing.T) {
	const functions = 2000
	r := rand.New(rand.NewPCG(1, 2))
	var source strings.Builder
	for i := range functions {
		fmt.Fprintf(&source, `(func (export "f%d") (param i32) (result i32) (local i32) %s (local.get 1))`, i, randomFlow(r, []bool{false}))
	}
	module := testenv.WAT(t, `(module (global $trap (mut i32) (i32.const 0))
		(func (export "arm") (global.set $trap (i32.const 1)))
		(func $probe (if (global.get $trap) (then unreachable)))`+source.String()+`)`)
	config := wazero.NewRuntimeConfigInterpreter()
	plain, g := original(t, config, module), instantiate(t, config, exportingStack(t, module))
	for _, armed := range []bool{false, true} {
		if armed {
			must(g.call("arm"))(t)
		}
		for i := range uint64(functions * 16) {
			name, bits, before := fmt.Sprintf("f%d", i/16), i%16, g.ExportedGlobal("stack").Get()
			got, err := g.call(name, bits)
			if counted := g.ExportedGlobal("stack").Get() != before; counted != (err != nil) || err != nil && !armed {
				t.Fatalf("%s(%d) ended with %v, and counted is %v", name, bits, err, counted)
			}
			if want := must(plain.call(name, bits))(t); err == nil && !slices.Equal(got, want) {
				t.Fatalf("%s(%d) = %v, want %v", name, bits, got, want)
			}
		}
	}
}
