package api

import (
	"encoding/json"
	"time"
)

// Handler is a part that answers for a webhook or a delivery. It is read-only, and is
// called only where foundry.toml names it.
type Handler struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// WebhookRequest is a request whose signature or token the host has checked.
type WebhookRequest struct {
	// ID is the event's, if the scheme gives one.
	ID string `json:"id,omitempty"`
	// Headers have their names in lower case. Those that could hold a credential are left out.
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// WebhookRoute says which run a request starts. The host refuses an instance, an owner
// or a conversation that the webhook's table in foundry.toml does not list.
type WebhookRoute struct {
	// Message is what the agent is told. With none, the request is ignored.
	Message string `json:"message,omitempty"`
	// Thread is any key. Requests with the same one share a conversation of the webhook's own.
	Thread string `json:"thread,omitempty"`
	// ConversationID names an existing conversation instead. With neither, the run has a new one.
	ConversationID string `json:"conversationId,omitempty"`
	InstanceID     string `json:"instanceId,omitempty"`
	Owner          string `json:"owner,omitempty"`
	// EventID takes the place of the request's id, for a sender that puts it in the body.
	EventID string `json:"eventId,omitempty"`
	// Data becomes "webhook" in the run's context.
	Data json.RawMessage `json:"data,omitempty"`
}

// DeliveryPayload is an event of a run, as it is posted unless a plugin gives another body.
type DeliveryPayload struct {
	// ID is the delivery's, and the same at every attempt.
	ID             string    `json:"id"`
	Type           string    `json:"type"`
	Timestamp      time.Time `json:"timestamp"`
	RunID          string    `json:"runId"`
	ConversationID string    `json:"conversationId"`
	InstanceID     string    `json:"instanceId"`
	Agent          string    `json:"agent"`
	Owner          string    `json:"owner,omitempty"`
	// Data is the event's.
	Data json.RawMessage `json:"data"`
}

// DeliveryPlan is what a plugin makes of a [DeliveryPayload].
type DeliveryPlan struct {
	// Skip has nothing sent.
	Skip bool `json:"skip,omitempty"`
	// Body is posted in place of the payload.
	Body json.RawMessage `json:"body,omitempty"`
	// Projection is what the delivery's events show of it. Without one they show nothing.
	Projection json.RawMessage `json:"projection,omitempty"`
}
