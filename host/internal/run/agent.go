package run

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"foundry/host/internal/event"
	"foundry/host/internal/schema"
	"foundry/sdk/api"
)

// Blueprint is what an agent is made from.
type Blueprint struct {
	Definition api.Agent
	// Home is the plugin that defines the agent, and nil for one from the config.
	// It is among the Plugins.
	Home    *Plugin
	Plugins []*Plugin
	// Skills are those from folders.
	Skills []api.Skill
	// Subagents are the definitions of the agents that it may call.
	Subagents []api.Agent
	// MaxTurns, unless zero, takes the place of the engine's limit.
	MaxTurns int
	// Configured says that the config has a table for the agent.
	Configured bool
	// Origin is for the [Catalog] that made the agent, and means nothing here.
	Origin any
	// Budget applies when the agent is the root of a tree.
	Budget Budget
}

// Agent is a blueprint with the parts of its plugins mounted. It does not change.
type Agent struct {
	Blueprint
	Tools       []Tool
	providers   []part[api.ContextProvider]
	subscribers []subscriber
	hooks       []part[api.Hook]
	skills      []part[api.Skill]
	policies    []policy
	keeper      *Plugin
}

// Tool is a plugin's tool under the name that the model knows.
type Tool struct {
	Name     string
	Plugin   *Plugin
	Spec     api.Tool
	subagent bool
	schema   func() (*schema.Schema, error)
}

// builtins stands as the plugin of the tools that the worker answers itself, which
// act on the run: subagents, skills and stored results.
var builtins = &Plugin{ID: "foundry:builtins"}

func newTool(p *Plugin, spec api.Tool) Tool {
	return Tool{
		Name: p.Prefix + spec.Name, Plugin: p, Spec: spec,
		schema: sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(spec.InputSchema) }),
	}
}

func newBuiltin(spec api.Tool) Tool { return newTool(builtins, spec) }

// NeedsApproval reports whether the manifest or the config marks every call.
func (t Tool) NeedsApproval() bool {
	return t.Spec.NeedsApproval || slices.Contains(t.Plugin.Approve, t.Spec.Name) || slices.Contains(t.Plugin.Approve, "*")
}

// part is anything but a tool that a plugin gives an agent, under its mounted name.
type part[T any] struct {
	name   string
	plugin *Plugin
	spec   T
}

func find[T any](parts []part[T], name string) (part[T], bool) {
	i := slices.IndexFunc(parts, func(p part[T]) bool { return p.name == name })
	if i < 0 {
		return part[T]{}, false
	}
	return parts[i], true
}

// subscriber is named by the key of its cursor.
type subscriber = part[api.Subscriber]

// Compose mounts the parts of the plugins on a definition. The home plugin gives
// only what the definition names and what no agent there names, and all its policies.
func Compose(b Blueprint) (*Agent, error) {
	a := &Agent{Blueprint: b}
	for _, p := range b.Plugins {
		a.mount(p)
	}
	for _, s := range b.Skills {
		a.skills = append(a.skills, part[api.Skill]{s.Name, builtins, s})
	}
	if len(a.skills) > 0 {
		a.Tools = append(a.Tools, newBuiltin(skillLoader(a.skills)))
	}
	for _, def := range b.Subagents {
		tool := newBuiltin(api.Tool{Name: def.Name, Description: cmp.Or(def.Description, "Hand a task to the agent "+def.Name+"."), InputSchema: subagentSchema})
		tool.subagent = true
		a.Tools = append(a.Tools, tool)
	}
	return a, a.checkNames()
}

func (a *Agent) mount(p *Plugin) {
	wanted := func(name string, named func(api.Agent) []string) bool {
		names := func(agent api.Agent) bool { return slices.Contains(named(agent), name) }
		return p != a.Home || names(a.Definition) || !slices.ContainsFunc(p.Manifest.Agents, names)
	}
	// Context providers and policies of different plugins may share a name.
	qualifier := p.Name + ":"
	if p == a.Home {
		qualifier = ""
	}
	if p.Keep != nil {
		a.keeper = p
	}
	m := p.Manifest
	for _, spec := range m.Tools {
		if wanted(spec.Name, func(def api.Agent) []string { return def.Tools }) {
			a.Tools = append(a.Tools, newTool(p, spec))
		}
	}
	for _, spec := range m.ContextProviders {
		if wanted(spec.Name, func(def api.Agent) []string { return def.ContextProviders }) {
			a.providers = append(a.providers, part[api.ContextProvider]{qualifier + spec.Name, p, spec})
		}
	}
	for _, spec := range m.Subscribers {
		if wanted(spec.Name, func(def api.Agent) []string { return def.Subscribers }) {
			a.subscribers = append(a.subscribers, subscriber{spec.Name + ":" + p.ID, p, spec})
		}
	}
	for _, spec := range m.Hooks {
		if wanted(spec.Name, func(def api.Agent) []string { return def.Hooks }) {
			a.hooks = append(a.hooks, part[api.Hook]{p.Prefix + spec.Name, p, spec})
		}
	}
	for _, spec := range m.Skills {
		if wanted(spec.Name, func(def api.Agent) []string { return def.Skills }) {
			a.skills = append(a.skills, part[api.Skill]{p.Prefix + spec.Name, p, spec})
		}
	}
	for _, spec := range m.Policies {
		a.policies = append(a.policies, policy{qualifier + spec.Name, p, spec})
	}
}

// checkNames refuses two tools with one name, and two things that one /name would call.
func (a *Agent) checkNames() error {
	holders := map[[2]string]*Plugin{}
	claim := func(kind, name string, p *Plugin) error {
		other := holders[[2]string{kind, name}]
		holders[[2]string{kind, name}] = p
		switch {
		case other == nil:
			return nil
		case p == builtins || p == other || p.Keep != nil:
			return fmt.Errorf("agent %q has two of the kind %q named %q; rename one, or give its plugin a prefix in foundry.toml", a.Definition.Name, kind, name)
		}
		return fmt.Errorf("plugins %q and %q both have a %s named %q; list one in foundry.toml with a prefix, such as prefix = %q under [plugins.%s]",
			other.Name, p.Name, kind, name, p.Name+"_", p.Name)
	}
	var err error
	for _, t := range a.Tools {
		err = cmp.Or(err, claim("tool", t.Name, t.Plugin))
	}
	for _, h := range a.hooks {
		err = cmp.Or(err, claim("hook or skill", h.name, h.plugin))
	}
	for _, s := range a.skills {
		err = cmp.Or(err, claim("hook or skill", s.name, s.plugin))
	}
	return cmp.Or(err, claim("tool", readResultTool, builtins))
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

// defaults returns what a run uses when the agent makes no choice of its own.
func (a *Agent) defaults() api.Assembly {
	providers := make([]string, len(a.providers))
	for i, p := range a.providers {
		providers[i] = p.name
	}
	assembly := api.Assembly{Prompt: a.Definition.Prompt, Model: a.Definition.Model, Tools: a.ToolNames(), ContextProviders: providers}
	if a.keeper != nil {
		assembly.Guidance = slices.Clone(a.keeper.Choices)
	}
	return assembly
}

func (a *Agent) subscriptions() []Subscription {
	subscriptions := make([]Subscription, len(a.subscribers))
	for i, s := range a.subscribers {
		subscriptions[i] = Subscription{Subscriber: s.name, View: event.View{
			Plugin:       s.plugin.Name,
			Conversation: s.plugin == a.Home || len(a.Plugins) == 1,
			Others:       s.plugin.SeesPayloads,
		}}
	}
	return subscriptions
}
