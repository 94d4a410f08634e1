package app

import (
	"context"
	"encoding/json"

	"foundry/host/internal/lens"
	"foundry/host/internal/mcp"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Lenses returns the builders behind every view of the journal.
func (a *App) Lenses() lens.Lenses { return lens.Lenses{Store: a.Store, Current: a.Engine.Current} }

// lensSource is the [source] of the lenses, for an agent that the user has given them.
func (a *App) lensSource(c Choice) ([]*run.Plugin, error) {
	if table, _ := a.table(c); c.Bare || !table.Lenses && !a.Launch.Lenses {
		return nil, nil
	}
	return []*run.Plugin{a.Lenses().Plugin()}, nil
}

// LensTools returns the lenses for an MCP client. Unless owner is empty, they see only what is that owner's.
func (a *App) LensTools(owner string) (tools []mcp.Tool) {
	for _, t := range lens.ClientTools() {
		tools = append(tools, mcp.Tool{Tool: t.Tool, Answer: func(ctx context.Context, input json.RawMessage) ([]api.Content, error) {
			return t.Answer(ctx, a.Lenses(), lens.Viewer{Owner: owner}, "", input)
		}})
	}
	return tools
}
