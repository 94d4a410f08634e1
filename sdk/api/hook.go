package api

import "encoding/json"

// HookRequest is the input of a hook.
type HookRequest struct {
	// Message is the whole message, as the hooks before this one left it.
	Message string `json:"message"`
	// Arguments is the text that the user wrote after /NAME.
	Arguments string `json:"arguments"`
}

// HookResult is what a hook makes of a message. With neither field, it goes on unchanged.
type HookResult struct {
	// Message takes the place of the user's text.
	Message string `json:"message,omitempty"`
	// Answer ends the run, and no model is asked.
	Answer string `json:"answer,omitempty"`
}

// PolicyCall is a tool call that is about to run.
type PolicyCall struct {
	Tool string `json:"tool"`
	// Plugin is empty for a subagent, and for the host's own tools.
	Plugin   string `json:"plugin"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Input is absent for another plugin's tool, unless payloads are granted.
	Input json.RawMessage `json:"input,omitempty"`
}

// Decision is what a policy says to a call.
type Decision string

// The decisions. Allow waives no approval that the tool itself needs.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
	Ask   Decision = "ask"
)

// Ruling is the output of a policy.
type Ruling struct {
	Decision Decision `json:"decision"`
	// Reason is told to the model with Deny, and to the approver with Ask.
	Reason string `json:"reason,omitempty"`
}
