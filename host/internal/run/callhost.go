package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// Limits on what a plugin emits and stores.
const (
	maxEmitted    = 1000 // events in one call
	maxEventBytes = 64 << 10
	maxKeyBytes   = 512
	maxValueBytes = 1 << 20
)

// callHost is the [Host] of one call.
type callHost struct {
	plugin   *Plugin
	callID   string
	readOnly bool
	// toolCall, intend and approve are set for a tool call only.
	toolCall *ToolCall
	intend   func(effect string) *Checkpoint
	approve  func(ctx context.Context, request []byte) error
	// fence is set for a call under a lease, and fails once that is lost.
	fence func(ctx context.Context) error
	// unrecorded is set for a subscriber, which no replay runs.
	unrecorded bool

	keeper  Keeper
	states  States
	journal *journal
	run     api.Run
	emitted int
}

func refuse(code api.Code, format string, args ...any) *api.Error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (h *callHost) ReadOnly() bool { return h.readOnly }

func (h *callHost) Note(e event.Draft) { h.journal.note(e) }

func (h *callHost) Record(kind string, body []byte) string {
	if h.unrecorded {
		return ""
	}
	return h.journal.record(kind, body)
}

func (h *callHost) Intend(ctx context.Context, effect string) error {
	if checkpoint := h.intent(effect); checkpoint != nil {
		if err := h.journal.commit(ctx, Change{Checkpoint: checkpoint}); err != nil {
			return err
		}
	}
	if h.fence == nil {
		return nil
	}
	return h.fence(ctx)
}

func (h *callHost) intent(effect string) *Checkpoint {
	if h.intend == nil {
		return nil
	}
	return h.intend(effect)
}

func (h *callHost) Approve(ctx context.Context, request json.RawMessage) error {
	if h.approve == nil {
		return refuse(api.CodeDenied, "the request needs approval, which only a tool call can wait for")
	}
	return h.approve(ctx, request)
}

func (h *callHost) Serve(ctx context.Context, call api.HostCall) (_ any, err error) {
	// A sandbox would report it as the plugin's own failure.
	defer func() {
		if errors.Is(err, ErrUnavailable) {
			h.journal.failed(err)
		}
	}()
	switch call.Op {
	case api.OpEmit:
		return nil, h.emit(call)
	case api.OpStateGet, api.OpStateList, api.OpStateSet, api.OpStateDelete:
		return h.state(ctx, call)
	}
	if h.keeper != nil {
		return h.keeper.Serve(ctx, h.plugin, h, call)
	}
	return nil, refuse(api.CodeInvalid, "the host has no operation %.40q; a newer Foundry may, and those on goals, facts and forms are for a run of an agent that declares guidance", call.Op)
}

var emittedType = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

func (h *callHost) emit(call api.HostCall) error {
	h.emitted++
	switch {
	case len(call.Type) > 128 || !emittedType.MatchString(call.Type):
		return refuse(api.CodeInvalid, "an event's type is up to 128 bytes of lower-case words joined by dots, such as \"order.refunded\"")
	case len(call.Data) > maxEventBytes:
		return refuse(api.CodeLimit, "an event's data is at most %d KiB", maxEventBytes>>10)
	case h.emitted > maxEmitted:
		return refuse(api.CodeLimit, "a call emits at most %d events", maxEmitted)
	}
	data := json.RawMessage(cmp.Or(string(call.Data), "{}"))
	h.journal.note(event.New(event.PluginPrefix(h.plugin.Name)+call.Type, data))
	return nil
}

func (h *callHost) state(ctx context.Context, call api.HostCall) (any, error) {
	space := Space{Plugin: h.plugin.ID, Scope: call.Scope}
	switch call.Scope {
	case api.ScopeConversation:
		space.ID = h.run.ConversationID
	case api.ScopeInstance:
		space.ID = h.run.InstanceID
	case api.ScopePlugin:
	default:
		return nil, refuse(api.CodeInvalid, "the scope of state is conversation, instance or plugin, not %.40q", call.Scope)
	}
	switch {
	case max(len(call.Key), len(call.Prefix), len(call.After)) > maxKeyBytes:
		return nil, refuse(api.CodeLimit, "a key is at most %d bytes", maxKeyBytes)
	case strings.ContainsRune(call.Key+call.Prefix+call.After, 0):
		return nil, refuse(api.CodeInvalid, "a key cannot hold a NUL character")
	case call.Op == api.OpStateList:
		return h.states.ListState(ctx, space, call.Prefix, call.After)
	case call.Key == "":
		return nil, refuse(api.CodeInvalid, "the key is empty")
	case call.Op == api.OpStateGet:
		return h.states.GetState(ctx, space, call.Key)
	default:
		return h.writeState(ctx, space, call)
	}
}

func (h *callHost) writeState(ctx context.Context, space Space, call api.HostCall) (any, error) {
	write := &StateWrite{Space: space, Key: call.Key, IfVersion: call.IfVersion}
	switch {
	case h.readOnly:
		return nil, refuse(api.CodeDenied, "this call is read-only, so it cannot write state")
	case call.Op == api.OpStateDelete:
	case len(call.Value) == 0:
		return nil, refuse(api.CodeInvalid, "state.set needs a value")
	case len(call.Value) > maxValueBytes:
		return nil, refuse(api.CodeLimit, "a value is at most %d MiB", maxValueBytes>>20)
	default:
		write.Value = event.Marshal(call.Value)
	}
	checkpoint := h.intent(fmt.Sprintf("write the %s state %.80q", call.Scope, call.Key))
	if err := h.journal.commit(ctx, Change{Write: write, Checkpoint: checkpoint}); err != nil {
		return nil, err
	}
	switch {
	case write.Refusal != nil:
		return nil, write.Refusal
	case call.Op == api.OpStateDelete:
		return nil, nil
	default:
		return api.Entry{Key: call.Key, Version: write.Version}, nil
	}
}
