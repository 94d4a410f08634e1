package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/host/internal/workflow"
	"foundry/scripting"
)

// ScriptFlags are the flags about scripts. Their grants go to every agent, and to the
// plugins that ask for them.
type ScriptFlags struct {
	config.ScriptGrants
	Tools  bool `json:"tools,omitempty"`
	Headed bool `json:"headed,omitempty"`

	// Direct is set when the user runs a script. It then has the grants of Agent, if that
	// is set; its files go to Out; and with Shared its workspace is not its conversation's.
	Direct bool   `json:"direct,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Out    string `json:"out,omitempty"`
	Shared bool   `json:"shared,omitempty"`
}

func (f ScriptFlags) givesTools() bool { return f.Browser || f.Sandbox }

// scriptAgent is the agent of the runs of foundry script, and the name of their workspace.
const scriptAgent = "script"

// ScriptChoice is the plain agent around a script that the user runs.
func ScriptChoice() Choice { return Choice{Name: scriptAgent, Bare: true} }

func (p *Project) newWorkflows() *workflow.Manager {
	s := p.Config.Scripts
	return workflow.NewManager(p.DataDir, workflow.Limits{
		Limits:  scripting.Limits{MemoryBytes: int64(s.MemoryMiB) << 20, Compute: s.Compute},
		Timeout: cmp.Or(p.Launch.CallTimeout, s.Timeout), Idle: s.Idle, MaxOpen: s.MaxOpen,
	})
}

// scriptSource is the tools with which an agent's model runs scripts.
func (a *App) scriptSource(c Choice) ([]*run.Plugin, error) {
	flags := a.Launch.Scripts
	table, _ := a.table(c)
	name := c.Name
	if flags.Direct {
		name, table = flags.Agent, a.Config.Agents[flags.Agent]
	}
	given := table.Plus(flags.ScriptGrants)
	if wanted := given.Browser || given.Sandbox || table.ExecuteTools || flags.Tools; !flags.Direct && (c.Bare || !wanted) {
		return nil, nil
	}
	g, err := a.agentGrant(name, table.AgentScripts)
	if err != nil {
		return nil, err
	}
	if c.Home != nil {
		g.Holder += " of " + c.Home.ID // a plugin may give its agent any name
	}
	tools := a.Workflows.Plugin(g)
	tools.Approve = table.Approve
	return []*run.Plugin{tools}, nil
}

// givenToAgent adds the flags to an agent's table.
func (a *App) givenToAgent(table config.AgentScripts) config.Grants {
	given := config.Grants{Secrets: map[string][]string{}}
	merge(&given, config.Grants{Net: table.Net, Secrets: table.Secrets, ScriptGrants: table.ScriptGrants})
	merge(&given, config.Grants{Net: a.Launch.AllowNet, Secrets: a.flags.secrets, ScriptGrants: a.Launch.Scripts.ScriptGrants})
	return given
}

// ScriptGrantsOf returns what an agent's own scripts may use, or nil if it has neither a browser nor a sandbox.
func (a *App) ScriptGrantsOf(c Choice) *config.Grants {
	table, _ := a.table(c)
	if given := a.givenToAgent(table.AgentScripts); given.Browser || given.Sandbox {
		return &given
	}
	return nil
}

// agentGrant opens what an agent is given. The caller holds a.mu.
func (a *App) agentGrant(name string, table config.AgentScripts) (*workflow.Grant, error) {
	flags, given := a.Launch.Scripts, a.givenToAgent(table)
	g, err := a.scriptGrant(given.ScriptGrants)
	if err != nil {
		return nil, err
	}
	if g.Network, err = a.network(given); err != nil {
		return nil, err
	}
	a.release = append(a.release, g.Network.Close)
	g.Holder, g.Tools, g.Direct, g.Out = "agent "+name, table.ExecuteTools || flags.Tools, flags.Direct, flags.Out
	if flags.Shared {
		g.Workspace = scriptAgent
	}
	where := ""
	if _, configured := a.Config.Agents[name]; configured {
		where = "agents." + tomlKey(name)
	}
	g.Remedy = scriptRemedy(where, config.Grants{Net: table.Net, Secrets: table.Secrets})
	return g, nil
}

// scriptGrant lays the config's settings under some grants.
func (p *Project) scriptGrant(given config.ScriptGrants) (*workflow.Grant, error) {
	g := &workflow.Grant{}
	if b := p.Config.Browser; given.Browser {
		remote, remoteErr := p.Config.WithSecrets(b.Remote, p.Getenv)
		proxy, proxyErr := p.Config.WithSecrets(b.Proxy, p.Getenv)
		if err := cmp.Or(remoteErr, proxyErr); err != nil {
			return nil, err
		}
		g.Browser = &workflow.BrowserGrant{
			Path: b.Path, Args: b.Args, Remote: remote, Proxy: proxy,
			Profile: given.Profile, Evaluate: given.Evaluate, Headed: b.Headed || p.Launch.Scripts.Headed,
		}
	}
	if s := p.Config.Sandbox; given.Sandbox {
		g.Sandbox = &workflow.SandboxGrant{
			Backend: s.Backend, Image: s.Image, MemoryBytes: int64(s.MemoryMiB) << 20, Processes: s.Processes,
			Timeout: s.Timeout, Read: s.Read, Env: s.Env,
		}
		if err := g.Sandbox.CheckFolders(p.protection(false).Hidden); err != nil {
			return nil, err
		}
		if store, err := p.cache(); err == nil { // only a container needs one, and says so
			g.Sandbox.CacheDir = store.Dir()
		}
	}
	return g, nil
}

// bindScripts lets a plugin run scripts with what it has both asked for and been given.
func (a *App) bindScripts(pl *Plugin, given config.Grants, grants *plugin.Grants) error {
	asked, has := pl.Module.Manifest.Permissions, given.ScriptGrants
	has.Browser, has.Sandbox = has.Browser && asked.Browser != nil, has.Sandbox && asked.Sandbox != nil
	has.Evaluate = has.Evaluate && has.Browser && asked.Browser.Evaluate
	var missing []string
	for _, p := range askedForScripts(asked) {
		if p.Kind != PermissionEvaluate && !p.MetBy(given) {
			missing = append(missing, pl.HowToGrant(p))
		}
	}
	switch {
	case asked.Browser == nil && asked.Sandbox == nil:
		grants.NoScripts = "its manifest asks for neither a browser nor a sandbox"
		return nil
	case !has.Browser && !has.Sandbox:
		grants.NoScripts = "that is not granted; add " + strings.Join(missing, "; and ")
		return nil
	}
	g, err := a.scriptGrant(has)
	if err != nil {
		return err
	}
	g.Holder, g.Network, g.Remedy = "plugin "+pl.ID, grants.Network, scriptRemedy("plugins."+pl.Name, pl.Entry.Grants)
	grants.Scripts = func() plugin.Scripts { return a.Workflows.Open(g) }
	return nil
}

// scriptRemedy words more grants as flags and, if there is a table, as the lines that replace its own.
func scriptRemedy(table string, has config.Grants) func(net, secrets []string) string {
	return func(net, secrets []string) string {
		var flags, lines, entries []string
		all := config.Grants{Secrets: map[string][]string{}}
		merge(&all, config.Grants{Net: slices.Concat(has.Net, net), Secrets: has.Secrets})
		for _, rule := range net {
			flags = append(flags, "--allow-net "+ShellQuote(rule))
		}
		for _, secret := range secrets {
			name, host, _ := strings.Cut(secret, "@")
			flags, all.Secrets[name] = append(flags, "--secret "+ShellQuote(secret)), append(all.Secrets[name], host)
		}
		if table == "" {
			return strings.Join(flags, " ")
		}
		for _, name := range slices.Sorted(maps.Keys(all.Secrets)) {
			entries = append(entries, name+" = "+tomlList(all.Secrets[name]))
		}
		if len(net) > 0 {
			lines = append(lines, "net = "+tomlList(all.Net))
		}
		if len(secrets) > 0 {
			lines = append(lines, "secrets = { "+strings.Join(entries, ", ")+" }")
		}
		return fmt.Sprintf("%s, or under [%s] in %s put\n%s", strings.Join(flags, " "), table, config.FileName, strings.Join(lines, "\n"))
	}
}

func tomlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func tomlKey(name string) string {
	if strings.Contains(name, ".") {
		return strconv.Quote(name)
	}
	return name
}

// scriptSecrets lists the secrets that agents and the browser's addresses name.
func (p *Project) scriptSecrets() []string {
	names := p.Config.Browser.SecretNames()
	for _, agent := range p.Config.Agents {
		names = slices.AppendSeq(names, maps.Keys(agent.Secrets))
	}
	return names
}

// Login shows a window on the launch's profile until the person closes it. It returns what was blocked.
func (a *App) Login(ctx context.Context, url string) (blocked string, err error) {
	a.mu.Lock()
	g, err := a.agentGrant("", config.AgentScripts{})
	a.mu.Unlock()
	if err != nil {
		return "", err
	}
	return a.Workflows.Login(ctx, g, url)
}
