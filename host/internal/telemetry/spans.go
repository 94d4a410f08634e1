package telemetry

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"

	"foundry/host/internal/event"
	"foundry/host/internal/lens"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
)

// schemaURL names the version of the semantic conventions that the spans follow.
const schemaURL = "https://opentelemetry.io/schemas/1.41.0"

// providers maps Foundry's names to the conventions', where they differ.
var providers = map[string]string{"gemini": "gcp.gemini", "azure": "azure.ai.openai", "mistral": "mistral_ai"}

// idOf derives an id from the journal's own, so that a span that is sent twice is the same
// span, and a subagent finds its parent whichever is sent first.
func idOf(size int, name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:size]
}

// span is one under construction. Its setters leave out what is empty or was not measured.
type span struct{ *trace.Span }

func newSpan(r run.Run, id, parent, operation, subject string, start, end time.Time) span {
	s := span{&trace.Span{
		TraceId: idOf(16, r.RootRunID), SpanId: idOf(8, "span of "+id), Kind: trace.Span_SPAN_KIND_INTERNAL,
		Name:              strings.TrimSpace(operation + " " + subject),
		StartTimeUnixNano: uint64(start.UnixNano()), EndTimeUnixNano: uint64(max(start.UnixNano(), end.UnixNano())),
	}}
	if parent != "" {
		s.ParentSpanId = idOf(8, "span of "+parent)
	}
	s.text("gen_ai.operation.name", operation)
	s.text("gen_ai.conversation.id", r.ConversationID)
	s.text("foundry.run.id", r.ID)
	return s
}

func textAttribute(key, value string) *common.KeyValue {
	// Protobuf refuses a whole message for one string that is not UTF-8.
	value = strings.ToValidUTF8(value, "\uFFFD")
	return &common.KeyValue{Key: strings.ToValidUTF8(key, ""), Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: value}}}
}

func (s span) text(key, value string) {
	if value != "" {
		s.Attributes = append(s.Attributes, textAttribute(key, value))
	}
}

func (s span) count(key string, n int64) {
	if n != 0 {
		s.Attributes = append(s.Attributes, &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: n}}})
	}
}

func (s span) number(key string, n *float64) {
	if n != nil {
		s.Attributes = append(s.Attributes, &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_DoubleValue{DoubleValue: *n}}})
	}
}

func (s span) fail(errorType, message string) {
	s.text("error.type", errorType)
	s.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: message}
}

// model takes a name as PROVIDER/MODEL.
func (s span) model(name string) {
	provider, model, _ := strings.Cut(name, "/")
	s.text("gen_ai.provider.name", cmp.Or(providers[provider], provider))
	s.text("gen_ai.request.model", model)
}

func (s span) usage(u *loop.Usage) {
	if u != nil {
		s.count("gen_ai.usage.input_tokens", u.InputTokens)
		s.count("gen_ai.usage.output_tokens", u.OutputTokens)
		s.count("gen_ai.usage.cache_read.input_tokens", u.CacheReadTokens)
		s.count("gen_ai.usage.cache_creation.input_tokens", u.CacheWriteTokens)
		s.count("gen_ai.usage.reasoning.output_tokens", u.ReasoningTokens)
	}
}

func (s span) message(key, role, text, finishReason string) {
	if text == "" {
		return
	}
	message := map[string]any{"role": role, "parts": []map[string]string{{"type": "text", "content": text}}}
	if finishReason != "" {
		message["finish_reason"] = finishReason
	}
	s.text(key, string(event.Marshal([]any{message})))
}

// spansOf returns those of a run that is over. They have content only if the timeline has.
// Usage is on the requests alone, so that a sum over a trace counts it once.
func spansOf(t *lens.Timeline) []*trace.Span {
	r, caller := t.Run, ""
	if r.ParentRunID != "" {
		caller = "call of " + r.ID
	}
	s := newSpan(r, r.ID, caller, "invoke_agent", r.Agent, r.CreatedAt, r.FinishedAt)
	s.model(t.Model)
	s.text("gen_ai.agent.name", r.Agent)
	s.text("gen_ai.agent.id", r.InstanceID)
	s.text("foundry.run.status", string(r.Status))
	s.message("gen_ai.input.messages", "user", t.Input.Start, "")
	if r.Status == run.Failed {
		s.fail(t.FailedIn(), t.Output.Start)
	} else {
		s.message("gen_ai.output.messages", "assistant", t.Output.Start, "stop")
	}
	spans := []*trace.Span{s.Span}
	for i, step := range t.Steps {
		if step.CallID == "" {
			spans = append(spans, requestSpan(r, i, step))
		} else {
			spans = append(spans, callSpan(r, step))
		}
	}
	return spans
}

func requestSpan(r run.Run, index int, step *lens.Step) *trace.Span {
	_, model, _ := strings.Cut(step.Model, "/")
	s := newSpan(r, fmt.Sprint(r.ID, " step ", index), r.ID, "chat", model, step.Start, step.End)
	s.Kind = trace.Span_SPAN_KIND_CLIENT
	s.model(step.Model)
	s.usage(step.Usage)
	s.number("foundry.cost", step.Cost)
	s.count("foundry.turn", int64(step.Turn))
	s.count("foundry.retries", int64(step.Retries))
	s.text("foundry.purpose", step.Purpose)
	if step.FirstTokenMS > 0 {
		s.number("gen_ai.response.time_to_first_chunk", new(step.FirstTokenMS/1000))
	}
	switch {
	case step.Outcome != lens.Completed:
		s.fail(step.Outcome, step.Output.Start)
	case len(step.Tools) > 0:
		s.message("gen_ai.output.messages", "assistant", step.Output.Start, "tool_call")
	default:
		s.message("gen_ai.output.messages", "assistant", step.Output.Start, "stop")
	}
	return s.Span
}

func callSpan(r run.Run, step *lens.Step) *trace.Span {
	id := step.CallID
	if step.SubagentRunID != "" {
		id = "call of " + step.SubagentRunID
	}
	s := newSpan(r, id, cmp.Or(step.ParentCallID, r.ID), "execute_tool", step.Tool, step.Start, step.End)
	s.text("gen_ai.tool.name", step.Tool)
	s.text("gen_ai.tool.call.id", step.CallID)
	s.text("gen_ai.tool.type", "function")
	s.text("gen_ai.tool.call.arguments", step.Input.Start)
	s.text("foundry.plugin", step.Plugin)
	s.text("foundry.denial", step.Denial)
	s.count("foundry.refusals", int64(len(step.Refusals)))
	s.count("foundry.retries", int64(step.Retries))
	if step.Outcome == lens.Completed {
		s.text("gen_ai.tool.call.result", step.Output.Start)
	} else {
		s.fail(step.Outcome, step.Output.Start)
	}
	return s.Span
}
