// Package anthropic speaks the Messages API, with thinking and prompt caching.
//
// It imports only wire, loop, the wire types and the standard library.
package anthropic

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/model/wire"
)

// MinThinkingBudget is the least that the API takes.
const MinThinkingBudget = 1024

// New returns a client of the endpoint, whose base URL may or may not end in /v1.
func New(e wire.Endpoint) *wire.Client {
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
	if e.Key != "" {
		header.Set("X-Api-Key", e.Key)
	}
	path := "v1/messages"
	if strings.HasSuffix(e.BaseURL.Path, "/v1") {
		path = "messages"
	}
	return wire.NewClient(e, wire.Protocol{
		Path:   path,
		Header: header,
		Encode: func(p wire.Prompt) wire.Body { return encode(e, p) },
		Decode: decode,
		Adaptations: []wire.Adaptation{
			wire.Omit("temperature", "the model refuses the configured temperature, so it runs at its own"),
			{When: regexp.MustCompile(`adaptive`), Apply: thinkAdaptively, Warning: "the model takes no thinking_budget, so it decides for itself how much to think"},
			{When: thinkingRefused, Apply: dropThinking, Transient: true},
		},
	})
}

// thinkingRefused matches a complaint about earlier thinking: that it is missing,
// or that its signature is for another model or for messages that have since changed.
var thinkingRefused = regexp.MustCompile("(?i)thinking`? block|redacted_thinking|signature")

func hasBudget(body wire.Body) bool {
	thinking, _ := body["thinking"].(wire.Body)
	return thinking["type"] == "enabled"
}

func thinkAdaptively(body wire.Body) bool {
	if !hasBudget(body) {
		return false
	}
	body["thinking"] = wire.Body{"type": "adaptive"}
	return true
}

// dropThinking also drops the budget, with which calls must come with their thinking.
func dropThinking(body wire.Body) bool {
	changed := hasBudget(body)
	if changed {
		delete(body, "thinking")
	}
	messages, _ := body["messages"].([]message)
	for i, m := range messages {
		messages[i].Content = slices.DeleteFunc(m.Content, block.isThinking)
		changed = changed || len(messages[i].Content) < len(m.Content)
	}
	return changed
}
