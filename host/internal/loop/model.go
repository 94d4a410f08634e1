package loop

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"foundry/sdk/api"
)

// Model answers a request. It is safe for concurrent use.
type Model interface {
	Generate(ctx context.Context, req Request) (Reply, error)
}

// ErrContextOverflow is wrapped by a model's error when the request does not fit
// its context window. The same request is never worth sending again.
var ErrContextOverflow = errors.New("the conversation does not fit the model's context window")

// Request is everything that a model sees for one turn.
type Request struct {
	System   string
	Tools    []Tool
	Messages []Message
	// Context goes last, in the user's role, for this request only.
	Context []api.Content
	// OnProgress, if set, is called from Generate's goroutine as the reply arrives.
	OnProgress func(Progress)
	// MayRetry, if set, is asked before each further attempt, and its error ends the request.
	MayRetry func() error
}

// Report passes progress to the request's listener, if it has one.
func (r Request) Report(p Progress) {
	if r.OnProgress != nil {
		r.OnProgress(p)
	}
}

// Tool describes a tool to a model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema,omitempty"`
}

// ProgressKind says what a [Progress] reports.
type ProgressKind int

// The kinds of progress.
const (
	ProgressText     ProgressKind = iota // Text continues the answer
	ProgressThinking                     // Text continues the reasoning
	ProgressRetry                        // an attempt failed with Text, and what it streamed is void
	ProgressWarning                      // Text is something that the user should know
)

// Progress is news from a request that is under way.
type Progress struct {
	Kind ProgressKind
	Text string
	// Attempt is the attempt that failed, from 1, and Delay the wait before the next.
	Attempt int
	Delay   time.Duration
}

// Reply is a model's whole answer to a request.
type Reply struct {
	Message Message `json:"message"`
	// Truncated is set when the reply reached the output limit.
	Truncated bool `json:"truncated,omitempty"`
	// Usage is nil when the provider reported none.
	Usage *Usage `json:"usage,omitempty"`
}

// Usage counts tokens. The cache figures are part of the input, and reasoning
// is part of the output.
type Usage struct {
	InputTokens      int64 `json:"inputTokens"`
	OutputTokens     int64 `json:"outputTokens"`
	CacheReadTokens  int64 `json:"cacheReadTokens,omitempty"`
	CacheWriteTokens int64 `json:"cacheWriteTokens,omitempty"`
	ReasoningTokens  int64 `json:"reasoningTokens,omitempty"`
}

// Plus returns the sum, where nil stands for usage that was not reported.
func (u *Usage) Plus(v *Usage) *Usage {
	if u == nil {
		return v
	}
	if v == nil {
		return u
	}
	return &Usage{
		InputTokens:      u.InputTokens + v.InputTokens,
		OutputTokens:     u.OutputTokens + v.OutputTokens,
		CacheReadTokens:  u.CacheReadTokens + v.CacheReadTokens,
		CacheWriteTokens: u.CacheWriteTokens + v.CacheWriteTokens,
		ReasoningTokens:  u.ReasoningTokens + v.ReasoningTokens,
	}
}
