package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"
	wasm "github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"foundry/host/internal/plugin/guard"
)

const goBuildCommand = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"

// withRemedy completes the guard's errors that state only a cause.
func withRemedy(err error) error {
	if errors.Is(err, guard.ErrEmpty) || errors.Is(err, guard.ErrNotWasm) {
		return fmt.Errorf("%w; give a .wasm file built with %s, or the plugin's source folder", err, goBuildCommand)
	}
	return err
}

// withDataRemedy completes the error of a module that did not run. One that is cut
// short just after its code is still valid, and has only lost its data.
func withDataRemedy(module []byte, err error) error {
	const headerBytes, codeSection = 8, 10
	var last byte
	for rest := module[headerBytes:]; len(rest) > 0; { // the guard has checked these sizes
		size, n := binary.Uvarint(rest[1:])
		last, rest = rest[0], rest[1+n+int(size):]
	}
	if last != codeSection {
		return err
	}
	return fmt.Errorf("it has no data and does not run, so it may be cut short; build or download it again (%w)", err)
}

// checkInterface finds which dialect a module speaks, and refuses one that could not run here.
func checkInterface(module []byte, info guard.Info, limits Limits) (dialect, error) {
	err := checkTarget(module, info)
	for _, imported := range info.Imports {
		if err == nil {
			err = checkImport(imported)
		}
	}
	if err := cmp.Or(err, checkMemory(info, limits)); err != nil {
		return nil, err
	}
	return dialectOf(info)
}

func exportsFunction(info guard.Info, name string) bool {
	return slices.ContainsFunc(info.Exports, func(e guard.Export) bool { return e.Name == name && e.Kind == "func" })
}

// checkTarget refuses a module that was built for another purpose, whose other faults follow from that.
func checkTarget(module []byte, info guard.Info) error {
	importsFrom := func(prefix string) bool {
		return slices.ContainsFunc(info.Imports, func(i guard.Import) bool { return strings.HasPrefix(i.Module, prefix) })
	}
	switch {
	case importsFrom("gojs"):
		return fmt.Errorf("it was built with GOOS=js, for a browser; build it with %s", goBuildCommand)
	case importsFrom("__wbindgen"):
		return errors.New("it uses wasm-bindgen, which needs JavaScript; turn off the js or wasm-bindgen feature of the crate that brings it in (cargo tree -i wasm-bindgen names it)")
	case len(info.Exports) == 0:
		return errors.New("it exports nothing, so it may be cut short; build or download it again")
	case exportsFunction(info, "_start") && !exportsFunction(info, "_initialize") && madeByGo(module, info):
		return fmt.Errorf("it is a Go command, built without -buildmode=c-shared; build it with %s", goBuildCommand)
	}
	return nil
}

func checkMemory(info guard.Info, limits Limits) error {
	if need := int64(info.MemoryPages) * pageSize; need > int64(limits.MemoryMiB)<<20 {
		return fmt.Errorf("it starts with %d MiB of memory, over its limit of %d MiB; raise memory_mib for the plugin in foundry.toml", need>>20, limits.MemoryMiB)
	}
	return nil
}

func dialectOf(info guard.Info) (dialect, error) {
	exports := func(name string) bool { return exportsFunction(info, name) }
	for _, d := range dialects {
		if describe, _, _ := d.describe(); exports(describe) && exports(d.callExport()) {
			return d, checkExports(info.Exports, describe, d.callExport())
		}
	}
	if exports(exportManifest) {
		return nil, fmt.Errorf("it exports %s but not %s; export both, as docs/abi.md describes", exportManifest, exportCall)
	}
	if exports(exportCall) {
		return nil, fmt.Errorf("it exports %s but not %s; export both, as docs/abi.md describes", exportCall, exportManifest)
	}
	return nil, fmt.Errorf("it is not a plugin, since it does not export %s and %s; in Go, import foundry/sdk and call sdk.Register from init, and for other languages see docs/abi.md", exportManifest, exportCall)
}

// madeByGo tells Go's own toolchain from TinyGo and Rust, whose commands can be
// called without _start. Link flags remove the build id, but not the producer.
func madeByGo(module []byte, info guard.Info) bool {
	return slices.Contains(info.CustomSections, "go:buildid") || bytes.Contains(module, []byte("\x0eGo cmd/compile"))
}

func checkExports(exports []guard.Export, names ...string) error {
	for _, e := range exports {
		if slices.Contains(names, e.Name) && (len(e.Params) > 0 || len(e.Results) > 0 && !bytes.Equal(e.Results, i32)) {
			return fmt.Errorf("its export %s has the type %s; declare it as () -> (i32)", e.Name, signature{e.Params, e.Results})
		}
	}
	return nil
}

func checkImport(i guard.Import) error {
	want, known := offered()[[2]string{i.Module, i.Name}]
	switch got := (signature{i.Params, i.Results}); {
	case !known && strings.HasPrefix(i.Module, "foundry:host/"):
		return fmt.Errorf("it imports %.80q from %.80q, which belongs to a newer plugin ABI; upgrade Foundry", i.Name, i.Module)
	case i.Module == "env" && i.Name == "abort":
		return errors.New(`it imports "abort" from "env", as AssemblyScript does by default; build it with the SDK's asconfig.json, or with --use abort=`)
	case !known || i.Kind != "func":
		return fmt.Errorf("it imports %.80q from %.80q, which Foundry does not provide; build it to need only WASI preview 1, Extism and %s", i.Name, i.Module, hostNamespace)
	case got.String() != want.String():
		return fmt.Errorf("it imports %q from %q with the type %s; declare it as %s", i.Name, i.Module, got, want)
	}
	return nil
}

type signature struct{ params, results []wasm.ValueType }

func (s signature) String() string {
	names := func(types []wasm.ValueType) string {
		var list []string
		for _, t := range types {
			list = append(list, wasm.ValueTypeName(t))
		}
		return strings.Join(list, ", ")
	}
	return fmt.Sprintf("(%s) -> (%s)", names(s.params), names(s.results))
}

// offered holds what an original module may import, by module and name.
var offered = sync.OnceValue(func() map[[2]string]signature {
	all := map[[2]string]signature{}
	for _, f := range hostFunctions() {
		switch f.namespace {
		case guard.Namespace:
		case guard.EnvNamespace:
			all[[2]string{"extism:host/env", f.name}] = f.signature
		default:
			all[[2]string{f.namespace, f.name}] = f.signature
		}
	}
	ctx := context.Background()
	r := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer r.Close(ctx)
	wasi, err := wasi_snapshot_preview1.NewBuilder(r).Compile(ctx)
	if err != nil {
		panic(err) // wazero's own module
	}
	for name, f := range wasi.ExportedFunctions() {
		all[[2]string{wasi_snapshot_preview1.ModuleName, name}] = signature{f.ParamTypes(), f.ResultTypes()}
	}
	return all
})
