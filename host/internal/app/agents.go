package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/suggest"
	"foundry/sdk/api"
)

// defaultAgent is the name of the agent that is chosen among several, and of the
// plain one that plugins with only tools get.
const defaultAgent = "default"

// Choice is an agent and its plugins, loaded and not yet granted anything.
type Choice struct {
	Name string
	// Home is the plugin that defines the agent, if one does.
	Home    *Plugin
	Plugins []*Plugin
	// Bare is set for calls that no model makes, which need no MCP server.
	Bare bool
	// ScriptOf names the schedule whose script such a call runs.
	ScriptOf string
	// Older is set for a run that began with its agent's table, before that listed all the plugins that it does now.
	Older bool
}

// Direct returns the plain agent around some plugins, for calls that no model makes.
func Direct(plugins ...*Plugin) Choice {
	return Choice{Name: defaultAgent, Plugins: plugins, Bare: true}
}

// Choose finds the agent with this name, or the only one. It loads no more than it must.
func (p *Project) Choose(ctx context.Context, name string) (Choice, error) {
	if name == "" && len(p.Launch.Plugins) == 0 && len(p.Config.Agents) > 0 {
		if names := slices.Collect(maps.Keys(p.Config.Agents)); len(names) == 1 {
			name = names[0]
		} else if slices.Contains(names, defaultAgent) {
			name = defaultAgent
		}
	}
	if _, ok := p.Config.Agents[name]; ok {
		return p.configured(ctx, name, p.Launch.Plugins)
	}
	choices, err := p.Choices(ctx)
	if err != nil {
		return Choice{}, err
	}
	c, names, ok := p.pick(choices, name)
	if ok {
		return c, nil
	}
	if name == "" {
		return Choice{}, fmt.Errorf("there are several agents (%s); choose one with --agent", strings.Join(names, ", "))
	}
	return Choice{}, fmt.Errorf("there is no agent %.80q; %s", name, suggest.Hint(name, names))
}

// pick finds the agent with a name. For none it finds the default, or else the only
// one that is not another's subagent.
func (p *Project) pick(choices []Choice, name string) (c Choice, names []string, ok bool) {
	var delegates []string
	for _, c := range choices {
		if c.Name == cmp.Or(name, defaultAgent) {
			return c, nil, true
		}
		table, _ := p.table(c)
		others := slices.DeleteFunc(slices.Concat(p.definition(c).Subagents, table.Subagents), func(sub string) bool { return sub == c.Name })
		names, delegates = append(names, c.Name), append(delegates, others...)
	}
	roots := slices.DeleteFunc(slices.Clone(choices), func(c Choice) bool { return slices.Contains(delegates, c.Name) })
	if name == "" && len(roots) == 1 {
		return roots[0], nil, true
	}
	return Choice{}, names, false
}

// Choices lists the agents of the plugins on the command line, or without any,
// all the agents of the config.
func (p *Project) Choices(ctx context.Context) ([]Choice, error) {
	args, fromConfig := p.Launch.Plugins, len(p.Launch.Plugins) == 0
	if fromConfig {
		args = slices.Sorted(maps.Keys(p.Config.Plugins))
	}
	plugins, err := p.loadAll(ctx, args)
	if err != nil {
		return nil, err
	}
	var choices []Choice
	shared := plugins
	if fromConfig {
		for name := range config.Sorted(p.Config.Agents) {
			c, err := p.configured(ctx, name, nil)
			if err != nil {
				return nil, err
			}
			choices = append(choices, c)
		}
		// A plugin that defines no agent, and that no agent lists, serves those that plugins define.
		shared = slices.DeleteFunc(slices.Clone(plugins), func(pl *Plugin) bool {
			return len(pl.Module.Manifest.Agents) > 0 || slices.ContainsFunc(choices, func(c Choice) bool { return slices.Contains(c.Plugins, pl) })
		})
	}
	for _, home := range plugins {
		for _, def := range home.Module.Manifest.Agents {
			switch i := slices.IndexFunc(choices, func(c Choice) bool { return c.Name == def.Name }); {
			case i < 0:
				choices = append(choices, Choice{Name: def.Name, Home: home, Plugins: withPlugins([]*Plugin{home}, shared)})
			case choices[i].Home != home:
				return nil, fmt.Errorf("the agent %q is defined twice, once by plugin %q; rename one, or list the plugin under [agents.%[1]s] to adjust its agent", def.Name, home.Name)
			}
		}
	}
	switch {
	case len(choices) > 0:
		return choices, nil
	case len(plugins) > 0 || p.system.Native != nil || p.Launch.Scripts.givesTools():
		return []Choice{{Name: defaultAgent, Plugins: plugins}}, nil
	case len(p.Config.MCP) > 0:
		return nil, fmt.Errorf("%w; an MCP server needs an agent, such as [agents.default] with mcp = [%q]", errNoAgent, slices.Min(slices.Collect(maps.Keys(p.Config.MCP))))
	default:
		return nil, errNoAgent
	}
}

// errNoAgent means that neither the command line nor the config names anything to run.
var errNoAgent = errors.New("there is nothing to run; give a plugin, as in foundry run plugin.wasm, or list one in " + config.FileName)

// configured returns an agent of the config, with more plugins added.
func (p *Project) configured(ctx context.Context, name string, more []string) (Choice, error) {
	plugins, err := p.loadAll(ctx, slices.Concat(p.Config.Agents[name].Plugins, more))
	c := Choice{Name: name, Plugins: plugins}
	defines := func(pl *Plugin) bool {
		_, ok := pl.agent(name)
		return ok && slices.Contains(p.Config.Agents[name].Plugins, pl.ID)
	}
	if i := slices.IndexFunc(plugins, defines); i >= 0 {
		c.Home = plugins[i]
	}
	return c, err
}

func (p *Project) loadAll(ctx context.Context, args []string) ([]*Plugin, error) {
	var plugins []*Plugin
	for _, arg := range args {
		pl, err := p.Load(ctx, arg)
		if err != nil {
			return nil, err
		}
		plugins = withPlugins(plugins, []*Plugin{pl})
	}
	return plugins, nil
}

// withPlugins appends those of more that are not there yet.
func withPlugins(plugins, more []*Plugin) []*Plugin {
	for _, pl := range more {
		if !slices.Contains(plugins, pl) {
			plugins = append(slices.Clip(plugins), pl)
		}
	}
	return plugins
}

func (pl *Plugin) agent(name string) (api.Agent, bool) {
	i := slices.IndexFunc(pl.Module.Manifest.Agents, func(a api.Agent) bool { return a.Name == name })
	if i < 0 {
		return api.Agent{}, false
	}
	return pl.Module.Manifest.Agents[i], true
}
