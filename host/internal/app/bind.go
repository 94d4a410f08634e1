package app

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"foundry/host/internal/config"
	"foundry/host/internal/grant"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/host/internal/suggest"
)

// bind opens what a plugin is granted. The caller holds a.mu.
func (a *App) bind(pl *Plugin) (*run.Plugin, error) {
	if err := a.checkApprove(pl); err != nil {
		return nil, err
	}
	settings, err := a.settings(pl)
	if err != nil {
		return nil, err
	}
	given := a.Grants(pl)
	grants := &plugin.Grants{Settings: settings, Scrubber: a.scrubber, Remedy: func(r *grant.Refusal) string { return pl.remedy(given, r) }}
	if grants.Network, err = a.network(given); err != nil {
		return nil, fmt.Errorf("plugin %q: %w", pl.Name, err)
	}
	a.release = append(a.release, grants.Network.Close)
	for _, secret := range grants.Network.Secrets {
		if settings[secret.Name] = grant.Placeholder(secret.Name); secret.Raw {
			settings[secret.Name] = secret.Value
		}
	}
	if err := a.bindScripts(pl, given, grants); err != nil {
		return nil, err
	}
	if grants.Folders, err = a.folders(pl, given); err != nil {
		return nil, err
	}
	return &run.Plugin{
		ID: pl.ID, Name: pl.Name, Manifest: pl.Module.Manifest, Module: pl.Module.Record,
		Prefix: pl.Entry.Prefix, Approve: pl.Entry.Approve, SeesPayloads: given.Payloads,
		Open: func() run.Session { return pl.Module.Open(grants) },
	}, nil
}

// checkApprove refuses a name that matches no tool: the tool that was meant would run unasked.
func (a *App) checkApprove(pl *Plugin) error {
	var tools []string
	for _, t := range pl.Module.Manifest.Tools {
		tools = append(tools, t.Name)
	}
	for _, name := range pl.Entry.Approve {
		if name != "*" && !slices.Contains(tools, name) {
			return a.Config.Errorf([]string{"plugins", pl.ID, "approve"}, "plugin %q has no tool %.80q; %s", pl.Name, name, suggest.Hint(name, tools))
		}
	}
	return nil
}

func (a *App) network(g config.Grants) (n *grant.Network, err error) {
	parse := func(texts []string) (rules []grant.Rule) {
		for _, text := range texts {
			rule, parseErr := grant.ParseRule(text)
			if rules = append(rules, rule); parseErr != nil {
				err = parseErr
			}
		}
		return rules
	}
	n = &grant.Network{Rules: parse(slices.Concat(g.Net, g.Ask)), Ask: parse(g.Ask), Scrubber: a.scrubber, Forbidden: a.isOwnAddress, StandIn: a.standIn}
	for _, name := range secretNames(g) {
		value, err := a.Config.SecretValue(name, a.Getenv)
		if err != nil {
			return nil, err
		}
		n.Secrets = append(n.Secrets, grant.Secret{Name: name, Value: value, Hosts: parse(g.Secrets[name]), Raw: slices.Contains(g.RawSecrets, name)})
	}
	return n, err
}

func (a *App) folders(pl *Plugin, g config.Grants) ([]plugin.Folder, error) {
	var folders []plugin.Folder
	// Writable ones come first, since a Go guest starts in its first folder.
	for i, mounts := range []map[string]string{g.Write, g.Read} {
		for guest, dir := range config.Sorted(mounts) {
			mount := grant.Mount{Guest: guest, Dir: dir, Write: i == 0}
			folder, err := grant.OpenFolder(mount, a.protection(mount.Write))
			if err != nil {
				return nil, a.folderError(pl, mount, err)
			}
			a.release = append(a.release, func() { _ = folder.Close() })
			folders = append(folders, plugin.Folder{Guest: guest, Write: mount.Write, Folder: folder})
		}
	}
	return folders, nil
}

func (a *App) folderError(pl *Plugin, m grant.Mount, err error) error {
	err = fmt.Errorf("plugin %q cannot be granted %w; give a folder that exists, outside Foundry's own", pl.Name, err)
	for key, mounts := range map[string]map[string]string{"read": pl.Entry.Read, "write": pl.Entry.Write} {
		if mounts[m.Guest] == m.Dir {
			return a.Config.Errorf([]string{"plugins", pl.ID, key, m.Guest}, "%w", err)
		}
	}
	return err
}

// protection lists what no grant of a folder gives away: what holds secrets or is
// run as native code is hidden, and what decides the next run's grants is read-only.
func (p *Project) protection(writable bool) grant.Protection {
	getenv := p.system.Getenv
	hidden := []string{
		p.DataDir, p.cacheRoot(), filepath.Join(p.home(), ".foundry"), filepath.Join(p.home(), ".env"),
		userDir(getenv, "XDG_DATA_HOME", ".local/share", "Library/Application Support", "data"),
		userDir(getenv, "XDG_CACHE_HOME", ".cache", "Library/Caches", "cache"),
	}
	for _, s := range p.Config.Secrets {
		hidden = append(hidden, s.File)
	}
	protection := grant.Protection{Hidden: slices.DeleteFunc(hidden, func(path string) bool { return path == "" })}
	if writable {
		protection.ReadOnly = p.trustedPaths()
	}
	return protection
}

// trustedPaths are the config, the skills, the MCP servers' programs, the schedules'
// scripts, and all that every plugin is made from, whether or not this process has
// loaded it.
func (p *Project) trustedPaths() []string {
	paths := append(p.mcpPrograms(), p.scheduledScripts()...)
	if p.Config.Path != "" {
		paths = append(paths, p.Config.Path)
	}
	for _, a := range p.Config.Agents {
		paths = append(paths, a.Skills...)
	}
	for _, arg := range p.Launch.Skills {
		paths = append(paths, config.Abs(p.Launch.Dir, arg))
	}
	for _, arg := range sortedSet(slices.AppendSeq(slices.Clone(p.Launch.Plugins), maps.Keys(p.Config.Plugins))) {
		paths = append(paths, p.trustedFor(p.identify(arg))...)
	}
	return sortedSet(paths)
}
