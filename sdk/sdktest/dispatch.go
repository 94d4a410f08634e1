package sdktest

import (
	"cmp"
	"encoding/json"
	"fmt"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// dispatch makes one call whose output is a T.
func dispatch[T any](h *Host, kind api.Kind, name string, input any, readOnly bool) (T, error) {
	var reply guest.Reply[T]
	request, err := h.request(kind, name, input)
	if err != nil {
		return reply.Output, err
	}
	answer := h.plugin.Serve(h.t.Context(), &session{host: *h, kind: kind, readOnly: readOnly}, request)
	if err := json.Unmarshal(answer, &reply); err != nil {
		return reply.Output, err
	}
	if reply.Error != nil {
		return reply.Output, reply.Error
	}
	return reply.Output, nil
}

func (h *Host) request(kind api.Kind, name string, input any) ([]byte, error) {
	for _, setting := range h.plugin.Manifest.Settings {
		if setting.Required && cmp.Or(h.Settings[setting.Name], setting.Default) == "" {
			return nil, fmt.Errorf("the setting %q is required; put it in Host.Settings", setting.Name)
		}
	}
	run, err := h.wireRun()
	if err != nil {
		return nil, err
	}
	encoded, err := codec.Marshal(input)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(api.Call{Kind: kind, Name: name, Input: encoded, Run: run})
}

func (h *Host) wireRun() (run api.Run, err error) {
	run = api.Run{
		ID:             h.Run.ID,
		ConversationID: h.Run.ConversationID,
		InstanceID:     h.Run.InstanceID,
		Agent:          h.Run.Agent,
		Owner:          h.Run.Owner,
		CallID:         cmp.Or(h.Run.CallID, fmt.Sprint("call-", h.journal.next())),
	}
	if run.InstanceContext, err = codec.Marshal(h.Run.InstanceContext); err != nil {
		return run, fmt.Errorf("the instance's context: %w", err)
	}
	if run.Context, err = codec.Marshal(h.Run.Context); err != nil {
		return run, fmt.Errorf("the run's context: %w", err)
	}
	return run, nil
}

func toJSON(v any) (json.RawMessage, error) {
	switch v := v.(type) {
	case nil:
		return json.RawMessage("{}"), nil
	case string:
		var checked json.RawMessage
		err := json.Unmarshal([]byte(v), &checked)
		return checked, err
	}
	return codec.Marshal(v)
}
