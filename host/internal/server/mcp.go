package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/mcp"
	"foundry/host/internal/run"
)

// MCPMessage is one JSON-RPC message of the Model Context Protocol.
type MCPMessage struct {
	JSONRPC string          `json:"jsonrpc" enum:"2.0"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

func (s *Server) mcpRoutes() {
	message := reflect.TypeFor[MCPMessage]()
	s.handleRaw(route{pattern: "POST /api/mcp", id: "mcp", summary: "Serve agents and tools over MCP", role: access.Read, owners: true, large: true},
		rawDoc{
			description: "Streamable HTTP, with no sessions; the reply is a stream of events. The role run is offered the agents, and admin also the plugins' tools.",
			request:     message, response: message,
		}, s.serveMCP)
}

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request, c access.Caller) error {
	if !s.enterStream() {
		return errShuttingDown
	}
	defer s.streams.Done()
	body, _ := io.ReadAll(r.Body) // it is in memory
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if message := (MCPMessage{}); decoder.Decode(&message) != nil || message.JSONRPC != "2.0" || !json.Valid(body) {
		return fail(http.StatusBadRequest, "the body is not one JSON-RPC 2.0 message")
	}
	tools, err := s.mcpTools(r.Context(), c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	r = r.Clone(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.Header.Set("Accept", cmp.Or(r.Header.Get("Accept"), "*/*"))
	out := &mcpWriter{ResponseWriter: w}
	mcp.Offer{Version: s.opts.Version, Tools: tools, Runs: mcpRuns{s, c}}.ServeHTTP(out, r)
	if out.refusal != 0 {
		return fail(out.refusal, "%.500s", strings.TrimSpace(out.text.String()))
	}
	return nil
}

// mcpWriter holds back a refusal in plain text, so that it can be given the one shape.
type mcpWriter struct {
	http.ResponseWriter
	refusal int
	text    strings.Builder
}

func (w *mcpWriter) WriteHeader(status int) {
	if status >= 400 && strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
		w.refusal = status
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *mcpWriter) Write(data []byte) (int, error) {
	if w.refusal != 0 {
		return w.text.Write(data)
	}
	return w.ResponseWriter.Write(data)
}

func (w *mcpWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// mcpTools lists what a caller could also reach by the other routes.
func (s *Server) mcpTools(ctx context.Context, c access.Caller) ([]mcp.Tool, error) {
	tools := s.LensTools(c.Owner)
	if !c.Can(access.Run) {
		return tools, nil
	}
	ids := slices.Compact(slices.Sorted(slices.Values(c.Agents)))
	if len(ids) == 0 {
		for _, choice := range s.Definitions() {
			ids = append(ids, choice.Name)
		}
	}
	for _, id := range ids {
		instance, err := s.instance(ctx, c, id)
		if err != nil {
			continue // it is gone, or another owner's
		}
		agent, err := s.AgentOf(instance)
		if err != nil {
			continue
		}
		tools = append(tools, app.AgentTool(id, agent.Definition.Description, func(ctx context.Context, req run.Request) (string, error) {
			r, err := s.start(ctx, c, Target{InstanceID: id}, req)
			return s.started(ctx, r, err)
		}))
	}
	if c.Can(access.Admin) {
		direct, err := s.pluginTools(tools)
		if tools = append(tools, direct...); err != nil {
			return nil, err
		}
	}
	return tools, app.CheckToolNames(tools)
}

// pluginTools are an admin's, since a direct call passes by assembly. Plugins of
// different agents may share a tool's name, so such a name is qualified.
func (s *Server) pluginTools(others []mcp.Tool) ([]mcp.Tool, error) {
	var tools []mcp.Tool
	var plugins []string
	for _, pl := range s.Plugins() {
		agent, err := s.Compose(app.Direct(pl))
		if err != nil {
			return nil, err
		}
		own := app.PluginTools(agent, func(ctx context.Context, req run.Request) (string, error) {
			if s.draining.Err() != nil {
				return "", errShuttingDown
			}
			req.MaxQueued = s.MaxQueued()
			r, err := s.Submit(ctx, agent, req)
			return s.started(ctx, r, err)
		})
		tools, plugins = append(tools, own...), append(plugins, slices.Repeat([]string{pl.Name}, len(own))...)
	}
	uses := map[string]int{mcp.WaitTool: 1}
	for _, t := range slices.Concat(others, tools) {
		uses[t.Name]++
	}
	for i, t := range tools {
		if uses[t.Name] > 1 {
			tools[i].Name = plugins[i] + "_" + t.Name
		}
	}
	return tools, nil
}

func (s *Server) started(ctx context.Context, r run.Run, err error) (runID string, _ error) {
	if err != nil {
		return "", s.classify(ctx, err)
	}
	return r.ID, nil
}

// mcpRuns is the [mcp.Runs] of one caller.
type mcpRuns struct {
	server *Server
	caller access.Caller
}

func (m mcpRuns) Await(ctx context.Context, runID, knownApproval string) (outcome mcp.Outcome, err error) {
	s := m.server
	if _, err = s.run(ctx, m.caller, runID); err == nil {
		outcome, err = s.AwaitOutcome(ctx, runID, knownApproval)
	}
	if err == nil {
		err = s.tokens.StillValid(ctx, m.caller)
	}
	switch {
	case err == nil:
		return outcome, nil
	case s.closed.Err() != nil:
		err = fail(http.StatusServiceUnavailable, "the server is shutting down; the run is kept, so get its result later from %s with runId %.128q", mcp.WaitTool, runID)
	case ctx.Err() != nil:
		err = context.Canceled
	}
	return mcp.Outcome{}, s.classify(ctx, err)
}

// Abandon takes hanging up for the stop button, unless it is the server that hangs up.
func (m mcpRuns) Abandon(runID string) {
	s := m.server
	if _, err := s.run(s.closed, m.caller, runID); err == nil && s.closed.Err() == nil && m.caller.Can(access.Run) {
		_ = s.Engine.Cancel(context.Background(), runID)
	}
}

func (m mcpRuns) MayDecide() bool { return m.caller.Can(access.Approve) }

func (m mcpRuns) Decide(ctx context.Context, approvalID string, verdict run.Verdict) error {
	_, err := m.server.Decide(ctx, approvalID, run.Decision{Verdict: verdict, By: m.caller.Name})
	return err
}

func (mcpRuns) HowToApprove(a run.Approval) string {
	return "Someone with the role approve can decide in the inspector, or with POST /api/approvals/" + a.ID + "."
}
