package plugin

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"weak"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	wasm "github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"foundry/host/internal/plugin/guard"
)

// This file is all that touches the Extism SDK. The SDK compiles, instantiates
// and starts a guest; its kernel, limits and host functions go unused, since the
// guard points every import of them at this package.

type compiled struct {
	plugin *extism.CompiledPlugin
	code   wazero.CompilationCache // nil without a cache on disk
	// entry is the module's folder in the cache, or empty.
	entry string
	// globals name the guest's mutable globals. There are none unless it can be resumed.
	globals []string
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
	info, err := guard.Inspect(guarded)
	if err != nil {
		return c, err
	}
	for _, export := range info.Exports {
		if strings.HasPrefix(export.Name, guard.GlobalPrefix) {
			c.globals = append(c.globals, export.Name)
		}
	}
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
	ctx = experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(watch))
	c.plugin, err = extism.NewCompiledPlugin(
		experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)),
		extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: guarded}}},
		extism.PluginConfig{RuntimeConfig: config, EnableWasi: true}, functions)
	return c, err
}

func (c *compiled) resumable() bool { return c.globals != nil }

// hasCode tells a resumable module from its hollow form, by calling the export that does nothing.
func (c *compiled) hasCode() bool {
	g, err := c.instantiate(wazero.NewModuleConfig(), nil)
	if err != nil {
		return false
	}
	defer g.close()
	_, err = g.call(nil, guard.ResumeExport)
	return err == nil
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

// guestKey finds the guest in the context of its first call.
type guestKey struct{}

// guest is an instance of a module.
type guest struct {
	plugin   *extism.Plugin
	memories *memories
	// module is nil until the guest's first call.
	module wasm.Module
	// last spares the next call a new native stack. It is weak, so that an idle guest holds none.
	last weak.Pointer[boundExport]
}

type boundExport struct {
	name     string
	function wasm.Function
}

// watch returns what runs before a function, or nil. The SDK keeps wazero's
// instance to itself, but a listener on the guest's first call is handed it.
func watch(f wasm.FunctionDefinition) experimental.FunctionListener {
	if names := f.ExportNames(); !slices.Contains(names, guard.InitExport) && !slices.Contains(names, guard.ResumeExport) {
		return watchWASI(f)
	}
	return experimental.FunctionListenerFunc(func(ctx context.Context, module wasm.Module, _ wasm.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
		ctx.Value(guestKey{}).(*guest).module = module
	})
}

// instantiate makes a guest, whose memory begins as an image unless that is nil.
func (c *compiled) instantiate(config wazero.ModuleConfig, from *image) (*guest, error) {
	memories := &memories{from: from}
	ctx := experimental.WithMemoryAllocator(context.Background(), memories)
	plugin, err := c.plugin.Instance(ctx, extism.PluginInstanceConfig{ModuleConfig: keepOutput{config}})
	if err != nil {
		memories.release()
		return nil, err
	}
	g := &guest{plugin: plugin, memories: memories}
	if memories.err != nil {
		g.close()
		return nil, memories.err
	}
	return g, nil
}

// call runs an export, and returns its status. Input and output go through the
// arena, so only the first call goes through the SDK, which makes six more to its
// kernel, each on a new stack.
func (g *guest) call(c *call, export string) (uint32, error) {
	ctx := context.WithValue(context.Background(), callKey{}, c)
	if g.module == nil {
		status, _, err := g.plugin.CallWithContext(context.WithValue(ctx, guestKey{}, g), export, nil)
		return status, err
	}
	bound := g.last.Value()
	if bound == nil || bound.name != export {
		bound = &boundExport{export, g.module.ExportedFunction(export)}
		g.last = weak.Make(bound)
	}
	var status [1]uint64
	// The SDK's wrapper of each host function looks for its plugin.
	err := bound.function.CallWithStack(context.WithValue(ctx, extism.PluginCtxKey("plugin"), g.plugin), status[:])
	return uint32(status[0]), err
}

// offers reports whether a guest that has started has an export that call can run.
func (g *guest) offers(export string) bool {
	f := g.module.ExportedFunctionDefinitions()[export]
	return f != nil && len(f.ParamTypes()) == 0 && slices.Equal(f.ResultTypes(), i32)
}

// drew returns the last draw of a resumable guest that has started, or 0.
func (g *guest) drew() guard.Draw { return guard.Draw(g.module.ExportedGlobal(guard.DrewExport).Get()) }

func (g *guest) close() {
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
