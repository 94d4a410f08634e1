package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/bundle"
	"foundry/host/internal/config"
	"foundry/host/internal/plugin"
	"foundry/host/internal/pull"
	"foundry/host/internal/run"
	"foundry/host/internal/suggest"
)

// Plugin is a loaded module, and what the user has said about it.
type Plugin struct {
	// ID is the plugin's key in the config, or else its canonical path, its reference or foundry:NAME.
	ID string
	// Name is the key, or else made from the file's name.
	Name string
	// Configured reports whether ID is a key.
	Configured bool
	Entry      config.Plugin
	Module     *plugin.Module
	// Inputs are what a source folder's module was built from.
	Inputs []string
	// Pinned is the reference that it was downloaded from, with the digest of what came.
	Pinned string

	// extism is set if the source is an Extism manifest.
	extism *extismManifest
}

// identify finds which plugin a key or a path means. A path that is the source of
// a configured plugin means that plugin.
func (p *Project) identify(arg string) *Plugin {
	if entry, ok := p.Config.Plugins[arg]; ok {
		return &Plugin{ID: arg, Name: arg, Configured: true, Entry: entry}
	}
	if pull.Is(arg) {
		return p.identifyRemote(arg)
	}
	path := p.locate(arg)
	for key, entry := range config.Sorted(p.Config.Plugins) {
		if canonical(entry.Source) == path {
			return &Plugin{ID: key, Name: key, Configured: true, Entry: entry}
		}
	}
	return &Plugin{ID: path, Name: p.nameFor(path), Entry: config.Plugin{Source: path}}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// nameFor names a plugin after its file. It takes no key of the config, and no name
// of a plugin before it on the command line, so that none can pass for another.
func (p *Project) nameFor(path string) string {
	taken := slices.AppendSeq(slices.Collect(maps.Keys(p.Config.Plugins)), maps.Keys(p.Config.MCP))
	next := func(path string) string {
		base := notInName.ReplaceAllString(baseName(strings.TrimPrefix(path, config.FirstParty)), "_")
		base = cmp.Or(base[:min(len(base), 60)], "plugin")
		name := base
		for n := 2; slices.Contains(taken, name); n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		return name
	}
	for _, arg := range p.Launch.Plugins {
		earlier := p.locate(arg)
		if earlier == path {
			break
		}
		taken = append(taken, next(earlier))
	}
	return next(path)
}

// Load loads the plugin that a key or a path means, once.
func (p *Project) Load(ctx context.Context, arg string) (*Plugin, error) {
	pl := p.identify(arg)
	p.mu.Lock()
	defer p.mu.Unlock()
	if loaded := p.loaded[pl.ID]; loaded != nil {
		return loaded, nil
	}
	err := p.loadInto(ctx, pl)
	if errors.Is(err, fs.ErrNotExist) && !pull.Is(pl.Entry.Source) {
		err = p.missing(pl, arg)
	}
	switch {
	case err == nil:
		p.loaded[pl.ID] = pl
		return pl, nil
	case pl.Configured:
		return nil, p.Config.Errorf([]string{"plugins", pl.ID, "source"}, "cannot load plugin %q from %s: %w", pl.ID, pl.Entry.Source, err)
	default:
		return nil, fmt.Errorf("cannot load %s: %w", arg, err)
	}
}

// loadInto gives a plugin the module that its source now holds, or builds to.
func (p *Project) loadInto(ctx context.Context, pl *Plugin) error {
	wasm, err := p.read(ctx, pl)
	if err == nil && pl.Entry.SHA256 != "" && !p.ignorePins {
		err = pl.CheckPin(run.Hash(wasm))
	}
	if err != nil {
		return err
	}
	p.noteUnpinned(pl, wasm)
	return p.compile(ctx, pl, wasm)
}

// CheckPin refuses a module other than the one that the config pins, if it pins one.
func (pl *Plugin) CheckPin(hash string) error {
	if pin := pl.Entry.SHA256; pin != "" && !strings.EqualFold(pin, hash) {
		return fmt.Errorf("its sha256 is %s, not the pinned %s; restore the file, or review it with foundry inspect and update sha256", hash, pin)
	}
	return nil
}

// IgnorePins lets a changed module be loaded, in order to inspect it. A reference with
// no pin then means what is published now.
func (p *Project) IgnorePins() { p.ignorePins = true }

// likeReference matches what begins with the name of a host.
var likeReference = regexp.MustCompile(`^(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?/`)

func (p *Project) missing(pl *Plugin, arg string) error {
	if nearest, likely := suggest.Nearest(arg, slices.AppendSeq(bundle.Plugins(), maps.Keys(p.Config.Plugins))); likely && !pl.Configured {
		return fmt.Errorf("the file does not exist; did you mean the plugin %q?", nearest)
	}
	if likeReference.MatchString(arg) && !pl.Configured {
		return errors.New("the file does not exist; to download it, put oci:// before a reference to a registry, or https:// before an address")
	}
	if strings.Contains(arg, " ") && !strings.HasSuffix(arg, ".wasm") {
		return errors.New("the file does not exist; if this is your message, put -p before it")
	}
	return errors.New("the file does not exist; give the path of a .wasm file or of a plugin's source folder")
}

func (p *Project) read(ctx context.Context, pl *Plugin) ([]byte, error) {
	if name, ok := pl.firstParty(); ok {
		return p.readFirstParty(ctx, pl, name)
	}
	source := pl.Entry.Source
	if isShared(source) {
		return p.readShared(ctx, pl)
	}
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return p.readFolder(ctx, pl)
	case slices.Contains([]string{".go", ".rs", ".c", ".ts", ".zig"}, filepath.Ext(source)):
		return nil, errors.New("it is source code; give the folder that holds it")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file; give a .wasm file or a plugin's source folder")
	case info.Size() > plugin.MaxModuleBytes:
		return nil, plugin.ErrModuleTooLarge
	}
	return os.ReadFile(source)
}

