package event

import (
	"encoding/json"
	"time"
)

// The events of work that starts by itself, and of what is sent out about it.
const (
	ScheduleFired     = "schedule.fired"     // Firing
	WebhookReceived   = "webhook.received"   // Receipt
	DeliveryCompleted = "delivery.completed" // Delivery
	DeliveryFailed    = "delivery.failed"    // Delivery
)

// Firing tells which occurrence of a schedule a run is for.
type Firing struct {
	ScheduleID string    `json:"scheduleId"`
	Due        time.Time `json:"due"`
	// Skipped counts the occurrences just before it that had no run.
	Skipped int64 `json:"skipped,omitempty"`
	// Manual marks a run that someone asked for.
	Manual bool `json:"manual,omitempty"`
}

// Receipt tells which request to a webhook a run is for.
type Receipt struct {
	Name    string `json:"name"`
	EventID string `json:"eventId"`
	// Digest, unless empty, marks a repeat as the id does.
	Digest string `json:"-"`
}

// Delivery is one attempt to send an event out. It has no error, which could quote the payload.
type Delivery struct {
	DeliveryID string `json:"deliveryId"`
	Name       string `json:"name"`
	Attempt    int    `json:"attempt"`
	Status     int    `json:"status,omitempty"`
	// Payload is {"redacted": true}, unless a plugin has given a projection.
	Payload json.RawMessage `json:"payload"`
	// RetryAt is absent after the last attempt.
	RetryAt    time.Time `json:"retryAt,omitzero"`
	DurationMS float64   `json:"durationMs"`
}

// Deliverable lists the types of event that can be sent out.
var Deliverable = []string{RunCompleted, RunFailed, RunCancelled, ApprovalRequested}
