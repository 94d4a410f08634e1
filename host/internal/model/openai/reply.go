package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/loop"
	"foundry/host/internal/model/wire"
)

// chunk is an event of a stream, or a whole reply.
type chunk struct {
	Choices []choice        `json:"choices"`
	Usage   json.RawMessage `json:"usage"`
	Groq    struct {
		Usage json.RawMessage `json:"usage"`
		Error json.RawMessage `json:"error"`
	} `json:"x_groq"`
}

type choice struct {
	Delta              *delta          `json:"delta"`
	Message            *delta          `json:"message"`
	FinishReason       string          `json:"finish_reason"`
	NativeFinishReason json.RawMessage `json:"native_finish_reason"`
	Error              json.RawMessage `json:"error"`
	Usage              json.RawMessage `json:"usage"`
}

type delta struct {
	Content          json.RawMessage `json:"content"`
	Refusal          string          `json:"refusal"`
	ReasoningContent *string         `json:"reasoning_content"`
	Reasoning        json.RawMessage `json:"reasoning"`
	ReasoningDetails []detail        `json:"reasoning_details"`
	ToolCalls        callDeltas      `json:"tool_calls"`
	FunctionCall     *functionDelta  `json:"function_call"`
	ExtraContent     json.RawMessage `json:"extra_content"`
}

// UnmarshalJSON takes an empty list for an empty delta, which is how PHP encodes one.
func (d *delta) UnmarshalJSON(data []byte) error {
	type plain delta
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, (*plain)(d))
}

// decoder builds one reply.
type decoder struct {
	draft   *wire.Draft
	dialect Dialect

	calls   calls
	details details
	extra   json.RawMessage
	// reasoningContent is nil until the server has used that field.
	reasoningContent *strings.Builder
	reasoning        strings.Builder
	// halfPair is the escape of a high surrogate with which the last piece of text ended.
	halfPair []byte
	// chosen is set once a chunk has had a choice. Until then, stray is the last that had no such field.
	chosen   bool
	stray    []byte
	started  bool
	finished bool
}

func (d *decoder) decode(s *wire.Stream) error {
	for data, err := range s.Events() {
		switch {
		case !d.chosen && d.stray != nil && (err != nil || string(data) == wire.Done):
			return wire.NotAReply(d.stray)
		case err != nil:
			return err
		case string(data) == wire.Done && !d.chosen:
			return wire.Interrupted("the stream ended with no reply in it")
		}
		if string(data) == wire.Done {
			break
		}
		var c chunk
		if json.Unmarshal(data, &c) != nil {
			return wire.Malformed(data)
		}
		if d.chosen = d.chosen || len(c.Choices) > 0; c.Choices == nil && s.IsPlainJSON() {
			d.stray = data
		}
		if err := d.chunk(c); err != nil {
			return err
		}
		if err := d.draft.CheckLimits(len(d.calls.list), len(d.details.entries)); err != nil {
			return err
		}
		if d.finished {
			s.Finished()
		}
	}
	d.finish()
	return nil
}

func (d *decoder) chunk(c chunk) error {
	if wire.IsError(c.Groq.Error) {
		return wire.StreamError(c.Groq.Error)
	}
	for _, choice := range c.Choices {
		if wire.IsError(choice.Error) {
			return wire.StreamError(choice.Error)
		}
		if choice.Delta != nil {
			d.delta(choice.Delta)
		}
		// Beside a delta, a message repeats the reply so far, unless the delta is only for show.
		if m := choice.Message; m != nil && !d.started && (choice.Delta == nil || choice.FinishReason != "") {
			for i := range choice.Message.ToolCalls {
				choice.Message.ToolCalls[i].whole = true
			}
			d.delta(choice.Message)
			d.finished = true
		}
		if err := d.finishReason(choice); err != nil {
			return err
		}
		d.usage(choice.Usage)
	}
	d.usage(c.Groq.Usage)
	d.usage(c.Usage)
	return nil
}

func (d *decoder) delta(delta *delta) {
	reasoning := asText(delta.Reasoning)
	if d.dialect.TakesReasoning {
		d.reasoning.WriteString(reasoning)
	}
	if delta.ReasoningContent != nil {
		d.reasoningContent = cmp.Or(d.reasoningContent, &strings.Builder{})
		d.reasoningContent.WriteString(*delta.ReasoningContent)
		d.draft.Count(len(reasoning))
		reasoning = cmp.Or(*delta.ReasoningContent, reasoning)
	}
	var detailed string
	for _, piece := range delta.ReasoningDetails {
		detailed += d.details.add(piece)
		d.draft.Count(len(piece["text"]) + len(piece["summary"]) + len(piece["data"]))
	}
	// A server may send the same reasoning in several of these fields.
	d.draft.AddThinking(cmp.Or(reasoning, detailed))

	text, thinking := splitContent(d.joinPair(delta.Content))
	d.draft.AddThinking(thinking)
	d.draft.AddText(text + delta.Refusal)

	if delta.FunctionCall != nil && len(delta.ToolCalls) == 0 {
		delta.ToolCalls = []callDelta{{Function: *delta.FunctionCall}}
	}
	d.calls.add(delta.ToolCalls, d.draft)
	d.extra = mergeExtra(d.extra, delta.ExtraContent)
	d.draft.Count(len(delta.ExtraContent))
	d.started = d.started || text != "" || len(d.calls.list) > 0
}

