package plugin

import (
	"context"
	"fmt"
	"io"
	"runtime"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
)

// This file is all that touches the Extism SDK. The SDK compiles, instantiates
// and calls; its kernel, limits and host functions go unused, since the guard
// points every import of them at this package.

type compiled struct {
	plugin *extism.CompiledPlugin
	code   wazero.CompilationCache // nil without a cache on disk
}

func compile(ctx context.Context, guarded []byte, limits Limits, cacheDir string) (c *compiled, err error) {
	c = &compiled{}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the engine cannot compile the module: %v", p)
		}
		if err != nil {
			c.close()
		}
	}()
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(uint32(limits.MemoryMiB * (1 << 20 / pageSize)))
	if cacheDir != "" {
		if c.code, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil {
			return c, err
		}
		config = config.WithCompilationCache(c.code)
	}
	var functions []extism.HostFunction
	for _, f := range hostFunctions() {
		function := extism.NewHostFunctionWithStack(f.name, func(ctx context.Context, _ *extism.CurrentPlugin, stack []uint64) {
			c := ctx.Value(callKey{}).(*call)
			c.haltIfStopped()
			f.serve(c, stack)
		}, f.params, f.results)
		function.SetNamespace(f.namespace)
		functions = append(functions, function)
	}
	ctx = experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(watchWASI))
	c.plugin, err = extism.NewCompiledPlugin(
		experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)),
		extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: guarded}}},
		extism.PluginConfig{RuntimeConfig: config, EnableWasi: true}, functions)
	return c, err
}

func (c *compiled) close() {
	if c.plugin != nil {
		_ = c.plugin.Close(context.Background())
	}
	if c.code != nil {
		_ = c.code.Close(context.Background())
	}
}

// callKey finds the current call in the context of a host function.
type callKey struct{}

// guest is an instance of a module.
type guest struct {
	plugin   *extism.Plugin
	memories *memories
}

func (c *compiled) instantiate(config wazero.ModuleConfig) (guest, error) {
	memories := &memories{}
	ctx := experimental.WithMemoryAllocator(context.Background(), memories)
	plugin, err := c.plugin.Instance(ctx, extism.PluginInstanceConfig{ModuleConfig: keepOutput{config}})
	if err != nil {
		memories.release()
	}
	return guest{plugin, memories}, err
}

// call runs an export, and returns its status. Input and output go through the arena.
func (g guest) call(c *call, export string) (uint32, error) {
	status, _, err := g.plugin.CallWithContext(context.WithValue(context.Background(), callKey{}, c), export, nil)
	return status, err
}

func (g guest) close() {
	_ = g.plugin.Close(context.Background())
	g.memories.release()
}

// keepOutput ignores the SDK when EXTISM_ENABLE_WASI_OUTPUT has it hand a guest
// the host's own streams. The SDK's last step, WithName, unwraps it.
type keepOutput struct{ wazero.ModuleConfig }

func (k keepOutput) WithStartFunctions(names ...string) wazero.ModuleConfig {
	return keepOutput{k.ModuleConfig.WithStartFunctions(names...)}
}
func (k keepOutput) WithStdout(io.Writer) wazero.ModuleConfig { return k }
func (k keepOutput) WithStderr(io.Writer) wazero.ModuleConfig { return k }
