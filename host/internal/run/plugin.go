package run

import (
	"context"
	"encoding/json"
	"errors"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// Plugin is a source of tools and other parts, whether wasm or not.
type Plugin struct {
	// ID is the identity that state, cursors and standing approvals follow.
	ID string
	// Name is short, and unique among the plugins of an agent.
	Name     string
	Manifest api.Manifest
	// Module is the plugin's code, and zero for a source that has none.
	Module Record
	// Prefix goes before the names of its tools.
	Prefix string
	// Approve lists tools that need approval on top of those that the manifest marks.
	Approve []string
	// SeesPayloads lets its subscribers read what belongs to other plugins.
	SeesPayloads bool
	// Open starts a session, which is cheap until its first call.
	Open func() Session
	// Keep takes the place of Open for a source that is a [Keeper]. Assembly chooses among its Choices.
	Keep    func(Runtime) Keeper
	Choices []string
}

// Session is a plugin as one run, or one subscriber, has it. It is used by one
// goroutine at a time.
type Session interface {
	// Call returns the output. An error is the call's own failure, and a [Crash]
	// if it did not get to return one.
	Call(ctx context.Context, call api.Call, host Host) (json.RawMessage, error)
	Close()
}

// Host is what a session may ask of the run during one call.
type Host interface {
	// ReadOnly reports whether the call must be refused every write.
	ReadOnly() bool
	// Serve answers an operation on events or state. An *api.Error is for the
	// plugin to see; any other error ends the call.
	Serve(ctx context.Context, call api.HostCall) (any, error)
	// Intend makes an outgoing effect durable before it is begun.
	Intend(ctx context.Context, effect string) error
	// Approve asks a person about a request from inside the call, and waits. It
	// returns an *api.Error if the request is denied.
	Approve(ctx context.Context, request json.RawMessage) error
	// Note adds an event to the journal.
	Note(e event.Draft)
	// Record keeps a body for replay, and returns its hash.
	Record(kind string, body []byte) string
}

// Crash is a call that ended without a reply: a panic, a trap, or a limit passed.
type Crash struct {
	Message string
	// Stack is the guest's own, for its author. The model is not shown it.
	Stack string
}

func (c *Crash) Error() string { return c.Message }

// StackOf returns the guest's stack if the error is a crash, and else "".
func StackOf(err error) string {
	if crash, ok := errors.AsType[*Crash](err); ok {
		return crash.Stack
	}
	return ""
}

func isCrash(err error) bool {
	_, ok := errors.AsType[*Crash](err)
	return ok
}
