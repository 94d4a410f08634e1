package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"foundry/host/internal/loop"
	"foundry/host/internal/mcp"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Starter submits a request, and returns its run's id.
type Starter func(ctx context.Context, req run.Request) (runID string, err error)

// PluginTools returns the tools that an agent has from wasm plugins, for an MCP client.
// Each call is a run of that agent which asks no model.
func PluginTools(agent *run.Agent, start Starter) []mcp.Tool {
	var tools []mcp.Tool
	for _, t := range agent.Tools {
		if t.Plugin.Module.Hash == "" {
			continue
		}
		spec := t.Spec
		spec.Name, spec.NeedsApproval = t.Name, t.NeedsApproval()
		tools = append(tools, mcp.Tool{Tool: spec, Start: func(ctx context.Context, input json.RawMessage) (string, error) {
			return start(ctx, run.Request{Setup: run.Setup{}.Calling(t.Name, input)})
		}})
	}
	return tools
}

var askSchema = json.RawMessage(`{"type":"object","properties":{` +
	`"message":{"type":"string","description":"the task or the question, with all that the agent needs to know"},` +
	`"conversationId":{"type":"string","maxLength":128,"description":"to continue a conversation, the id that an earlier answer gave"}},` +
	`"required":["message"],"additionalProperties":false}`)

// AgentTool returns an agent, or an instance of one, as a tool for an MCP client.
func AgentTool(name, description string, start Starter) mcp.Tool {
	spec := api.Tool{Name: "ask_" + name, Description: cmp.Or(description, "Hand a task to the agent "+name+"."), InputSchema: askSchema}
	return mcp.Tool{Tool: spec, Start: func(ctx context.Context, input json.RawMessage) (string, error) {
		var in struct{ Message, ConversationID string }
		if err := mcp.Decode(askSchema, input, &in); err != nil {
			return "", err
		}
		return start(ctx, run.Request{ConversationID: in.ConversationID, Setup: run.Setup{Content: api.Text(in.Message)}})
	}}
}

// CheckToolNames refuses two served tools with one name.
func CheckToolNames(tools []mcp.Tool) error {
	taken := map[string]bool{mcp.WaitTool: true}
	for _, t := range tools {
		if taken[t.Name] {
			return &run.ConflictError{Message: fmt.Sprintf("two tools would be served as %q; give the plugin of one a prefix in foundry.toml", t.Name)}
		}
		taken[t.Name] = true
	}
	return nil
}

// IsPlain reports whether a choice is only the default agent around some tools.
func (p *Project) IsPlain(c Choice) bool {
	_, configured := p.table(c)
	return c.Home == nil && !configured
}

// AwaitOutcome returns once a run is over, or has a pending approval other than the known one.
func (a *App) AwaitOutcome(ctx context.Context, runID, knownApproval string) (mcp.Outcome, error) {
	for awaitNews := a.NewsOf(runID); ; {
		r, err := a.Store.Run(ctx, runID)
		if r = a.Engine.Current(r); err != nil {
			return mcp.Outcome{}, err
		}
		if r.Status.Final() {
			content, err := a.resultOf(ctx, r)
			return mcp.Outcome{Run: r, Content: content}, err
		}
		switch pending, err := a.Store.PendingApproval(ctx, runID); {
		case err == nil && pending.ID != knownApproval:
			return mcp.Outcome{Run: r, Pending: &pending}, nil
		case err != nil && !errors.Is(err, run.ErrNotFound):
			return mcp.Outcome{}, err
		}
		if awaitNews(ctx); ctx.Err() != nil {
			return mcp.Outcome{}, context.Cause(ctx)
		}
	}
}

// resultOf returns an agent's answer, or a tool's result with its images.
func (a *App) resultOf(ctx context.Context, r run.Run) ([]api.Content, error) {
	if r.Status != run.Completed {
		return nil, nil
	}
	setup, err := a.Store.Setup(ctx, r.ID)
	if err != nil || setup.Call == nil {
		return slices.Concat(api.Text(r.Output), api.Text("conversationId: "+r.ConversationID)), err
	}
	for before := int64(math.MaxInt64); ; {
		messages, err := a.Store.Messages(ctx, r.ConversationID, before, true, 4)
		if err != nil || len(messages) == 0 {
			return api.Text(r.Output), err
		}
		for _, m := range messages {
			if before = m.Position; m.RunID == r.ID && m.Role == loop.RoleTool {
				return m.Content, nil
			}
		}
	}
}
