package app

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/grant"
	"foundry/sdk/api"
)

// flagGrants are the flags that grant and set, parsed.
type flagGrants struct {
	mounts   []grant.Mount
	secrets  map[string][]string
	settings map[string]string
	budget   config.Budget
}

func parseFlags(l Launch) (flagGrants, error) {
	f := flagGrants{secrets: map[string][]string{}, settings: map[string]string{}}
	var err error
	if f.budget, err = config.ParseBudget(l.Budget); err != nil {
		return f, fmt.Errorf("--budget: %w", err)
	}
	for _, rule := range l.AllowNet {
		if _, err := grant.ParseRule(rule); err != nil {
			return f, fmt.Errorf("--allow-net: %w", err)
		}
	}
	// Writable folders come first, and so are first to get the path that a plugin asks for.
	for i, text := range slices.Concat(l.AllowWrite, l.AllowRead) {
		mount, err := grant.ParseMount(text, i < len(l.AllowWrite))
		if err != nil {
			return f, err
		}
		mount.Dir = config.Abs(l.Dir, mount.Dir)
		f.mounts = append(f.mounts, mount)
	}
	for _, text := range l.Secrets {
		name, host, _ := strings.Cut(text, "@")
		if !config.ValidSecretName(name) || host == "" {
			return f, fmt.Errorf("--secret takes NAME@HOST, where NAME is a variable that holds the value, as in --secret API_TOKEN@api.example.com")
		}
		if _, err := grant.ParseRule(host); err != nil {
			return f, fmt.Errorf("--secret %s: %w", name, err)
		}
		f.secrets[name] = append(f.secrets[name], host)
	}
	for _, text := range l.Set {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return f, fmt.Errorf("--set takes KEY=VALUE, not %.80q", text)
		}
		f.settings[key] = value
	}
	return f, nil
}

func (p *Project) flagsApply(pl *Plugin) bool {
	return len(p.Launch.Plugins) == 0 || slices.ContainsFunc(p.Launch.Plugins, func(arg string) bool { return p.identify(arg).ID == pl.ID })
}

// Grants returns all that the config, the flags and the user's answers give a plugin.
func (p *Project) Grants(pl *Plugin) config.Grants {
	g := p.StandingGrants(pl)
	merge(&g, p.Launch.Consented[pl.ID])
	return g
}

// StandingGrants returns what the config and the flags give a plugin.
func (p *Project) StandingGrants(pl *Plugin) config.Grants {
	g := config.Grants{Read: map[string]string{}, Write: map[string]string{}, Secrets: map[string][]string{}}
	merge(&g, pl.Entry.Grants)
	if !p.flagsApply(pl) {
		return g
	}
	merge(&g, config.Grants{Net: p.Launch.AllowNet, Secrets: p.flags.secrets, Payloads: p.Launch.Payloads, ScriptGrants: p.scriptFlagsFor(pl)})
	var used []string
	for _, m := range p.flags.mounts {
		used = append(used, m.Guest)
	}
	writable := map[string]string{} // by folder, its path in the guest
	for _, m := range p.flags.mounts {
		if guest, ok := writable[m.Dir]; ok && !m.Write && cmp.Or(m.Guest, guest) == guest {
			continue // write includes read
		}
		if m.Guest == "" {
			m.Guest = guestPath(m, pl.Module.Manifest.Permissions.Files, used)
			used = append(used, m.Guest)
		}
		if m.Write {
			writable[m.Dir] = m.Guest
			merge(&g, config.Grants{Write: map[string]string{m.Guest: m.Dir}})
		} else {
			merge(&g, config.Grants{Read: map[string]string{m.Guest: m.Dir}})
		}
	}
	return g
}

// guestPath places a folder that a flag gave no path: where the plugin asks for
// one, for the same access if it can, or else at its own path.
func guestPath(m grant.Mount, asked []api.FilePermission, used []string) string {
	for _, sameAccess := range []bool{true, false} {
		for _, want := range asked {
			if !slices.Contains(used, want.Path) && (!sameAccess || want.Write == m.Write) {
				return want.Path
			}
		}
	}
	return filepath.ToSlash(strings.TrimPrefix(m.Dir, filepath.VolumeName(m.Dir)))
}

// merge adds grants to g, whose maps are its own. A folder replaces the one at its path.
func merge(g *config.Grants, more config.Grants) {
	g.Net, g.Ask = append(g.Net, more.Net...), append(g.Ask, more.Ask...)
	g.RawSecrets, g.Payloads = append(g.RawSecrets, more.RawSecrets...), g.Payloads || more.Payloads
	g.ScriptGrants = g.Plus(more.ScriptGrants)
	for guest, dir := range more.Read {
		g.Read[guest] = dir
		delete(g.Write, guest)
	}
	for guest, dir := range more.Write {
		g.Write[guest] = dir
		delete(g.Read, guest)
	}
	for name, hosts := range more.Secrets {
		g.Secrets[name] = append(g.Secrets[name], hosts...)
	}
}

// Consent adds what the user has granted when asked. It lasts for this launch.
func (p *Project) Consent(pl *Plugin, more config.Grants) {
	g := config.Grants{Read: map[string]string{}, Write: map[string]string{}, Secrets: map[string][]string{}}
	merge(&g, p.Launch.Consented[pl.ID])
	merge(&g, more)
	if p.Launch.Consented == nil {
		p.Launch.Consented = map[string]config.Grants{}
	}
	p.Launch.Consented[pl.ID] = g
}

// remedy returns the exact flag and config line that would allow what was refused.
func (pl *Plugin) remedy(given config.Grants, refusal *grant.Refusal) string {
	name, host, _ := strings.Cut(refusal.Allow, "@")
	access, guest, _ := strings.Cut(refusal.Allow, " ")
	switch {
	case refusal.Allow == "":
		return ""
	case refusal.Kind == grant.KindSecret:
		return "if that host may have it, add " + pl.HowToGrant(Permission{Kind: PermissionSecret, Target: name, Hosts: []string{host}})
	case refusal.Kind == grant.KindFile && given.Read[guest] != "" && given.Read[guest] == pl.Entry.Read[guest]:
		return fmt.Sprintf("add --allow-write %s, or move %q from read to write under [plugins.%s] in %s",
			ShellQuote(pl.Entry.Read[guest]+":"+guest), guest, pl.Name, config.FileName)
	case refusal.Kind == grant.KindFile:
		return "add " + pl.HowToGrant(Permission{Kind: access, Target: guest, Dir: given.Read[guest]})
	default:
		return "add " + pl.HowToGrant(Permission{Kind: PermissionNet, Target: refusal.Allow})
	}
}
