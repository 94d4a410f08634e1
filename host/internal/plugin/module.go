// Package plugin loads wasm modules and runs their calls in the sandbox. With
// its subpackage guard, it is the only importer of Extism and wazero.
//
// A guest reaches nothing but the functions of this package and WASI. All that
// comes in through them (clock, randomness, settings, state, HTTP and files) goes
// onto the call's tape, from which the call can be run again.
package plugin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"foundry/host/internal/cache"
	"foundry/host/internal/plugin/guard"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Limits that no config changes.
const (
	MaxModuleBytes   = 128 << 20
	maxInputBytes    = 16 << 20
	maxOutputBytes   = 16 << 20
	maxErrorBytes    = 64 << 10
	maxManifestBytes = 4 << 20
	pageSize         = 64 << 10
)

// ErrModuleTooLarge is the error for a module over [MaxModuleBytes].
var ErrModuleTooLarge = fmt.Errorf("the module is larger than %d MiB; strip its debug information", MaxModuleBytes>>20)

// Limits bound one plugin. Zero values mean the defaults.
type Limits struct {
	// CallTimeout bounds a call, host calls and sleeps included.
	CallTimeout time.Duration
	// LoadTimeout bounds the guest's initialisation, and the making of its manifest.
	LoadTimeout time.Duration
	MemoryMiB   int
}

func (l Limits) orDefaults() Limits {
	return Limits{
		CallTimeout: cmp.Or(l.CallTimeout, 30*time.Second),
		LoadTimeout: cmp.Or(l.LoadTimeout, 5*time.Second),
		MemoryMiB:   cmp.Or(l.MemoryMiB, 256),
	}
}

// Options say how a module is loaded.
type Options struct {
	// Name is the plugin's name in messages and events.
	Name   string
	Limits Limits
	// Cache may be nil.
	Cache *cache.Cache
	// Settings are shown to a plugin for another host as it lists its tools. A
	// Foundry manifest is made without them.
	Settings map[string]string
	// OnCompile is called before a compilation that the cache could not spare.
	OnCompile func()
}

// Module is a guarded, compiled module and its manifest. It is safe for concurrent use.
type Module struct {
	Manifest api.Manifest
	// Record holds the module as it was given, and its hash.
	Record run.Record
	// Format names the interface that the module speaks.
	Format string

	name     string
	limits   Limits
	dialect  dialect
	compiled *compiled
	// snapshots is nil until the module has loaded.
	snapshots *snapshots
}

// Load checks, guards and compiles a module, and reads its manifest. Its errors
// name the cause and the remedy, and leave it to the caller to name the file.
func Load(ctx context.Context, wasm []byte, opts Options) (*Module, error) {
	m := &Module{name: opts.Name, limits: opts.Limits.orDefaults()}
	if len(wasm) > MaxModuleBytes {
		return nil, ErrModuleTooLarge
	}
	info, err := guard.Inspect(wasm)
	if err != nil {
		return nil, withRemedy(err)
	}
	if m.dialect, err = checkInterface(wasm, info, m.limits); err != nil {
		return nil, err
	}
	m.Format = m.dialect.name()
	m.Record = run.Record{Kind: run.RecordModule, Hash: run.Hash(wasm), Body: wasm}
	if m.compiled, err = compileCached(ctx, m.Record, m.limits, opts); err != nil {
		return nil, withRemedy(err)
	}
	if m.Manifest, err = m.cachedManifest(ctx, opts.Settings); err != nil {
		m.Close()
		return nil, withDataRemedy(wasm, err)
	}
	m.snapshots = newSnapshots()
	return m, nil
}

// Close frees the compiled code and the snapshots. No session may be in use.
func (m *Module) Close() {
	m.compiled.close()
	if m.snapshots != nil {
		m.snapshots.close()
	}
}

// cachedManifest spares a Go guest its start, where its manifest is sure to be the same again.
func (m *Module) cachedManifest(ctx context.Context, settings map[string]string) (api.Manifest, error) {
	file := m.cacheFile("manifest", "")
	output, ok := cache.ReadChecked(file)
	if !ok {
		var fixed bool
		var err error
		if output, fixed, err = m.describe(ctx, settings); err != nil {
			return api.Manifest{}, err
		}
		if fixed && file != "" {
			_ = cache.WriteChecked(file, output)
		}
	}
	return m.dialect.manifest(output)
}

func (m *Module) readManifest(ctx context.Context, settings map[string]string) (api.Manifest, error) {
	output, _, err := m.describe(ctx, settings)
	if err != nil {
		return api.Manifest{}, err
	}
	return m.dialect.manifest(output)
}

// describe has a new instance list its parts. Its seed is fixed, so the output is
// too if the guest is known to have read no setting and no clock.
func (m *Module) describe(ctx context.Context, settings map[string]string) (output []byte, fixed bool, err error) {
	s := m.Open(&Grants{Settings: settings})
	defer s.Close()
	export, input, showSettings := m.dialect.describe()
	c := s.newCall(ctx, liveTape(nil, nil))
	defer c.end()
	if err := s.begin(c, c.tape.birth(s.grants.mountPaths()), nil); err != nil {
		return nil, false, err
	}
	c.showSettings = showSettings
	if output, err = s.invoke(c, export, input, m.loadLimit()); err != nil {
		return nil, false, fmt.Errorf("%s failed: %w", export, err)
	}
	if len(output) > maxManifestBytes {
		return nil, false, fmt.Errorf("its manifest is larger than %d MiB; shorten its prompts and schemas", maxManifestBytes>>20)
	}
	return output, m.compiled.resumable() && c.tape.steps == 0 && s.instance.guest.drew() == 0, nil
}

// timeLimit is a bound on time, and the error for passing it.
type timeLimit struct {
	after time.Duration
	cause error
}

func (m *Module) loadLimit() timeLimit {
	d := m.limits.LoadTimeout
	return timeLimit{d, fmt.Errorf("it took longer than %s to load; do less at start-up, or raise load_timeout for the plugin in foundry.toml", d)}
}

func (m *Module) callLimit() timeLimit {
	d := m.limits.CallTimeout
	return timeLimit{d, fmt.Errorf("the call timed out after %s; raise --call-timeout, or call_timeout for the plugin in foundry.toml", d)}
}
