package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/google/jsonschema-go/jsonschema"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schema"
	"foundry/sdk/api"
)

// Tool is a function of the embedding program that the model may call. It is
// validated, approved and journalled as a plugin's tool is, but runs outside the
// sandbox, with no time limit but its context. Make one with [NewTool].
type Tool struct {
	// ReadOnly promises no effects, and Idempotent that a repeat with the same
	// [api.Run.CallID] does no harm. Only such a call is made again after a crash.
	ReadOnly, Idempotent bool
	// NeedsApproval makes the run wait for a decision before each call.
	NeedsApproval bool
	// AlwaysAsk forbids approving all later calls at once.
	AlwaysAsk bool

	spec api.Tool
	call func(context.Context, api.Call) (api.Result, error)
	err  error
}

// NewTool makes a tool of a function. The schema comes from the struct In, with
// descriptions from its jsonschema tags. A string is returned to the model as text,
// and any other Out as JSON. An error or a panic is told to the model, and the run
// goes on. Runs call fn concurrently.
func NewTool[In, Out any](name, description string, fn func(context.Context, api.Run, In) (Out, error)) Tool {
	t := Tool{spec: api.Tool{Name: name, Description: description}}
	var inferred *jsonschema.Schema
	if inferred, t.err = jsonschema.For[In](nil); t.err == nil {
		t.spec.InputSchema, t.err = json.Marshal(inferred)
	}
	if t.err == nil && inferred.Type != "object" {
		t.err = fmt.Errorf("%s is not a struct", reflect.TypeFor[In]())
	}
	t.call = func(ctx context.Context, call api.Call) (api.Result, error) {
		var in In
		if err := json.Unmarshal(call.Input, &in); err != nil {
			return api.Result{}, err
		}
		out, err := fn(ctx, call.Run, in)
		if err != nil {
			return api.Result{}, err
		}
		if text, ok := any(out).(string); ok {
			return api.Result{Content: api.Text(text)}, nil
		}
		// The model reads this JSON as text, in which an escaped < would be noise.
		var encoded bytes.Buffer
		enc := json.NewEncoder(&encoded)
		enc.SetEscapeHTML(false)
		err = enc.Encode(out)
		return api.Result{Content: []api.Content{{Type: api.ContentJSON, JSON: bytes.TrimSpace(encoded.Bytes())}}}, err
	}
	return t
}

func nativePlugin(tools []Tool) (*run.Plugin, error) {
	if len(tools) == 0 {
		return nil, nil
	}
	byName := nativeSession{}
	p := &run.Plugin{ID: app.NativeID, Name: app.NativeID, Open: func() run.Session { return byName }}
	for _, t := range tools {
		spec := t.spec
		if t.err == nil {
			_, t.err = schema.Compile(spec.InputSchema)
		}
		switch _, twice := byName[spec.Name]; {
		case t.call == nil || spec.Name == "" || twice:
			return nil, fmt.Errorf("tool %q needs a name of its own, and must be made by NewTool", spec.Name)
		case t.err != nil:
			return nil, fmt.Errorf("the input of tool %q has no schema: %w", spec.Name, t.err)
		}
		spec.ReadOnly, spec.Idempotent, spec.NeedsApproval, spec.AlwaysAsk = t.ReadOnly, t.Idempotent, t.NeedsApproval, t.AlwaysAsk
		byName[spec.Name], p.Manifest.Tools = t, append(p.Manifest.Tools, spec)
	}
	return p, nil
}

// nativeSession holds the tools by name, and no state.
type nativeSession map[string]Tool

func (s nativeSession) Call(ctx context.Context, call api.Call, host run.Host) (output json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &run.Crash{Message: fmt.Sprint("panic: ", p), Stack: string(debug.Stack())}
		}
	}()
	// What the function does cannot be seen, so the call as a whole counts as an effect.
	if !host.ReadOnly() {
		if err := host.Intend(ctx, "the program's function "+call.Name); err != nil {
			return nil, err
		}
	}
	result, err := s[call.Name].call(ctx, call)
	if err != nil {
		return nil, err
	}
	return event.Marshal(result), nil
}

func (nativeSession) Close() {}
