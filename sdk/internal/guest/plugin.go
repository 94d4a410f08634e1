// Package guest is the plugin's side of the ABI: the table of what was
// registered, the dispatch of calls to it, and the way back to the host.
// Package sdk fills the table; the wasm exports and sdktest both drive it.
//
// It imports only the standard library, sdk/api and sdk/internal/codec.
package guest

import (
	"context"
	"encoding/json"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
)

// Handler answers one call. Its output is sent as JSON, unless it is nil.
type Handler func(ctx context.Context, input json.RawMessage) (any, error)

// Route is the address of a [Handler].
type Route struct {
	Kind api.Kind
	Name string
}

// Plugin is a manifest and the code behind it. It is written during
// initialization and only read afterwards.
type Plugin struct {
	Manifest api.Manifest
	Handlers map[Route]Handler
	// Warmers do ahead of time what the handlers' first calls would. They run none of
	// the author's code.
	Warmers []func()
}

// Registered is the plugin that this program is.
var Registered = NewPlugin()

// NewPlugin returns a plugin with nothing in it.
func NewPlugin() *Plugin {
	return &Plugin{Manifest: api.Manifest{ABI: api.ABI}, Handlers: map[Route]Handler{}}
}

// Reply is an [api.Reply] whose output is a T, which spares a second pass over its bytes.
type Reply[T any] struct {
	Output T          `json:"output,omitempty"`
	Error  *api.Error `json:"error,omitempty"`
}

// Serve answers an [api.Call] with an [api.Reply], both as JSON. A panic is not
// recovered: it may have left memory in any state, so the host drops the instance.
func (p *Plugin) Serve(ctx context.Context, host Host, request []byte) []byte {
	var call api.Call
	if err := codec.Unmarshal(request, &call); err != nil {
		return failure(api.CodeInvalid, "the call is malformed: "+err.Error())
	}
	handler := p.Handlers[Route{call.Kind, call.Name}]
	if handler == nil {
		return failure(api.CodeInvalid, fmt.Sprintf("the plugin has nothing of kind %q named %q", call.Kind, call.Name))
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx, leave := enter(ctx, &Call{Host: host, Run: call.Run})
	defer leave()

	output, err := handler(ctx, call.Input)
	if err != nil {
		return failure("", err.Error())
	}
	reply, err := codec.Marshal(Reply[any]{Output: output})
	if err != nil {
		return failure("", "the output cannot be sent as JSON: "+err.Error())
	}
	return reply
}

func failure(code api.Code, message string) []byte {
	reply, _ := codec.Marshal(Reply[any]{Error: &api.Error{Code: code, Message: message}}) // strings always encode
	return reply
}
