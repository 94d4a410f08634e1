package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/plugin"
	"foundry/host/internal/replay"
	"foundry/host/internal/run"
	"foundry/host/internal/skill"
	"foundry/sdk/api"
)

// Replayer plays recordings in a project, and keeps the modules that it has loaded.
// It is used by one goroutine at a time.
type Replayer struct {
	*Project
	// Plugins are other builds, each as PLUGIN or NAME=PLUGIN. With Optional, one may match nothing in a recording.
	Plugins  []string
	Optional bool
	// Current prefers what the sources give now to the recorded builds.
	Current bool
	// AsRecorded leaves out what the config now says of the agents.
	AsRecorded bool
	Update     bool
	// Stored, if set, reads a module from the journal.
	Stored func(ctx context.Context, hash string) ([]byte, error)

	modules map[string]*plugin.Module
}

// Replay is how a replay went, and on which builds.
type Replay struct {
	replay.Result
	Builds []PlayedBuild `json:"builds"`
}

// PlayedBuild is the module on which a plugin was replayed.
type PlayedBuild struct {
	Plugin   string `json:"plugin"`
	SHA256   string `json:"sha256"`
	Recorded bool   `json:"recorded" doc:"Whether it is the build that was recorded."`
}

// Close frees the modules, and leaves the project open.
func (r *Replayer) Close() {
	for _, m := range r.modules {
		m.Close()
	}
}

// Play replays a recording. The folder is that of its file, and "" for a run of the journal.
func (r *Replayer) Play(ctx context.Context, rec *replay.Recording, dir string) (out Replay, err error) {
	given, err := r.otherBuilds(ctx, rec, r.Plugins, r.Optional)
	if err != nil {
		return out, err
	}
	out.Builds = []PlayedBuild{}
	opts := replay.Options{Update: r.Update, Module: func(name string) (*plugin.Module, error) {
		recorded, wasm := cmp.Or(rec.Plugins[name], &replay.Build{}), given[name]
		if wasm == nil {
			var err error
			if wasm, err = r.find(ctx, rec, name, recorded, dir); err != nil {
				return nil, err
			}
		}
		hash := run.Hash(wasm)
		out.Builds = append(out.Builds, PlayedBuild{name, hash, hash == recorded.SHA256})
		if r.Update && hash != recorded.SHA256 {
			rebuild(rec, name, recorded, wasm)
		}
		return r.module(ctx, name, hash, wasm, recorded.MemoryMiB)
	}}
	if !r.AsRecorded {
		opts.Adjust = r.adjust
	}
	out.Result, err = replay.Play(ctx, rec, opts)
	return out, err
}

// rebuild makes a recording name a new build, and carry it if it carried the old.
func rebuild(rec *replay.Recording, name string, b *replay.Build, wasm []byte) {
	if rec.Modules[b.SHA256] != nil {
		delete(rec.Modules, b.SHA256)
		rec.Carry(wasm)
	}
	if b.SHA256 = run.Hash(wasm); rec.Plugins == nil {
		rec.Plugins = map[string]*replay.Build{}
	}
	rec.Plugins[name] = b
}

func (r *Replayer) module(ctx context.Context, name, hash string, wasm []byte, memoryMiB int) (*plugin.Module, error) {
	key := fmt.Sprint(name, " ", hash, " ", memoryMiB)
	if m := r.modules[key]; m != nil {
		return m, nil
	}
	opts := r.loadOptions(&Plugin{ID: name, Name: name, Entry: r.Config.Plugins[name]}, wasm)
	// A call that ran out of time is not made again, so these only end a new build's endless loop.
	opts.Limits = plugin.Limits{MemoryMiB: memoryMiB, CallTimeout: max(opts.Limits.CallTimeout, 30*time.Second), LoadTimeout: max(opts.Limits.LoadTimeout, 30*time.Second)}
	m, err := plugin.Load(ctx, wasm, opts)
	if err != nil {
		return nil, fmt.Errorf("cannot load plugin %q: %w", name, err)
	}
	if r.modules == nil {
		r.modules = map[string]*plugin.Module{}
	}
	r.modules[key] = m
	return m, nil
}

// moduleOf returns the module that a key or a path means now.
func (p *Project) moduleOf(ctx context.Context, arg string) ([]byte, error) {
	pl := p.identify(arg)
	if loaded := p.current(pl.ID); loaded != nil {
		return loaded.Module.Record.Body, nil
	}
	wasm, err := p.read(ctx, pl)
	if errors.Is(err, os.ErrNotExist) {
		err = p.missing(pl, arg)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", arg, err)
	}
	return wasm, nil
}

