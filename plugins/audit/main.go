// Audit is a plugin that records how runs and tool calls ended, and what was
// refused, without any message, input or output.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"foundry/sdk"
)

const (
	// The log is trimmed to the newest kept records after every sweepEvery, since
	// finding the oldest takes a listing of them all.
	kept       = 2000
	sweepEvery = 200

	recordPrefix = "record/"
	unsweptKey   = "unswept"

	maxName = 64
)

func init() {
	sdk.Register(
		sdk.Info{Name: "audit", Description: "Records the outcomes of runs and tool calls, without their payloads."},
		sdk.Subscriber{
			Name:        "audit",
			Description: "Records each outcome.",
			Events:      []string{"run.completed", "run.failed", "run.cancelled", "tool.completed", "tool.failed", "grant.denied"},
			Handle:      handle,
		},
		sdk.NewTool("audit_log", "List how recent runs and tool calls ended, and what was refused, newest first.", auditLog, sdk.ReadOnly()),
	)
}

// outcome lists all that is taken from an event's data. Since it names what to
// keep, no payload gets in, even where the host grants them or adds a new one.
type outcome struct {
	Plugin     string      `json:"plugin,omitempty"`
	Tool       string      `json:"tool,omitempty"`
	CallID     string      `json:"callId,omitempty"`
	Kind       string      `json:"kind,omitempty"`
	Turns      int         `json:"turns,omitempty"`
	DurationMS json.Number `json:"durationMs,omitempty"`
	Usage      counts      `json:"usage,omitempty"`
}

// counts is the numbers of a JSON object.
type counts map[string]float64

func (c *counts) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	err := json.Unmarshal(data, &fields)
	*c = counts{}
	for name, value := range fields {
		if n, ok := value.(float64); ok {
			(*c)[name] = n
		}
	}
	return err
}

type record struct {
	Sequence       int64     `json:"sequence"`
	Time           time.Time `json:"time"`
	Type           string    `json:"type"`
	Agent          string    `json:"agent,omitempty"`
	ConversationID string    `json:"conversationId,omitempty"`
	RunID          string    `json:"runId,omitempty"`
	outcome
}

// stored is a record, and whose it is.
type stored struct {
	Record     record `json:"record"`
	InstanceID string `json:"instanceId,omitempty"`
	Owner      string `json:"owner,omitempty"`
}

func handle(ctx context.Context, event sdk.Event) error {
	r := record{
		Sequence:       event.Sequence,
		Time:           event.Timestamp,
		Type:           event.Type,
		Agent:          event.Agent,
		ConversationID: event.ConversationID,
		RunID:          event.RunID,
	}
	// That the event happened is worth recording, whatever shape its data has.
	_ = json.Unmarshal(event.Data, &r.outcome)
	// The name of an unknown tool is the model's own text.
	r.Tool = fmt.Sprintf("%.*s", maxName, r.Tool)

	// The key puts the newest first, and makes a second delivery rewrite the first.
	key := fmt.Sprintf("%s%019d", recordPrefix, math.MaxInt64-event.Sequence)
	run := sdk.RunOf(ctx)
	if err := sdk.PluginState.Set(ctx, key, stored{r, run.InstanceID, run.Owner}); err != nil {
		return err
	}
	unswept, err := sdk.Update(ctx, sdk.PluginState, unsweptKey, func(n *int) error { *n++; return nil })
	if err != nil || unswept < sweepEvery {
		return err
	}
	return sweep(ctx)
}

func sweep(ctx context.Context) error {
	seen := 0
	for entry, err := range sdk.PluginState.List(ctx, recordPrefix) {
		if seen++; err == nil && seen > kept {
			err = sdk.PluginState.Delete(ctx, entry.Key)
		}
		if err != nil {
			return err
		}
	}
	return sdk.PluginState.Set(ctx, unsweptKey, 0)
}

func main() {}
