// Package openai speaks the Chat Completions API, as OpenAI and the many servers
// that imitate it do. It sends the least that all of them take, and reads loosely.
//
// It imports only wire, loop, the wire types and the standard library.
package openai

import (
	"net/http"
	"regexp"

	"foundry/host/internal/model/wire"
)

// Dialect is how one provider's API departs from the common form.
type Dialect struct {
	// KeyHeader carries the key in place of Authorization.
	KeyHeader string
	// CompletionTokens names the output limit max_completion_tokens, not max_tokens.
	CompletionTokens bool
	// NoStreamOptions is for a server that reports usage unasked, and refuses to be asked.
	NoStreamOptions bool
	// StrictTurns is for a server that refuses a user's message straight after a tool's.
	StrictTurns bool
	// TakesReasoning is for a server that wants its "reasoning" field back.
	TakesReasoning bool
	// NeedsReasoning and NeedsSignature are for servers that refuse calls without
	// reasoning_content or a thought signature, even those that another model made.
	NeedsReasoning, NeedsSignature bool
	// Thinking sets a budget for reasoning. It is nil where the API has none.
	Thinking func(body wire.Body, budget int)
}

// OpenRouterThinking is OpenRouter's [Dialect.Thinking].
func OpenRouterThinking(body wire.Body, budget int) {
	body["reasoning"] = wire.Body{"max_tokens": budget}
}

// GeminiThinking is Gemini's [Dialect.Thinking].
func GeminiThinking(body wire.Body, budget int) {
	body["extra_body"] = wire.Body{"google": wire.Body{"thinking_config": wire.Body{"thinking_budget": budget}}}
}

// New returns a client of the endpoint.
func New(e wire.Endpoint, d Dialect) *wire.Client {
	header := http.Header{}
	switch {
	case e.Key == "":
	case d.KeyHeader != "":
		header.Set(d.KeyHeader, e.Key)
	default:
		header.Set("Authorization", "Bearer "+e.Key)
	}
	limit, otherLimit := "max_tokens", "max_completion_tokens"
	if d.CompletionTokens {
		limit, otherLimit = otherLimit, limit
	}
	return wire.NewClient(e, wire.Protocol{
		Path:   "chat/completions",
		Header: header,
		Encode: encoder{e, d, limit}.encode,
		Decode: func(s *wire.Stream, draft *wire.Draft) error { return (&decoder{draft: draft, dialect: d}).decode(s) },
		Adaptations: []wire.Adaptation{
			rename(limit, otherLimit),
			wire.Omit("stream_options", ""),
			wire.Omit("temperature", "the model refuses the configured temperature, so it runs at its own"),
			{When: reasoningRefused, Apply: dropReasoning},
			{When: userAfterToolRefused, Apply: separateTurns},
		},
	})
}

var (
	reasoningRefused     = regexp.MustCompile(`(?is)reasoning.{0,80}(unsupported|not (permitted|allowed|supported))|(unknown|unrecognized|extra_forbidden).{0,80}reasoning`)
	userAfterToolRefused = regexp.MustCompile(`(?i)role .user. after role .tool.|roles must alternate`)
)

func rename(field, other string) wire.Adaptation {
	return wire.Adaptation{When: regexp.MustCompile(field), Apply: func(body wire.Body) bool {
		value, sent := body[field]
		if sent {
			body[other] = value
			delete(body, field)
		}
		return sent
	}}
}

func dropReasoning(body wire.Body) (changed bool) {
	messages, _ := body["messages"].([]message)
	for i := range messages {
		m := &messages[i]
		changed = changed || m.ReasoningContent != nil || m.Reasoning != "" || m.ReasoningDetails != nil
		m.ReasoningContent, m.Reasoning, m.ReasoningDetails = nil, "", nil
	}
	return changed
}

// separateTurns puts a word from the assistant between a tool's message and the user's.
func separateTurns(body wire.Body) bool {
	messages, _ := body["messages"].([]message)
	var separated []message
	for i, m := range messages {
		if m.Role == "user" && i > 0 && messages[i-1].Role == "tool" {
			separated = append(separated, message{Role: "assistant", Content: "I have the results."})
		}
		separated = append(separated, m)
	}
	body["messages"] = separated
	return len(separated) > len(messages)
}
