package guard

import (
	"context"
	"os/exec"
	"testing"

	"github.com/tetratelabs/wazero"

	"foundry/host/internal/testenv"
)

// checkRewrite holds for any input: nothing panics, and an accepted module's
// guarded form can be inspected and compiled.
func checkRewrite(t *testing.T, module []byte) {
	_, inspectErr := Inspect(module)
	out, err := Rewrite(t.Context(), module)
	if err != nil {
		return
	}
	if inspectErr != nil {
		t.Fatalf("Rewrite accepts what Inspect refuses: %v", inspectErr)
	}
	must(Inspect(out))(t)
	runtime := wazero.NewRuntime(t.Context())
	defer func() { _ = runtime.Close(context.Background()) }()
	must(runtime.CompileModule(t.Context(), out))(t)
}

func FuzzRewrite(f *testing.F) {
	f.Add([]byte(header))
	if _, err := exec.LookPath("wat2wasm"); err == nil {
		f.Add(testenv.WAT(f, readFile(f, "testdata/constructs.wat"), "--debug-names"))
	}
	for _, s := range shapes {
		if module := s.build(2); len(module) < 4096 {
			f.Add(module)
		}
	}
	f.Fuzz(checkRewrite)
}

// FuzzCode varies one function's code within a sound module, where changes to a
// whole module would mostly break its framing.
func FuzzCode(f *testing.F) {
	f.Add([]byte(times(2, opLoop, typeEmpty).raw(exits(3)...).raw(opCall, 0, opEnd, opReturn, opEnd)))
	f.Add([]byte(setLocals(3).raw(diamonds(2)...).raw(useLocals(3)...)))
	f.Add([]byte(times(3, opGlobalGet, 0).raw(prefixMisc, 11, 0, opRefFunc, 1, opDrop)))
	f.Add([]byte{opUnreachable, prefixSIMD, 0x54, 0, 0, 0, prefixSIMD, 0x80, 1, opBrTable, 1, 0, 0})
	f.Fuzz(func(t *testing.T, code []byte) {
		checkRewrite(t, sketch{globals: 1, locals: 3, code: []buffer{code}}.encode())
	})
}
