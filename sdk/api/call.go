package api

import "encoding/json"

// Kind says what a [Call] asks of a plugin, and so what its input and output are.
type Kind string

// The kinds of call.
const (
	KindTool     Kind = "tool"     // the model's arguments in, a [Result] out
	KindAssemble Kind = "assemble" // an [Assembly] in and out
	KindContext  Kind = "context"  // a [ContextRequest] in, a [Result] out
	KindApproval Kind = "approval" // a tool's arguments in, an [ApprovalNeed] out
	KindHook     Kind = "hook"     // a [HookRequest] in, a [HookResult] out
	KindPolicy   Kind = "policy"   // a [PolicyCall] in, a [Ruling] out
	KindEvent    Kind = "event"    // an [Event] in, nothing out
	KindWebhook  Kind = "webhook"  // a [WebhookRequest] in, a [WebhookRoute] out
	KindDelivery Kind = "delivery" // a [DeliveryPayload] in, a [DeliveryPlan] out
)

// Call is the input of the export foundry_call.
type Call struct {
	Kind Kind `json:"kind"`
	// Name is that of the part that is called.
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input,omitempty"`
	Run   Run             `json:"run"`
}

// Run says on whose behalf a call is made. The model can set none of it.
type Run struct {
	ID             string `json:"id"`
	ConversationID string `json:"conversationId"`
	InstanceID     string `json:"instanceId"`
	Agent          string `json:"agent"`
	// Owner is the end user whom the conversation belongs to, if any.
	Owner string `json:"owner,omitempty"`
	// CallID is the same when a call is repeated, so it serves as an idempotency key.
	CallID string `json:"callId"`
	// InstanceContext and Context are JSON objects: the instance's and the run's.
	InstanceContext json.RawMessage `json:"instanceContext,omitempty"`
	Context         json.RawMessage `json:"context,omitempty"`
}

// Reply answers a [Call] or a [HostCall] with an output or an error.
type Reply struct {
	Output json.RawMessage `json:"output,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// Error is a failure that crosses the boundary as a value.
type Error struct {
	Code    Code   `json:"code,omitempty"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Code classifies an error from the host.
type Code string

// The codes that the host uses.
const (
	CodeInvalid  Code = "invalid"  // the request is malformed or unknown
	CodeDenied   Code = "denied"   // not granted, or a write from a read-only call
	CodeConflict Code = "conflict" // a compare-and-set lost
	CodeLimit    Code = "limit"    // a size or a count is over its limit
	CodeFailed   Code = "failed"   // the operation was tried and did not succeed
)

// Assembly is what an agent will use for one run. The plugin gets the defaults
// and returns its choice; it may leave names out of the lists, but add none.
type Assembly struct {
	Prompt string `json:"prompt"`
	// Model is the key of a configured model. Empty means the default.
	Model            string   `json:"model"`
	Tools            []string `json:"tools"`
	ContextProviders []string `json:"contextProviders"`
	// Guidance names the parts of the agent's [Guidance], as [PartFacts] and the like do.
	Guidance []string `json:"guidance,omitzero"`
}

// ContextRequest is the input of a context provider.
type ContextRequest struct {
	// Message is the text of the user's message that began the run.
	Message string `json:"message"`
	// Turn counts the run's model requests, from 1.
	Turn int `json:"turn"`
}

// ApprovalNeed says whether a person must agree to one call of a tool.
type ApprovalNeed struct {
	Needed bool `json:"needed"`
}
