// Package sdktest runs the plugin that a test's package registers, natively,
// under plain go test. Calls go through the same JSON dispatch as in wasm, to a
// stand-in for the host that keeps the host's rules and limits.
//
// Files are not simulated: package os reaches the real file system.
//
// It imports only the standard library and the SDK.
package sdktest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"foundry/internal/rules"
	"foundry/sdk"
	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// Host stands in for Foundry. Set its fields before or between calls. Its
// methods may be called concurrently, and a copy of a Host shares its state,
// events and logs, so a copy with another Run is a second user.
type Host struct {
	// Run is what [sdk.RunOf] reports. Its ConversationID and InstanceID select
	// the state. While its CallID is empty, each call gets a new one.
	Run sdk.Run
	// Settings override the defaults of the plugin's settings.
	Settings map[string]string
	// Secrets are the values of the granted secrets. Unless one is raw, the
	// plugin sees a placeholder and HTTP sees the value.
	Secrets map[string]string
	// HTTP answers each request that the manifest asks for. Others are refused,
	// and so are all while it is nil.
	HTTP http.Handler
	// Script answers [sdk.RunScript], since no script runs here. Without it that is denied.
	Script func(source string, args json.RawMessage) (any, error)

	t       testing.TB
	plugin  *guest.Plugin
	state   *store
	shelf   *shelf
	journal *journal
}

// New returns a host with empty state, which no other host shares.
func New(t testing.TB) *Host {
	t.Helper()
	h := &Host{
		Run:      sdk.Run{ID: "run-1", ConversationID: "conversation-1", InstanceID: "instance-1", Agent: "default"},
		Settings: map[string]string{},
		Secrets:  map[string]string{},
		t:        t,
		plugin:   guest.Registered,
		state:    &store{scopes: map[scopeID]*scope{}},
		shelf:    &shelf{books: map[bookID]*rules.State{}, parts: map[string][]string{}, calling: map[string]bool{}},
		journal:  &journal{},
	}
	// Subagents are registered first, and have no guidance.
	if agents := h.plugin.Manifest.Agents; len(agents) > 0 {
		h.Run.Agent = agents[max(0, slices.IndexFunc(agents, func(a api.Agent) bool { return a.Guidance != nil }))].Name
	}
	h.checkGuidance()
	return h
}

// Manifest returns what the plugin has registered. Do not change it.
func (h *Host) Manifest() api.Manifest { return h.plugin.Manifest }

// Result is what a tool returned.
type Result api.Result

// Text returns the text and JSON parts, a line to each.
func (r Result) Text() string { return api.PlainText(r.Content) }

// Decode reads the first JSON part into v.
func (r Result) Decode(v any) error {
	for _, part := range r.Content {
		if part.Type == api.ContentJSON {
			return codec.UnmarshalExact(part.JSON, v)
		}
	}
	return fmt.Errorf("the result has no JSON part: %s", r.Text())
}

// Call calls a tool as the model would, and returns its result or the error
// that the model would see. An input of type string is JSON text, nil is {},
// and anything else is encoded. No approval is asked for. The tools for the goals,
// facts and forms of the run's agent can be called too.
//
// The input, like an answer to a form, is first checked against the schema's type, enum, bounds,
// lengths, pattern, items, properties, required and additionalProperties.
func (h *Host) Call(tool string, input any) (Result, error) {
	spec, arguments, err := h.prepare(tool, input)
	if err != nil {
		return Result{}, err
	}
	if h.plugin.Handlers[guest.Route{Kind: api.KindTool, Name: tool}] == nil {
		return h.use(spec, arguments)
	}
	defer h.tend()
	return dispatch[Result](h, api.KindTool, tool, arguments, spec.ReadOnly)
}

// NeedsApproval reports whether a person would have to agree to a call with this input.
func (h *Host) NeedsApproval(tool string, input any) (bool, error) {
	spec, arguments, err := h.prepare(tool, input)
	if err != nil || spec.NeedsApproval || !spec.ApprovalCheck {
		return spec.NeedsApproval, err
	}
	need, err := dispatch[api.ApprovalNeed](h, api.KindApproval, tool, arguments, true)
	return need.Needed, err
}

// prepare finds a tool, and checks an input against its schema.
func (h *Host) prepare(tool string, input any) (api.Tool, json.RawMessage, error) {
	tools, named := h.offered(), func(t api.Tool) bool { return t.Name == tool }
	i := slices.IndexFunc(tools, named)
	if i < 0 && slices.ContainsFunc(h.plugin.Manifest.Tools, named) {
		return api.Tool{}, nil, fmt.Errorf("a hook of the goals has hidden the tool %q", tool)
	}
	if i < 0 {
		return api.Tool{}, nil, fmt.Errorf("the plugin has no tool named %q", tool)
	}
	arguments, err := toJSON(input)
	if err == nil {
		err = validate(tools[i].InputSchema, arguments)
	}
	if err != nil {
		return api.Tool{}, nil, fmt.Errorf("invalid input: %w", err)
	}
	return tools[i], arguments, nil
}

// MustCall is [Host.Call] for a call that should succeed: an error ends the test.
func (h *Host) MustCall(tool string, input any) Result {
	h.t.Helper()
	result, err := h.Call(tool, input)
	if err != nil {
		h.t.Fatalf("tool %s: %v", tool, err)
	}
	return result
}

// Provide reads a context provider.
func (h *Host) Provide(provider string, req sdk.ContextRequest) (string, error) {
	req.Turn = max(req.Turn, 1)
	h.begin()
	result, err := dispatch[Result](h, api.KindContext, provider, req, true)
	return result.Text(), err
}

// Context returns the context of a call that may write. Use it to set up or
// check state, or to call one of the plugin's functions directly.
func (h *Host) Context() context.Context {
	h.t.Helper()
	h.begin()
	run, err := h.wireRun()
	if err != nil {
		h.t.Fatal(err)
	}
	return guest.WithCall(h.t.Context(), &guest.Call{Host: &session{host: *h}, Run: run})
}
