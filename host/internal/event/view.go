package event

import (
	"encoding/json"
	"maps"
	"strings"

	"foundry/sdk/api"
)

// View says whose payloads one plugin's subscribers may see in a run. A plugin
// always sees its own.
type View struct {
	Plugin string `json:"plugin"`
	// Conversation covers the user's messages and the model's text.
	Conversation bool `json:"conversation,omitempty"`
	// Others covers the calls, logs and events of other plugins.
	Others bool `json:"others,omitempty"`
}

// outline lists the fields of the host's events that hold nothing said or fetched.
// A field that is not listed counts as payload.
var outline = map[string]bool{
	"approvalId": true, "attempt": true, "callId": true, "contextProviders": true, "decision": true,
	"delayMs": true, "durationMs": true, "firstTokenMs": true, "images": true, "kind": true,
	"level": true, "method": true, "model": true, "name": true, "plugin": true, "reason": true,
	"sequence": true, "status": true, "steeredFrom": true, "tool": true, "tools": true,
	"turn": true, "turns": true, "usage": true, "cost": true, "purpose": true, "structured": true,
	"subagentRunId": true, "messages": true, "tokensBefore": true, "tokensAfter": true,
	"parentCallId": true, "operationId": true, "denial": true,
}

// Apply returns the event without the payloads that the view hides.
func (v View) Apply(e api.Event) api.Event {
	if e.Category == "plugin" {
		if !v.Others && !strings.HasPrefix(e.Type, PluginPrefix(v.Plugin)) {
			e.Data = json.RawMessage("{}")
		}
		return e
	}
	var fields map[string]json.RawMessage
	var owner string
	// The host wrote this data as an object, and "plugin" may well be absent.
	_ = json.Unmarshal(e.Data, &fields)
	_ = json.Unmarshal(fields["plugin"], &owner)
	if owner == v.Plugin || owner == "" && v.Conversation || v.Others {
		return e
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return !outline[name] })
	e.Data = Marshal(fields)
	return e
}