var highSurrogate = regexp.MustCompile(`(?:^|[^\\])(?:\\\\)*(\\u[dD][89abAB][0-9a-fA-F]{2})"$`)

// joinPair keeps together a character whose two escapes come in separate pieces.
func (d *decoder) joinPair(content json.RawMessage) json.RawMessage {
	if len(content) <= len(`""`) || content[0] != '"' {
		return content
	}
	content, d.halfPair = slices.Concat(content[:1], d.halfPair, content[1:]), nil
	tail := max(0, len(content)-32)
	if !bytes.Contains(content[tail:], []byte(`\u`)) {
		return content
	}
	if at := highSurrogate.FindSubmatchIndex(content[tail:]); at != nil {
		d.halfPair = slices.Clone(content[tail+at[2] : tail+at[3]])
		return append(content[:tail+at[2]], '"')
	}
	return content
}

// splitContent reads content that is a string, null, or parts of text and of thinking.
func splitContent(content json.RawMessage) (text, thinking string) {
	if len(content) == 0 || content[0] != '[' && content[0] != '{' {
		return asText(content), ""
	}
	var parts []json.RawMessage
	if json.Unmarshal(content, &parts) == nil {
		var texts, thoughts strings.Builder
		for _, part := range parts {
			text, thinking := splitContent(part)
			texts.WriteString(text)
			thoughts.WriteString(thinking)
		}
		return texts.String(), thoughts.String()
	}
	var part struct {
		Type, Text string
		Thinking   json.RawMessage
	}
	_ = json.Unmarshal(content, &part) // a part of another kind has nothing to show
	if part.Type == "thinking" || part.Type == "reasoning" {
		thinking, _ = splitContent(part.Thinking)
		return "", thinking + part.Text
	}
	return part.Text, ""
}

// finishReason never decides whether there are calls, since servers get that wrong both ways.
func (d *decoder) finishReason(c choice) error {
	reason, native := strings.ToLower(c.FinishReason), strings.ToLower(asText(c.NativeFinishReason))
	both := strings.TrimSpace(reason + " " + native)
	switch {
	case strings.Contains(both, "error") || strings.Contains(both, "malformed") || reason == "abort" || reason == "insufficient_system_resource":
		return wire.Interrupted("the server ended the reply with the reason: " + both)
	case reason == "content_filter":
		return wire.Filtered(both)
	case reason == "length" || reason == "model_length" || reason == "max_tokens" || native == "max_tokens":
		d.draft.Truncated = true
	}
	d.finished = d.finished || reason != "" && reason != "null"
	return nil
}

// usage keeps the last figures that are not zero, since some servers send running totals.
func (d *decoder) usage(raw json.RawMessage) {
	if len(raw) == 0 {
		return
	}
	var u struct {
		Prompt        float64 `json:"prompt_tokens"`
		Completion    float64 `json:"completion_tokens"`
		CacheHits     float64 `json:"prompt_cache_hit_tokens"`
		PromptDetails struct {
			Read    float64 `json:"cached_tokens"`
			Written float64 `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
		CompletionDetails struct {
			Reasoning float64 `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
		Total float64 `json:"total_tokens"`
	}
	_ = json.Unmarshal(raw, &u) // an odd figure is no reason to lose the reply
	if u.Prompt <= 0 && u.Completion <= 0 {
		return
	}
	// Gemini counts reasoning only in the total.
	if unlisted := u.Total - u.Prompt - u.Completion; u.Prompt > 0 && unlisted > 0 {
		u.Completion += unlisted
		u.CompletionDetails.Reasoning = max(u.CompletionDetails.Reasoning, unlisted)
	}
	last := cmp.Or(d.draft.Usage, &loop.Usage{})
	d.draft.Usage = &loop.Usage{
		InputTokens:      cmp.Or(int64(u.Prompt), last.InputTokens),
		OutputTokens:     cmp.Or(int64(u.Completion), last.OutputTokens),
		CacheReadTokens:  cmp.Or(int64(u.PromptDetails.Read), int64(u.CacheHits), last.CacheReadTokens),
		CacheWriteTokens: cmp.Or(int64(u.PromptDetails.Written), last.CacheWriteTokens),
		ReasoningTokens:  cmp.Or(int64(u.CompletionDetails.Reasoning), last.ReasoningTokens),
	}
}

func (d *decoder) finish() {
	saved := native{Reasoning: d.reasoning.String(), Details: d.details.whole(), Extra: d.extra}
	if d.reasoningContent != nil {
		saved.ReasoningContent = new(d.reasoningContent.String())
	}
	for _, c := range d.calls.whole() {
		d.draft.AddCall(c.name, c.arguments(d.draft.Truncated))
		saved.Calls = append(saved.Calls, nativeCall{ID: c.id, Extra: c.extra})
	}
	d.draft.Native = saved.marshal()
}
