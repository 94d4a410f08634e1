package sdk

import (
	"context"
	"encoding/json"
	"maps"

	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// Run says on whose behalf a call is made. The model can set none of it.
type Run struct {
	ID             string
	ConversationID string
	InstanceID     string
	Agent          string
	// Owner is the end user whom the conversation belongs to, if any.
	Owner string
	// CallID is the same when a call is repeated, so it serves as an idempotency key.
	CallID string
	// Context is the instance's context, overlaid key by key with the run's.
	// Numbers are of type [json.Number].
	Context map[string]any
	// InstanceContext is the instance's alone, which a run cannot override.
	InstanceContext map[string]any
}

// RunOf returns the run that ctx belongs to, or the zero Run outside a call.
func RunOf(ctx context.Context) Run {
	call, err := guest.Current(ctx)
	if err != nil {
		return Run{}
	}
	run := Run{
		ID:              call.Run.ID,
		ConversationID:  call.Run.ConversationID,
		InstanceID:      call.Run.InstanceID,
		Agent:           call.Run.Agent,
		Owner:           call.Run.Owner,
		CallID:          call.Run.CallID,
		Context:         map[string]any{},
		InstanceContext: object(call.Run.InstanceContext),
	}
	maps.Copy(run.Context, run.InstanceContext)
	maps.Copy(run.Context, object(call.Run.Context))
	return run
}

func object(data json.RawMessage) (fields map[string]any) {
	if len(data) > 0 {
		_ = codec.UnmarshalExact(data, &fields) // the host sends only objects
	}
	return fields
}
