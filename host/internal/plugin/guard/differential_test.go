package guard

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func TestRealGuestsGiveTheSameResults(t *testing.T) {
	// Running deep again finds the Go guest's own stack already grown, so that
	// nothing unwinds the native one on the way down.
	extra := map[string][]workload{
		"go": {{"goroutines", 3_000}, {"nested", 1_000}, {"nested", 1_000}, {"deep", 10_000}, {"deep", 10_000}},
		"c":  {{"deep", 50_000}},
	}
	for _, lang := range realGuests {
		t.Run(lang.name, func(t *testing.T) {
			t.Parallel()
			module := lang.build(t)
			plain := original(t, wazero.NewRuntimeConfig(), module)
			checked := instantiate(t, wazero.NewRuntimeConfig(), exportingStack(t, module))
			must(checked.call(InitExport))(t)
			for _, w := range slices.Concat(lang.workloads, extra[lang.name]) {
				want, got := must(plain.call(w.export, w.size))(t), must(checked.call(w.export, w.size))(t)
				if uint32(got[0]) != uint32(want[0]) {
					t.Errorf("%s(%d) = %d; the original gives %d", w.export, w.size, got[0], want[0])
				}
				if left := checked.ExportedGlobal("stack").Get(); left != maxStack {
					t.Errorf("after %s the stack counter is %d, want %d", w.export, left, maxStack)
				}
			}
		})
	}
}

// exportingStack rewrites a module so that a test can read its stack counter.
func exportingStack(t *testing.T, original []byte) []byte {
	m := must(read(t.Context(), original))(t)
	m.Exports = append(m.Exports, Export{Name: "stack"})
	m.exportRefs = append(m.exportRefs, exportRef{kindGlobal, m.stackGlobal()})
	return m.guarded()
}

// TestExtismModulesGiveTheSameResults runs every export of the SDK's own test
// modules under the SDK. They are granted no host and no folder.
func TestExtismModulesGiveTheSameResults(t *testing.T) {
	dir := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/extism/go-sdk").Output())(t)
	files := must(filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "wasm", "*.wasm")))(t)
	if len(files) < 20 {
		t.Fatalf("found only %d modules", len(files))
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			module := []byte(readFile(t, file))
			info := must(Inspect(module))(t)
			want := transcript(t, module, info)
			got := transcript(t, onStockKernel(t, rewrite(t, module)), info)
			if got != want {
				t.Errorf("got\n%s\nthe original gives\n%s", got, want)
			}
		})
	}
}

// onStockKernel points a guarded module back at the SDK's own functions.
func onStockKernel(t *testing.T, module []byte) []byte {
	o := must(readOutline(module, 3))(t)
	var imports vector
	for i, imp := range o.Imports {
		switch imp.Module {
		case extismNamespace:
			t.Errorf("%s still comes from %s", imp.Name, imp.Module)
		case EnvNamespace:
			imp.Module = extismNamespace
		}
		imports.add(buffer{}.name(imp.Module).name(imp.Name).raw(o.importDescs[i]...))
	}
	o.sections[sectionImport] = imports.encode()
	return assemble(&o.sections, 0)
}

// echoes stands in for the imports that the SDK lacks. Each returns its first
// argument, if it returns anything.
func echoes(info Info) (functions []extism.HostFunction) {
	for _, imp := range info.Imports {
		if imp.Module != extismNamespace && imp.Module != "wasi_snapshot_preview1" {
			f := extism.NewHostFunctionWithStack(imp.Name, func(context.Context, *extism.CurrentPlugin, []uint64) {},
				imp.Params, imp.Results)
			f.SetNamespace(imp.Module)
			functions = append(functions, f)
		}
	}
	return functions
}

// transcript is all that can be seen of calling each export of the original.
func transcript(t *testing.T, module []byte, original Info) string {
	var out strings.Builder
	manifest := extism.Manifest{
		Wasm:   []extism.Wasm{extism.WasmData{Data: module}},
		Config: map[string]string{"thing": "hello", "greeting": "hello", "duration": "0"},
	}
	config := extism.PluginConfig{EnableWasi: true, RuntimeConfig: wazero.NewRuntimeConfigInterpreter()}
	compiled := must(extism.NewCompiledPlugin(t.Context(), manifest, config, echoes(must(Inspect(module))(t))))(t)
	defer func() { _ = compiled.Close(t.Context()) }()
	for _, exp := range original.Exports {
		if exp.Kind != "func" || len(exp.Params) > 0 || isInitializer(exp) {
			continue
		}
		streams := wazero.NewModuleConfig().WithStdout(&out).WithStderr(&out)
		plugin := must(compiled.Instance(t.Context(), extism.PluginInstanceConfig{ModuleConfig: streams}))(t)
		if plugin.FunctionExists(InitExport) && exp.Name != "_start" {
			if _, _, err := plugin.Call(InitExport, nil); err != nil {
				t.Fatal(err)
			}
		}
		status, output, err := plugin.Call(exp.Name, []byte("hello, world"))
		fmt.Fprintf(&out, "%s: %d %q %s\n", exp.Name, status, output, firstLine(err))
	}
	if out.Len() == 0 {
		t.Error("the module has no export to call")
	}
	return out.String()
}
