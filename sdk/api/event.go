package api

import (
	"encoding/json"
	"strings"
	"time"
)

// Event is one entry of the journal. docs/events.md lists the types and their data.
type Event struct {
	ID string `json:"id"`
	// Sequence is store-wide and follows commit order. It may have gaps.
	Sequence  int64     `json:"sequence"`
	Timestamp time.Time `json:"timestamp"`
	Type      string    `json:"type"`
	// Category is the first word of Type.
	Category       string          `json:"category"`
	Agent          string          `json:"agent"`
	ConversationID string          `json:"conversationId"`
	RunID          string          `json:"runId"`
	Data           json.RawMessage `json:"data"`
}

// MatchEvent reports whether an event's type matches one of the patterns, or
// there are none. A pattern is a whole type, or a prefix and a star: "tool.*".
func MatchEvent(patterns []string, eventType string) bool {
	for _, pattern := range patterns {
		prefix, wild := strings.CutSuffix(pattern, "*")
		if pattern == eventType || wild && strings.HasPrefix(eventType, prefix) {
			return true
		}
	}
	return len(patterns) == 0
}
