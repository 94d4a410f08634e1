package run

import (
	"fmt"
	"slices"
	"sync"

	"foundry/host/internal/event"
	"foundry/host/internal/schema"
	"foundry/sdk/api"
)

// Agent is a definition with the parts of its plugins mounted. It does not change.
type Agent struct {
	Definition api.Agent
	// Home is the plugin that defines the agent, and nil for one from the config.
	Home        *Plugin
	Plugins     []*Plugin
	Tools       []Tool
	providers   []provider
	subscribers []subscriber
}

// Tool is a plugin's tool under the name that the model knows.
type Tool struct {
	Name   string
	Plugin *Plugin
	Spec   api.Tool
	schema func() (*schema.Schema, error)
}

// NeedsApproval reports whether the manifest or the config marks every call.
func (t Tool) NeedsApproval() bool {
	return t.Spec.NeedsApproval || slices.Contains(t.Plugin.Approve, t.Spec.Name) || slices.Contains(t.Plugin.Approve, "*")
}

type provider struct {
	name   string
	plugin *Plugin
	spec   api.ContextProvider
}

type subscriber struct {
	plugin *Plugin
	spec   api.Subscriber
}

// key names the subscriber's cursor. A part's name holds no colon.
func (s subscriber) key() string { return s.spec.Name + ":" + s.plugin.ID }

// Compose mounts the parts of the plugins on a definition. The plugins include
// home, which gives only what the definition names and what no agent there names.
func Compose(def api.Agent, home *Plugin, plugins []*Plugin) (*Agent, error) {
	a := &Agent{Definition: def, Home: home, Plugins: plugins}
	for _, p := range plugins {
		wanted := func(name string, named func(api.Agent) []string) bool {
			names := func(agent api.Agent) bool { return slices.Contains(named(agent), name) }
			return p != home || names(def) || !slices.ContainsFunc(p.Manifest.Agents, names)
		}
		for _, spec := range p.Manifest.Tools {
			if wanted(spec.Name, func(agent api.Agent) []string { return agent.Tools }) {
				if err := a.mountTool(p, spec); err != nil {
					return nil, err
				}
			}
		}
		for _, spec := range p.Manifest.ContextProviders {
			if wanted(spec.Name, func(agent api.Agent) []string { return agent.ContextProviders }) {
				a.providers = append(a.providers, provider{name: a.qualify(p, spec.Name), plugin: p, spec: spec})
			}
		}
		for _, spec := range p.Manifest.Subscribers {
			if wanted(spec.Name, func(agent api.Agent) []string { return agent.Subscribers }) {
				a.subscribers = append(a.subscribers, subscriber{plugin: p, spec: spec})
			}
		}
	}
	return a, nil
}

func (a *Agent) mountTool(p *Plugin, spec api.Tool) error {
	name := p.Prefix + spec.Name
	if other, taken := a.tool(name); taken {
		return fmt.Errorf("plugins %q and %q both have a tool named %q; list one in foundry.toml with a prefix, such as prefix = %q under [plugins.%s]",
			other.Plugin.Name, p.Name, name, p.Name+"_", p.Name)
	}
	a.Tools = append(a.Tools, Tool{
		Name: name, Plugin: p, Spec: spec,
		schema: sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(spec.InputSchema) }),
	})
	return nil
}

// qualify keeps the context providers of different plugins apart.
func (a *Agent) qualify(p *Plugin, name string) string {
	if p == a.Home {
		return name
	}
	return p.Name + ":" + name
}

func (a *Agent) tool(name string) (Tool, bool) {
	i := slices.IndexFunc(a.Tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		return Tool{}, false
	}
	return a.Tools[i], true
}

// ToolNames returns the names of all the agent's tools.
func (a *Agent) ToolNames() []string {
	names := make([]string, len(a.Tools))
	for i, t := range a.Tools {
		names[i] = t.Name
	}
	return names
}

// Defaults returns what a run uses when the agent makes no choice of its own.
func (a *Agent) Defaults() api.Assembly {
	providers := make([]string, len(a.providers))
	for i, p := range a.providers {
		providers[i] = p.name
	}
	return api.Assembly{Prompt: a.Definition.Prompt, Model: a.Definition.Model, Tools: a.ToolNames(), ContextProviders: providers}
}

func (a *Agent) subscriptions() []Subscription {
	subscriptions := make([]Subscription, len(a.subscribers))
	for i, s := range a.subscribers {
		subscriptions[i] = Subscription{Subscriber: s.key(), View: event.View{
			Plugin:       s.plugin.Name,
			Conversation: s.plugin == a.Home || len(a.Plugins) == 1,
			Others:       s.plugin.SeesPayloads,
		}}
	}
	return subscriptions
}
