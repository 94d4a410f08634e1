package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/run"
	"foundry/host/internal/schema"
	"foundry/sdk/api"
)

// Offer is what one client is served.
type Offer struct {
	// Version is Foundry's own.
	Version string
	Tools   []Tool
	Runs    Runs
}

// Tool is a tool that is served. It has either Start or Answer.
type Tool struct {
	// Only ReadOnly becomes a hint: Idempotent holds for one call id, which a client cannot repeat.
	api.Tool
	// Start begins a run, whose outcome is the call's. The run checks the input.
	Start func(ctx context.Context, input json.RawMessage) (runID string, err error)
	// Answer is for a tool of the host's own, which needs no run. The input fits the schema.
	Answer func(ctx context.Context, input json.RawMessage) ([]api.Content, error)
}

// Runs is how a client's calls reach their runs. It shows none that the client may not see.
type Runs interface {
	// Await returns once the run is over, or has a pending approval other than the known one.
	Await(ctx context.Context, runID, knownApproval string) (Outcome, error)
	// Abandon hears that the client has stopped waiting for a run that it began.
	Abandon(runID string)
	// MayDecide reports whether the client's user may be asked for approval.
	MayDecide() bool
	// Decide settles a pending approval with the answer of the client's user.
	Decide(ctx context.Context, approvalID string, verdict run.Verdict) error
	// HowToApprove says where else an approval can be decided.
	HowToApprove(a run.Approval) string
}

// Outcome is how far a run has got.
type Outcome struct {
	Run run.Run
	// Pending is set if the run is not over.
	Pending *run.Approval
	// Content is the result of a run that has completed.
	Content []api.Content
}

// ServeHTTP answers one request, whose host, origin and size have been checked. It keeps
// no session, so any process can answer the next, and each is judged by its own token.
func (o Offer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	options := &sdk.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1}
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return o.server(r.Context()) }, options).ServeHTTP(w, r)
}

// server returns a server whose calls end with the context.
func (o Offer) server(life context.Context) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "foundry", Version: o.Version}, &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
		// What is listed depends on who asks.
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	add := func(spec api.Tool, answer func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error)) {
		tool := &sdk.Tool{Name: spec.Name, Description: spec.Description, InputSchema: writeSchema(spec.InputSchema)}
		// A client may skip its own question for a tool that is read-only.
		tool.Annotations = &sdk.ToolAnnotations{ReadOnlyHint: spec.ReadOnly && !spec.NeedsApproval && !spec.ApprovalCheck, IdempotentHint: spec.ReadOnly}
		addTool(server, tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(life, cancel)()
			if arguments := req.Params.Arguments; len(arguments) == 0 || string(arguments) == "null" {
				req.Params.Arguments = json.RawMessage("{}")
			} else if arguments[0] != '{' {
				return failure("The arguments must be a JSON object."), nil
			}
			result, err := answer(ctx, req)
			if err != nil {
				return failure(err.Error()), nil
			}
			return result, nil
		})
	}
	add(waitTool, o.wait)
	for _, t := range o.Tools {
		add(t.Tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return o.call(ctx, t, req)
		})
	}
	return server
}

// addTool does without a schema that the SDK panics on, so that one plugin cannot end
// the service. The run still checks the input against it.
func addTool(server *sdk.Server, tool *sdk.Tool, handler sdk.ToolHandler) {
	defer func() {
		if recover() != nil {
			tool.InputSchema = writeSchema(nil)
			server.AddTool(tool, handler)
		}
	}()
	server.AddTool(tool, handler)
}

func (o Offer) call(ctx context.Context, t Tool, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	if t.Start == nil {
		if err := Decode(t.InputSchema, req.Params.Arguments, &struct{}{}); err != nil {
			return nil, err
		}
		content, err := t.Answer(ctx, req.Params.Arguments)
		return writeResult(content), err
	}
	// A call that has state is the second round of one whose run has begun.
	runID, err := o.resume(ctx, req)
	if runID == "" && err == nil {
		runID, err = t.Start(ctx, req.Params.Arguments)
	}
	if err != nil {
		return nil, err
	}
	result, err := o.follow(ctx, req, runID, 0)
	if ctx.Err() != nil {
		o.Runs.Abandon(runID)
	}
	return result, err
}

// Decode checks the input of one of the host's own tools against its schema, and reads it.
func Decode(inputSchema, input json.RawMessage, into any) error {
	compiled, err := schema.Compile([]byte(cmp.Or(string(inputSchema), "{}")))
	if err == nil {
		err = compiled.Validate(input)
	}
	if err != nil {
		return fmt.Errorf("the arguments do not fit the tool's schema: %w", err)
	}
	return json.Unmarshal(input, into)
}
