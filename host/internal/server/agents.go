package server

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Agent is a definition. An owner is shown only its name and description.
type Agent struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Prompt      string   `json:"prompt,omitempty"`
	Model       string   `json:"model,omitempty"`
	Plugins     []string `json:"plugins,omitempty"`
	Tools       []Tool   `json:"tools,omitempty"`
	// MCP lists the servers that it mounts. Their tools are also among Tools, with a server's name as the plugin.
	MCP []app.MCPServer `json:"mcp,omitempty"`
	// Scripts is what its browser and its sandbox are granted.
	Scripts *config.Grants `json:"scripts,omitempty"`
}

// Tool is a tool as an agent has it, before assembly.
type Tool struct {
	Name          string          `json:"name"`
	Plugin        string          `json:"plugin"`
	Description   string          `json:"description,omitempty"`
	InputSchema   json.RawMessage `json:"inputSchema,omitempty"`
	ReadOnly      bool            `json:"readOnly"`
	Idempotent    bool            `json:"idempotent"`
	NeedsApproval string          `json:"needsApproval" enum:"always,sometimes,never"`
}

// Plugin is a loaded module: what it asks for, beside what it is granted.
type Plugin struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	SHA256 string `json:"sha256"`
	Format string `json:"format"`
	// BuildError says why foundry dev could not load the latest change. The module is then the last good one.
	BuildError string `json:"buildError,omitempty"`
	// Installable is set for the plugins that the config lists.
	Installable bool             `json:"installable"`
	Manifest    api.Manifest     `json:"manifest"`
	Asked       []app.Permission `json:"asked"`
	Granted     config.Grants    `json:"granted"`
	// Lacking is what is asked for and not wholly granted.
	Lacking []app.Permission `json:"lacking"`
}

// AgentPage is a page of agents.
type AgentPage struct {
	Agents []Agent `json:"agents"`
	Next   string  `json:"next,omitempty"`
}

// PluginPage is a page of plugins.
type PluginPage struct {
	Plugins []Plugin `json:"plugins"`
	Next    string   `json:"next,omitempty"`
}

func (s *Server) agentRoutes() {
	handle(s, route{pattern: "GET /api/agents", id: "listAgents", summary: "List the agent definitions", role: access.Read, owners: true},
		func(_ context.Context, c access.Caller, in *Paging) (out AgentPage, err error) {
			agents, err := s.describeAgents(c)
			out.Agents, out.Next = pageOfAll(agents, *in, func(a Agent) string { return a.Name })
			return out, err
		})
	handle(s, route{pattern: "GET /api/agents/{id}", id: "getAgent", summary: "Get an agent definition", role: access.Read, owners: true},
		func(_ context.Context, c access.Caller, in *ByID) (Agent, error) {
			agents, err := s.describeAgents(c)
			if i := slices.IndexFunc(agents, func(a Agent) bool { return a.Name == in.ID }); i >= 0 {
				return agents[i], nil
			}
			return Agent{}, cmp.Or(err, notFound("agent"))
		})
	handle(s, route{pattern: "GET /api/plugins", id: "listPlugins", summary: "List the plugins, with what they ask for and are granted", role: access.Read},
		func(_ context.Context, _ access.Caller, in *Paging) (out PluginPage, _ error) {
			out.Plugins, out.Next = pageOfAll(s.describePlugins(), *in, func(p Plugin) string { return p.Name })
			return out, nil
		})
}

// pageOfAll is page for a list that is held whole.
func pageOfAll[T any](all []T, p Paging, key func(T) string) ([]T, string) {
	return page(all[1+slices.IndexFunc(all, func(item T) bool { return key(item) == p.Cursor }):], p, key)
}

// mayUse reports whether an owner's token covers an agent, or one of its instances.
func mayUse(c access.Caller, agent, instance string) bool {
	return len(c.Agents) == 0 || slices.Contains(c.Agents, agent) || slices.Contains(c.Agents, instance)
}

func (s *Server) describeAgents(c access.Caller) ([]Agent, error) {
	agents := []Agent{}
	for _, choice := range s.Definitions() {
		composed, err := s.Compose(choice)
		if err != nil {
			return nil, err
		}
		def := composed.Definition
		agent := Agent{Name: def.Name, Description: def.Description}
		if c.Owner == "" {
			agent.Prompt, agent.Tools, agent.MCP = def.Prompt, describeTools(composed), s.MCPServersOf(composed)
			agent.Scripts = s.ScriptGrantsOf(choice)
			_, agent.Model, _ = s.Model(def.Model) // none, if assembly must choose
			for _, p := range composed.Plugins {
				agent.Plugins = append(agent.Plugins, p.Name)
			}
		}
		if mayUse(c, def.Name, def.Name) {
			agents = append(agents, agent)
		}
	}
	return agents, nil
}

func describeTools(agent *run.Agent) []Tool {
	var tools []Tool
	for _, t := range agent.Tools {
		tool := Tool{
			Name: t.Name, Plugin: t.Plugin.Name, Description: t.Spec.Description, InputSchema: t.Spec.InputSchema,
			ReadOnly: t.Spec.ReadOnly, Idempotent: t.Spec.Idempotent, NeedsApproval: "never",
		}
		if t.NeedsApproval() {
			tool.NeedsApproval = "always"
		} else if t.Spec.ApprovalCheck {
			tool.NeedsApproval = "sometimes"
		}
		tools = append(tools, tool)
	}
	return tools
}

func (s *Server) describePlugins() []Plugin {
	plugins := []Plugin{}
	for _, pl := range s.Plugins() {
		m, granted := pl.Module, s.Grants(pl)
		plugins = append(plugins, Plugin{
			Name: pl.Name, Source: pl.Entry.Source, SHA256: m.Record.Hash, Format: m.Format, Installable: pl.Configured,
			Manifest: m.Manifest, Asked: app.Asked(m.Manifest), Granted: granted, BuildError: s.BuildError(pl),
			Lacking: slices.DeleteFunc(app.Asked(m.Manifest), func(p app.Permission) bool { return p.MetBy(granted) }),
		})
	}
	return plugins
}
