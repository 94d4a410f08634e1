package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
	"foundry/sdk/internal/schema"
)

// Tool is a function that the model may call. Make one with [NewTool].
type Tool struct {
	spec api.Tool
	run  func(context.Context, json.RawMessage) (Result, error)
	pin  bool
	// check answers calls of kind "approval".
	check func(context.Context, json.RawMessage) (any, error)
	// warmers prepare the tool's types.
	warmers []func()
}

// NewTool makes a tool of a function. The model sees the function's error, and
// the run goes on.
//
// In is a struct, whose fields give the schema under the rules of
// encoding/json. A field is required unless it is a pointer or is tagged
// omitempty or omitzero. Two more tags describe it and limit its values:
//
//	Size string `json:"size,omitempty" jsonschema:"the cup size" enum:"small,large"`
//
// A number in a field of type any arrives as a [json.Number].
//
// If Out is a string, the model gets it as text. A [Result] or a [Content] is
// sent as it is, and anything else as JSON.
//
// NewTool panics if In is recursive or holds a type that JSON cannot.
func NewTool[In, Out any](name, description string, fn func(context.Context, In) (Out, error), opts ...ToolOption) Tool {
	inputSchema, err := schema.For(reflect.TypeFor[In]())
	if err != nil {
		panic(fmt.Sprintf("sdk: tool %q: %v", name, err))
	}
	if fn == nil {
		panic(fmt.Sprintf("sdk: tool %q has no function", name))
	}
	tool := NewRawTool(name, description, inputSchema, func(ctx context.Context, input json.RawMessage) (Result, error) {
		in, err := schema.Decode[In](input)
		if err != nil {
			return nil, err
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		return resultOf(out), nil
	}, opts...)
	tool.warmers = append(tool.warmers, codec.Prepare[In], codec.Prepare[Out])
	return tool
}

// NewRawTool makes a tool from a JSON Schema for an object, which the host
// checks each input against. With a nil schema any object is valid.
func NewRawTool(name, description string, inputSchema json.RawMessage, fn func(context.Context, json.RawMessage) (Result, error), opts ...ToolOption) Tool {
	switch {
	case name == "" || len(name) > 64 || strings.ContainsFunc(name, notInToolName):
		panic(fmt.Sprintf("sdk: tool %q: models accept only names of 1 to 64 letters, digits, _ and -", name))
	case fn == nil:
		panic(fmt.Sprintf("sdk: tool %q has no function", name))
	case len(inputSchema) > 0 && (!json.Valid(inputSchema) || bytes.TrimSpace(inputSchema)[0] != '{'):
		panic(fmt.Sprintf("sdk: tool %q: its schema is not a JSON object", name))
	}
	tool := Tool{spec: api.Tool{Name: name, Description: description, InputSchema: inputSchema}, run: fn}
	for _, opt := range opts {
		opt(&tool)
	}
	return tool
}

func notInToolName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", r)
}

// Name returns the name by which the model calls the tool.
func (t Tool) Name() string { return t.spec.Name }

func (t Tool) addTo(r *registry) {
	if t.run == nil {
		panic("sdk: a Tool is empty; make it with NewTool before it is registered")
	}
	if !r.claim("tool", t.spec.Name, t.spec, funcID(t.run)) {
		return
	}
	r.Manifest.Tools = append(r.Manifest.Tools, t.spec)
	r.Warmers = append(r.Warmers, t.warmers...)
	r.Handlers[guest.Route{Kind: api.KindTool, Name: t.spec.Name}] = func(ctx context.Context, input json.RawMessage) (any, error) {
		if len(input) == 0 || string(input) == "null" {
			input = json.RawMessage("{}")
		}
		result, err := t.run(ctx, input)
		if err != nil {
			return nil, err
		}
		wire, err := result.wire()
		wire.Pin = t.pin
		return wire, err
	}
	if t.check != nil {
		r.Handlers[guest.Route{Kind: api.KindApproval, Name: t.spec.Name}] = t.check
	}
}

// ToolOption tells the host how to treat a tool.
type ToolOption func(*Tool)

// ReadOnly promises that the tool has no effects, so the host may run it
// again after a crash. The host refuses its writes to state
// and files, and its HTTP methods other than GET, HEAD and OPTIONS.
func ReadOnly() ToolOption { return func(t *Tool) { t.spec.ReadOnly = true } }

// Idempotent promises that a repeat with the same [Run.CallID] does no harm, so
// the host may run the tool again after a crash.
func Idempotent() ToolOption { return func(t *Tool) { t.spec.Idempotent = true } }

// NeedsApproval makes a person agree to each call before it runs.
func NeedsApproval() ToolOption { return func(t *Tool) { t.spec.NeedsApproval = true } }

// NeedsApprovalIf makes a person agree to the calls for which needed returns true.
// It is read-only, and if it panics the call needs approval.
func NeedsApprovalIf[In any](needed func(context.Context, In) bool) ToolOption {
	return func(t *Tool) {
		t.spec.ApprovalCheck = true
		t.warmers = append(t.warmers, codec.Prepare[In], codec.Prepare[api.ApprovalNeed])
		t.check = func(ctx context.Context, input json.RawMessage) (any, error) {
			in, err := schema.Decode[In](input)
			if err != nil {
				return nil, err
			}
			return api.ApprovalNeed{Needed: needed(ctx, in)}, nil
		}
	}
}

// AlwaysAsk forbids a person to approve all later calls of the tool at once.
func AlwaysAsk() ToolOption { return func(t *Tool) { t.spec.AlwaysAsk = true } }

// Pinned keeps the tool's results word for word when the conversation is compacted.
func Pinned() ToolOption { return func(t *Tool) { t.pin = true } }
