package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/mcp"
	"foundry/host/internal/run"
	"foundry/host/internal/suggest"
	"foundry/sdk/api"
)

// mcpIDPrefix begins the identity of a server. No key or path begins so.
const mcpIDPrefix = "mcp:"

// MCPServer is a server of the config, as it described itself.
type MCPServer struct {
	Name      string `json:"name"`
	Transport string `json:"transport" enum:"stdio,http"`
	// Target is the program's name or the host, which hold no secret.
	Target string `json:"target"`
	// Prefix goes before the names of the tools.
	Prefix string    `json:"prefix"`
	Tools  []MCPTool `json:"tools"`

	// client is nil while the server is awaited.
	client *mcp.Client
}

// MCPTool is a server's tool, and what the config says of it.
type MCPTool struct {
	api.Tool
	Treatment string `json:"treatment" enum:"allow,ask,hide"`
}

// mcpSource is the servers that an agent's table lists. Each is reached once for all
// agents, and its tools are those that it had then.
func (a *App) mcpSource(c Choice) ([]*run.Plugin, error) {
	table, _ := a.table(c)
	if c.Bare {
		return nil, nil
	}
	servers, errs := make([]*MCPServer, len(table.MCP)), make([]error, len(table.MCP))
	var reaching sync.WaitGroup
	for i, key := range table.MCP {
		if servers[i] = a.mcpServers[key]; servers[i] == nil {
			reaching.Go(func() { servers[i], errs[i] = a.reachMCP(context.Background(), key, a.scrubber) })
		}
	}
	reaching.Wait()
	var plugins []*run.Plugin
	for i, key := range table.MCP {
		s := servers[i]
		switch _, down := errors.AsType[*mcp.DownError](errs[i]); {
		case down && a.awaitsMCP:
			s, errs[i] = a.awaitMCP(key, errs[i]), nil
		case s == nil:
			continue
		case a.mcpServers[key] == nil:
			a.mcpServers[key], a.release = s, append(a.release, s.client.Close)
		}
		plugins = append(plugins, s.plugin(a.scrubber))
	}
	return plugins, errors.Join(errs...)
}

func (s *MCPServer) plugin(scrubber *grant.Scrubber) *run.Plugin {
	p := &run.Plugin{
		ID: mcpIDPrefix + s.Name, Name: s.Name, Prefix: s.Prefix,
		Open: func() run.Session { return scrubbedSession{s.client.Open(), scrubber} },
	}
	if s.client == nil {
		p.Manifest.ContextProviders, p.Open = []api.ContextProvider{{Name: "outage"}}, func() run.Session { return outage(s.Name) }
	}
	for _, t := range s.Tools {
		if t.NeedsApproval = t.Treatment == config.MCPAsk; t.Treatment != config.MCPHide {
			p.Manifest.Tools = append(p.Manifest.Tools, t.Tool)
		}
	}
	return p
}

// MCPServersOf describes the servers that are mounted on an agent.
func (a *App) MCPServersOf(agent *run.Agent) []MCPServer {
	a.mu.Lock()
	defer a.mu.Unlock()
	var servers []MCPServer
	for _, p := range agent.Plugins {
		if key, ok := strings.CutPrefix(p.ID, mcpIDPrefix); ok {
			servers = append(servers, *a.mcpServers[key])
		}
	}
	return servers
}

// DescribeMCP starts or calls a server of the config, only to ask for its tools.
func (p *Project) DescribeMCP(ctx context.Context, key string) (*MCPServer, error) {
	s, err := p.listMCP(ctx, key, p.newScrubber())
	if err == nil {
		s.client.Close()
	}
	return s, err
}

// reachMCP refuses a name under ask or hide that matches no tool: under a pattern
// that allows, the tool that was meant would run unasked.
func (p *Project) reachMCP(ctx context.Context, key string, scrubber *grant.Scrubber) (*MCPServer, error) {
	s, err := p.listMCP(ctx, key, scrubber)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, t := range s.Tools {
		names = append(names, t.Name)
	}
	for list, patterns := range config.Sorted(p.Config.MCP[key].Rules()) {
		for _, name := range patterns {
			if strings.Contains(name, "*") || slices.Contains(names, name) {
				continue
			}
			err := p.Config.Errorf([]string{"mcp", key, list}, "MCP server %q has no tool %.80q; %s", key, name, suggest.Hint(name, names))
			if list != config.MCPAllow {
				s.client.Close()
				return nil, err
			}
			p.progress("%v", err)
		}
	}
	return s, nil
}

func (p *Project) listMCP(ctx context.Context, key string, scrubber *grant.Scrubber) (*MCPServer, error) {
	failed := func(cause error) error {
		err := p.Config.Errorf([]string{"mcp", key}, "cannot use the MCP server %q: %w", key, scrubError(scrubber, cause))
		if _, down := errors.AsType[*mcp.DownError](cause); down {
			return &mcp.DownError{Err: err} // scrubbing keeps only the text
		}
		return err
	}
	entry, err := p.Config.ResolveMCP(key, p.Getenv)
	if err != nil {
		return nil, failed(err)
	}
	remote := mcp.Remote{
		Name: key, Dir: entry.Dir, Env: entry.Env, URL: entry.URL, Headers: entry.Headers,
		StartTimeout: entry.StartTimeout, CallTimeout: entry.CallTimeout, Version: Version(),
	}
	s := &MCPServer{Name: key, Transport: "http", Target: hostOf(entry.URL), Prefix: cmp.Or(entry.Prefix, key+"_"), Tools: []MCPTool{}}
	if entry.Command != "" {
		remote.Command, s.Transport, s.Target = append([]string{entry.Command}, entry.Args...), "stdio", p.Config.MCP[key].Command
	}
	s.Target, s.client = scrubber.String(s.Target), mcp.NewClient(remote)
	slow := time.AfterFunc(3*time.Second, func() { p.progress("Waiting for the MCP server %s", key) })
	listed, err := s.client.Tools(ctx)
	slow.Stop()
	var tools []api.Tool
	if err == nil {
		err = json.Unmarshal(scrubber.JSON(event.Marshal(listed)), &tools)
	}
	if err != nil {
		s.client.Close()
		return nil, failed(err)
	}
	for _, t := range tools {
		s.Tools = append(s.Tools, MCPTool{t, entry.Treatment(t.Name)})
	}
	return s, nil
}

// mcpPrograms lists the files that the servers' command lines name. They run outside
// the sandbox, so a plugin that could write one would get out of it.
func (p *Project) mcpPrograms() []string {
	var files []string
	for _, s := range p.Config.MCP {
		if filepath.Base(s.Command) != s.Command && s.Command != "" {
			files = append(files, config.Abs(p.home(), s.Command))
		}
		for _, arg := range s.Args {
			if path := config.Abs(config.Abs(p.home(), s.Dir), arg); isFile(path) {
				files = append(files, path)
			}
		}
	}
	return files
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return ""
}
