package event

import "encoding/json"

// The events of one operation of a script, each with an [Operation].
const (
	OperationStarted   = "operation.started"
	OperationCompleted = "operation.completed"
	OperationFailed    = "operation.failed"
)

// Operation is one step of a script, inside the tool call that its origin names.
type Operation struct {
	Origin
	OperationID string `json:"operationId"`
	Name        string `json:"name"`
	// Input, Output and Error are cut at 2 KiB. An input that was cut is a string.
	Input  json.RawMessage `json:"input,omitempty"`
	Output string          `json:"output,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Image is the hash of the record of its screenshot.
	Image      string  `json:"image,omitempty"`
	DurationMS float64 `json:"durationMs,omitempty"`
}