// otherBuilds reads modules, and returns them by the recorded plugin that each stands for.
func (p *Project) otherBuilds(ctx context.Context, rec *replay.Recording, args []string, optional bool) (map[string][]byte, error) {
	builds, names := map[string][]byte{}, slices.Sorted(maps.Keys(rec.Plugins))
	for _, arg := range args {
		name, source, named := strings.Cut(arg, "=")
		if !named || notInName.MatchString(name) {
			name, source, named = p.identify(arg).Name, arg, false
		}
		wasm, err := p.moduleOf(ctx, source)
		if err != nil {
			return nil, err
		}
		hash := run.Hash(wasm)
		switch same := slices.IndexFunc(names, func(n string) bool { return rec.Plugins[n].SHA256 == hash }); {
		case rec.Plugins[name] != nil:
		case !named && same >= 0:
			name = names[same]
		case !named && len(names) == 1 && len(args) == 1:
			name = names[0]
		case optional:
			continue
		default:
			return nil, fmt.Errorf("which plugin of the run does %s stand for? Write it as NAME=%s, where NAME is one of: %s", source, source, cmp.Or(strings.Join(names, ", "), "(it has none)"))
		}
		builds[name] = wasm
	}
	return builds, nil
}

// find returns a plugin's recorded module or its current one, whichever is preferred and there.
func (r *Replayer) find(ctx context.Context, rec *replay.Recording, name string, b *replay.Build, dir string) ([]byte, error) {
	source, trusted := r.sourceOf(rec, name, b, dir)
	if !r.Current || source == "" {
		if wasm, err := rec.Carried(b.SHA256); wasm != nil || err != nil {
			return wasm, err
		}
		if r.Stored != nil {
			if wasm, err := r.Stored(ctx, b.SHA256); !errors.Is(err, run.ErrNotFound) {
				return wasm, err
			}
		}
	}
	switch {
	case source == "":
		return nil, fmt.Errorf("the recording does not carry the plugin %q, and %s is not here; work in its project, give the plugin as an argument, or export the run with --modules always", name, cmp.Or(b.Source, "its source"))
	case !trusted: // on a carried module instead, a test would pass whatever the source now does
		return nil, fmt.Errorf("a recording cannot have a plugin built or downloaded; if you trust %s, list it in %s, or give it to foundry replay as an argument or to foundry test with --plugin", source, config.FileName)
	}
	return r.moduleOf(ctx, source)
}

// sourceOf returns the key or the path of a plugin's source, or "". A recording is not
// trusted as the config is, and a build runs native code. So the only folder that it can
// name is the project's own, whose config would be trusted too.
func (r *Replayer) sourceOf(rec *replay.Recording, name string, b *replay.Build, dir string) (source string, trusted bool) {
	if _, configured := r.Config.Plugins[name]; configured {
		return name, true
	}
	if strings.HasPrefix(b.Source, config.FirstParty) {
		return b.Source, true
	}
	path, home := b.ID, canonical(r.home())
	if filepath.IsLocal(b.Source) {
		if path = filepath.Join(home, b.Source); rec.Project != "" && dir != "" {
			path = filepath.Join(canonical(dir), rec.Project, b.Source)
		}
	}
	info, err := os.Stat(path)
	if err != nil || !filepath.IsAbs(path) {
		return "", false
	}
	pl := r.identify(path) // which follows links
	return path, b.ID != "" || pl.Configured || pl.ID == home || !info.IsDir() && !isShared(pl.Entry.Source)
}

// adjust lays what the config says of an agent now over what it said when the run was recorded.
func (p *Project) adjust(o *run.Outline) (err error) {
	def, home := &o.Definition, ""
	for i := range o.Mounts {
		m := &o.Mounts[i]
		if entry, ok := p.Config.Plugins[m.Name]; ok && m.Manifest == nil && !m.Keeper {
			m.Prefix, m.Approve = entry.Prefix, entry.Approve
		}
		if m.Home {
			home = m.Name
		}
	}
	table, ok := p.Config.Agents[def.Name]
	if !ok || home != "" && !slices.Contains(table.Plugins, home) || home == "" && def.Prompt == defaultPrompt {
		return nil
	}
	def.Prompt, def.CompactionPrompt, def.MaxTurns, o.MaxTurns, def.OutputSchema = table.Prompt, table.CompactionPrompt, table.MaxTurns, table.MaxTurns, nil
	if table.OutputSchema != "" {
		if def.OutputSchema, err = p.Config.OutputSchema(def.Name); err != nil {
			return err
		}
	}
	for i, sub := range o.Subagents {
		o.Subagents[i].Description = cmp.Or(p.Config.Agents[sub.Name].Description, sub.Description)
	}
	for _, key := range table.Plugins {
		if entry := p.Config.Plugins[key]; !slices.ContainsFunc(o.Mounts, func(m run.Mount) bool { return m.Name == key }) {
			o.Mounts = append(o.Mounts, run.Mount{Name: key, Prefix: entry.Prefix, Approve: entry.Approve, Payloads: entry.Payloads})
		}
	}
	for _, dir := range table.Skills {
		skills, err := skill.Load(dir)
		if err != nil {
			return p.Config.Errorf([]string{"agents", def.Name, "skills"}, "%w", err)
		}
		for _, s := range skills {
			if i := slices.IndexFunc(o.Skills, func(old api.Skill) bool { return old.Name == s.Name }); i >= 0 {
				o.Skills[i] = s
			} else {
				o.Skills = append(o.Skills, s)
			}
		}
	}
	return nil
}