func (p *Project) compile(ctx context.Context, pl *Plugin, wasm []byte) (err error) {
	given := pl.Entry.Config
	if pl.extism != nil {
		pl.Entry.Config = pl.extism.withDefaults(given, nil)
	}
	if pl.Module, err = plugin.Load(ctx, wasm, p.loadOptions(pl, wasm)); err == nil && pl.extism != nil {
		pl.Entry.Config = pl.extism.withDefaults(given, pl.declaredSettings())
		pl.extism.addAsked(&pl.Module.Manifest.Permissions)
	}
	return err
}

func (p *Project) loadOptions(pl *Plugin, wasm []byte) plugin.Options {
	// Without a cache every start compiles, which is slow and no worse.
	store, cacheErr := p.cache()
	limits := plugin.Limits{CallTimeout: pl.Entry.CallTimeout, LoadTimeout: pl.Entry.LoadTimeout, MemoryMiB: pl.Entry.MemoryMiB}
	if p.flagsApply(pl) {
		limits.CallTimeout = cmp.Or(p.Launch.CallTimeout, limits.CallTimeout)
	}
	return plugin.Options{
		Name: pl.Name, Limits: limits, Cache: store, Settings: p.givenSettings(pl),
		OnCompile: func() {
			if cacheErr != nil {
				p.progress("Compiling %s (%v)", pl.Name, cacheErr)
			} else if len(wasm) > 256<<10 {
				p.progress("Compiling %s (once for this build)", pl.Name)
			}
		},
	}
}

// loadBuild returns the plugin on the module that has this hash, which fetch
// supplies unless it is the current one.
func (p *Project) loadBuild(ctx context.Context, b run.Build, fetch func(context.Context, string) ([]byte, error)) (*Plugin, error) {
	pl := p.identify(b.Plugin)
	if _, firstParty := pl.firstParty(); !pl.Configured && !firstParty && !pull.Is(b.Plugin) && !filepath.IsAbs(b.Plugin) {
		return nil, fmt.Errorf("the run began with the plugin %q, which is no longer in %s", b.Plugin, config.FileName)
	}
	key := [2]string{pl.ID, b.Hash}
	p.mu.Lock()
	defer p.mu.Unlock()
	if current := p.loaded[pl.ID]; current != nil && current.Module.Record.Hash == b.Hash {
		return current, nil
	}
	if pinned := p.pinned[key]; pinned != nil {
		return pinned, nil
	}
	wasm, err := fetch(ctx, b.Hash)
	if err == nil && isExtism(pl.Entry.Source) && !pl.isFolder() {
		err = p.readExtism(ctx, pl) // for its settings
	}
	if err == nil {
		err = p.compile(ctx, pl, wasm)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the build of plugin %q that the run began with: %w", pl.Name, err)
	}
	p.pinned[key] = pl
	return pl, nil
}

// current returns the build of a plugin that new runs get, or nil.
func (p *Project) current(id string) *Plugin {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.loaded[id]
}
