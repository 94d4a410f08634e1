package main_test

import (
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

const oneTool = `{"abi":1,"tools":[{"name":"trip"}]}`

// manifestModule returns a module that has this manifest, and traps on every call.
func manifestModule(t *testing.T, manifest string) string {
	t.Helper()
	var data strings.Builder
	for _, b := range []byte(manifest) {
		fmt.Fprintf(&data, `\%02x`, b)
	}
	return string(testenv.WAT(t, fmt.Sprintf(`(module
		(import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
		(import "extism:host/env" "store_u8" (func $store (param i64 i32)))
		(import "extism:host/env" "output_set" (func $output (param i64 i64)))
		(memory (export "memory") 1)
		(data (i32.const 0) "%s")
		(func (export "foundry_call") (result i32) unreachable)
		(func (export "foundry_manifest") (result i32) (local $block i64) (local $i i32)
			(local.set $block (call $alloc (i64.const %[2]d)))
			(loop $copy
				(call $store (i64.add (local.get $block) (i64.extend_i32_u (local.get $i))) (i32.load8_u (local.get $i)))
				(br_if $copy (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const %[2]d))))
			(call $output (local.get $block) (i64.const %[2]d))
			(i32.const 0)))`, &data, len(manifest))))
}

func TestBadModuleGetsOneSentenceWithCauseAndRemedy(t *testing.T) {
	t.Parallel()
	fixed := func(content string) func(*testing.T) string { return func(*testing.T) string { return content } }
	wat := func(source string) func(*testing.T) string {
		return func(t *testing.T) string { return string(testenv.WAT(t, source)) }
	}
	for name, c := range map[string]struct {
		content       func(*testing.T) string
		cause, remedy string
	}{
		"missing":   {nil, "does not exist", "give the path"},
		"empty":     {fixed(""), "empty", "-buildmode=c-shared"},
		"text":      {fixed("<html>404</html>"), "not", "give a .wasm file"},
		"component": {fixed("\x00asm\x0d\x00\x01\x00"), "component", "wasip1"},
		"truncated": {func(t *testing.T) string {
			return string(testenv.GoPlugin(t, packages["kit"])[:100_000])
		}, "cut short", "again"},
		"command": {func(t *testing.T) string {
			return string(testenv.GoCommand(t, "./testdata/command"))
		}, "Go command", "-buildmode=c-shared"},
		"newer":   {func(t *testing.T) string { return manifestModule(t, `{"abi":2}`) }, "ABI", "upgrade Foundry"},
		"garbled": {func(t *testing.T) string { return manifestModule(t, `not json`) }, "manifest", "docs/abi.md"},
		"import":  {wat(`(module (import "env" "launch" (func)) (func (export "f")))`), `"launch" from "env"`, "WASI"},
		"library": {wat(`(module (memory (export "memory") 1) (func (export "f")))`), "not a plugin", "sdk.Register"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			if c.content != nil {
				p.write("bad.wasm", c.content(t))
			}
			for _, args := range [][]string{{"run", "bad.wasm", "-p", "Hi"}, {"inspect", "bad.wasm"}, {"call", "bad.wasm", "tool"}} {
				r := p.run(args...).exits(2).notes("bad.wasm", c.cause, c.remedy)
				if r.stdout != "" || strings.Count(r.stderr, "\n") != 1 {
					t.Errorf("want one line from %s", r)
				}
			}
		})
	}
}

func TestFolderThatIsNoPluginSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("notes/readme.txt", "")
	p.write("loose/main.go", "package main\n\nimport _ \"foundry/sdk\"\n\nfunc main() {}\n")

	p.run("inspect", "notes").exits(2).notes("no Go files")
	p.run("inspect", "loose").exits(2).notes("go.mod", "replace foundry")
	p.run("run", "what is the time").exits(2).notes("put -p before it")
}

func TestTrapBecomesAnErrorForTheModel(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("trap.wasm", manifestModule(t, oneTool))

	results, _ := p.try([]string{"trap.wasm"}, "trip", "trip")

	for _, result := range results {
		contains(t, result, "trapped", "unreachable")
	}
}

func TestModuleThatSpinsAtStartIsStopped(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("spin.wasm", string(testenv.WAT(t, `(module (memory (export "memory") 1)
		(func (export "foundry_call") (result i32) (i32.const 0))
		(func (export "foundry_manifest") (result i32) (loop $ever (br $ever)) (i32.const 0)))`)))
	p.configure("[plugins.spin]\nsource = 'spin.wasm'\nload_timeout = '100ms'")

	p.run("inspect", "spin").exits(2).notes("foundry.toml:2:", "longer than 100ms", "load_timeout")
}
