package app

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/wait"
	"foundry/sdk/api"
)

// The pause between tries of a server that is down doubles from the first to the longest.
const (
	firstMCPPause   = 250 * time.Millisecond
	longestMCPPause = 15 * time.Second
)

// awaitMCP returns what stands for a server that is down, and tries it until it
// answers or the app closes. The caller holds a.mu.
func (a *App) awaitMCP(key string, cause error) *MCPServer {
	a.progress("Going on without the tools of %s until it answers, since %v", key, cause)
	entry, _ := a.Config.ResolveMCP(key, a.Getenv) // it has been tried, so it resolves
	absent := &MCPServer{Name: key, Transport: "http", Target: a.scrubber.String(hostOf(entry.URL)), Prefix: cmp.Or(entry.Prefix, key+"_"), Tools: []MCPTool{}}
	ctx, cancel := context.WithCancel(context.Background())
	var waiting sync.WaitGroup
	waiting.Go(func() {
		s := a.retryMCP(ctx, key, cause)
		if s == nil {
			return
		}
		defer s.client.Close()
		a.mu.Lock()
		a.mcpServers[key] = s
		clear(a.agents)
		a.mu.Unlock()
		a.progress("The MCP server %s answers, and new runs have its tools", key)
		<-ctx.Done()
	})
	a.mcpServers[key], a.release = absent, append(a.release, cancel, waiting.Wait)
	return absent
}

// retryMCP reports each new cause of failure. It returns nil once the context ends.
func (a *App) retryMCP(ctx context.Context, key string, last error) *MCPServer {
	for pause := firstMCPPause; ; pause = min(2*pause, longestMCPPause) {
		if !wait.For(ctx, pause) {
			return nil
		}
		s, err := a.reachMCP(ctx, key, a.scrubber)
		if err == nil {
			return s
		}
		if ctx.Err() == nil && err.Error() != last.Error() {
			a.progress("Still without the tools of %s, since %v", key, err)
		}
		last = err
	}
}

// outage tells the model which server's tools it lacks, so that it does not answer as if there were none.
type outage string

func (o outage) Call(context.Context, api.Call, run.Host) (json.RawMessage, error) {
	text := fmt.Sprintf("The MCP server %q is down, so you lack its tools for now. If the task needs them, say so.", string(o))
	return event.Marshal(api.Result{Content: api.Text(text)}), nil
}

func (outage) Close() {}
