package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/plugin"
	"foundry/host/internal/pull"
	"foundry/host/internal/run"
)

// identifyRemote finds which plugin a reference means. Like a path, it means the
// configured plugin whose source it is, unless the user asks what is published now.
func (p *Project) identifyRemote(source string) *Plugin {
	if key := p.keyOfRemote(source); key != "" && !p.ignorePins {
		return &Plugin{ID: key, Name: key, Configured: true, Entry: p.Config.Plugins[key]}
	}
	return &Plugin{ID: source, Name: p.nameFor(source), Entry: config.Plugin{Source: source}}
}

func (p *Project) keyOfRemote(source string) string {
	for key, entry := range config.Sorted(p.Config.Plugins) {
		if r, err := pull.Parse(entry.Source); err == nil && (source == r.String() || source == r.Unpinned()) {
			return key
		}
	}
	return ""
}

// baseName returns the last part of a path or a reference, without its extension.
func baseName(source string) string {
	name := filepath.Base(source)
	if r, err := pull.Parse(source); err == nil {
		name = path.Base(r.Path())
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, ".wasm"), ".json")
}

// readShared returns the module of a plugin whose source is a reference or an Extism manifest.
func (p *Project) readShared(ctx context.Context, pl *Plugin) ([]byte, error) {
	if isExtism(pl.Entry.Source) {
		if err := p.readExtism(ctx, pl); err != nil {
			return nil, err
		}
		return p.extismModule(ctx, pl)
	}
	file, err := p.download(ctx, pl.Entry.Source, pl.Entry.SHA256, plugin.MaxModuleBytes)
	pl.Pinned = file.Source
	return file.Body, err
}

// noteUnpinned warns of a module that another machine, or an emptied cache, could find changed.
func (p *Project) noteUnpinned(pl *Plugin, wasm []byte) {
	r, err := pull.Parse(pl.Entry.Source)
	switch {
	case err != nil || r.IsPinned() || pl.Entry.SHA256 != "" || p.ignorePins:
	case pl.Configured:
		p.progress("Plugin %s is not pinned; add sha256 = %q under [plugins.%[1]s].", pl.Name, run.Hash(wasm))
	default:
		p.progress("Plugin %s is as it was last downloaded; foundry inspect looks again, and %s pins it.", pl.Name, ShellQuote(pl.Pinned))
	}
}

func (p *Project) download(ctx context.Context, source, want string, limit int64) (pull.File, error) {
	r, err := pull.Parse(source)
	if err != nil {
		return pull.File{}, err
	}
	client := &pull.Client{Refresh: p.ignorePins, DockerConfig: p.dockerConfig(), Progress: p.system.Progress}
	client.Cache, _ = p.cache() // without one, every start downloads
	return client.Get(ctx, r, want, limit)
}

// dockerConfig comes from the real environment alone, since the file can name programs to run.
func (p *Project) dockerConfig() string {
	getenv := p.system.Getenv
	if dir := getenv("DOCKER_CONFIG"); dir != "" {
		return filepath.Join(dir, "config.json")
	}
	if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); home != "" {
		return filepath.Join(home, ".docker", "config.json")
	}
	return ""
}

// Listing returns the key under which the config lists a plugin's source, or "".
func (p *Project) Listing(pl *Plugin) string {
	if r, err := pull.Parse(pl.Entry.Source); err == nil && !pl.Configured {
		return p.keyOfRemote(r.Unpinned())
	}
	if pl.Configured {
		return pl.ID
	}
	return ""
}

// EntryFor returns the table that would give a plugin, as it is now, what this launch does.
// A source folder changes as it is worked on, and a first-party plugin with Foundry, so
// neither gets a pin.
func (p *Project) EntryFor(pl *Plugin) (config.Plugin, error) {
	entry := config.Plugin{Source: cmp.Or(pl.Pinned, pl.Entry.Source), Grants: p.Grants(pl), CallTimeout: p.Launch.CallTimeout, Config: map[string]any{}}
	if pull.Is(pl.Entry.Source) || isFile(pl.Entry.Source) {
		entry.SHA256 = pl.Module.Record.Hash
	}
	if err := p.CheckSettings([]*Plugin{pl}); err != nil {
		return entry, err
	}
	for key, value := range p.flags.settings {
		entry.Config[strings.TrimPrefix(key, pl.Name+".")] = value
	}
	for _, mounts := range []map[string]string{entry.Read, entry.Write} {
		for _, dir := range mounts {
			if info, err := os.Stat(dir); err != nil || !info.IsDir() {
				return entry, fmt.Errorf("%s is not a folder, so it cannot be granted", dir)
			}
		}
	}
	return entry, nil
}

func isShared(source string) bool { return pull.Is(source) || isExtism(source) && isFile(source) }
