package guard

import (
	"context"
	"errors"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

var errStopped = errors.New("stopped by the host")

// A guest is an instance under the least host that the guard needs.
type guest struct {
	api.Module
	yields int
	stopAt int // the yield that stops the guest, if not zero
	ticks  int // calls of the import test.tick
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func rewrite(t testing.TB, module []byte) []byte {
	t.Helper()
	return must(Rewrite(t.Context(), module))(t)
}

func (g *guest) provide(t testing.TB, runtime wazero.Runtime) {
	yield := api.GoFunc(func(context.Context, []uint64) {
		if g.yields++; g.yields == g.stopAt {
			panic(errStopped)
		}
	})
	must(runtime.NewHostModuleBuilder(Namespace).
		NewFunctionBuilder().WithGoFunction(yield, nil, nil).Export(YieldFunc).
		NewFunctionBuilder().WithFunc(func(l int32) { panic(Limit(l)) }).Export(ExceededFunc).
		Instantiate(t.Context()))(t)
	must(runtime.NewHostModuleBuilder("test").
		NewFunctionBuilder().WithFunc(func() { g.ticks++ }).Export("tick").
		NewFunctionBuilder().WithFunc(func(a, b int32) int32 { return a - b }).Export("sub").
		Instantiate(t.Context()))(t)
	must(runtime.NewHostModuleBuilder(EnvNamespace).
		NewFunctionBuilder().WithFunc(func(offset uint64) uint64 { g.ticks++; return offset }).Export("load_u64").
		Instantiate(t.Context()))(t)
	wasi_snapshot_preview1.MustInstantiate(t.Context(), runtime)
}

// instantiate calls no export.
func instantiate(t testing.TB, config wazero.RuntimeConfig, module []byte) *guest {
	t.Helper()
	runtime := wazero.NewRuntimeWithConfig(t.Context(), config)
	t.Cleanup(func() { _ = runtime.Close(context.Background()) })
	g := &guest{}
	g.provide(t, runtime)
	g.Module = must(runtime.InstantiateWithConfig(t.Context(), module, wazero.NewModuleConfig().WithStartFunctions()))(t)
	return g
}

// original starts a module as it is.
func original(t testing.TB, config wazero.RuntimeConfig, module []byte) *guest {
	t.Helper()
	g := instantiate(t, config, module)
	if g.ExportedFunction(reactorInit) != nil {
		must(g.call(reactorInit))(t)
	}
	return g
}

// guarded rewrites a module and starts it.
func guarded(t testing.TB, module []byte) *guest {
	t.Helper()
	g := instantiate(t, wazero.NewRuntimeConfig(), rewrite(t, module))
	must(g.call(InitExport))(t)
	g.yields = 0
	return g
}

func (g *guest) call(name string, args ...uint64) ([]uint64, error) {
	return g.ExportedFunction(name).Call(context.Background(), args...)
}
