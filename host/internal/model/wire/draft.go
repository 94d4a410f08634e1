package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

const (
	maxReplyBytes = 32 << 20
	maxCalls      = 512
	// maxParts bounds the blocks and reasoning entries of one reply.
	maxParts = 4096
)

// Draft is the reply that one attempt is building.
type Draft struct {
	// Truncated must be set before the first [Draft.AddCall].
	Truncated bool
	Usage     *loop.Usage
	// Native is what the provider needs to see again, if anything.
	Native json.RawMessage

	req            loop.Request
	names          *toolNames
	text, thinking strings.Builder
	calls          []loop.Call
	size           int
}

// AddText continues the answer.
func (d *Draft) AddText(text string) { d.add(&d.text, loop.ProgressText, text) }

// AddThinking continues the reasoning.
func (d *Draft) AddThinking(text string) { d.add(&d.thinking, loop.ProgressThinking, text) }

func (d *Draft) add(to *strings.Builder, kind loop.ProgressKind, text string) {
	if text != "" {
		to.WriteString(text)
		d.Count(len(text))
		d.req.Report(loop.Progress{Kind: kind, Text: text})
	}
}

// Count notes bytes that a decoder holds outside the draft.
func (d *Draft) Count(bytes int) { d.size += bytes }

// CheckLimits returns an error once the reply, with so many calls and other parts, is too large.
func (d *Draft) CheckLimits(calls, parts int) error {
	const remedy = "the model is probably repeating itself, so set max_output_tokens for it"
	switch {
	case d.size > maxReplyBytes:
		return tooLarge("a reply", maxReplyBytes)
	case calls > maxCalls:
		return &failure{message: fmt.Sprintf("the reply has over %d tool calls", maxCalls), remedy: remedy}
	case parts > maxParts:
		return &failure{message: fmt.Sprintf("the reply has over %d parts", maxParts), remedy: remedy}
	}
	return nil
}

// IsTool reports whether the request offered a tool under this name.
func (d *Draft) IsTool(wireName string) bool {
	_, ok := d.names.host[wireName]
	return ok
}

// AddCall adds a whole call. Arguments that are not a JSON object make it invalid.
func (d *Draft) AddCall(wireName, arguments string) {
	call := loop.Call{Name: cmp.Or(d.names.fromWire(wireName), unnamedTool), Input: json.RawMessage("{}")}
	arguments = strings.TrimSpace(arguments)
	var twiceEncoded string
	if strings.HasPrefix(arguments, `"`) && json.Unmarshal([]byte(arguments), &twiceEncoded) == nil {
		arguments = strings.TrimSpace(twiceEncoded)
	}
	switch {
	case wireName == "":
		call.Invalid = "The call named no tool, so nothing ran. Send it again with the tool's name."
	case IsObject(arguments):
		call.Input = json.RawMessage(strings.ToValidUTF8(arguments, "\uFFFD"))
	case d.Truncated:
		call.Invalid = "Your reply reached the output limit before this call's arguments were complete, so it did not run. Send it again with shorter arguments, or split the work over several calls."
	case arguments != "" && arguments != "null":
		problem := "they are another kind of value"
		if err := json.Unmarshal([]byte(arguments), new(json.RawMessage)); err != nil {
			problem = err.Error()
		}
		call.Invalid = fmt.Sprintf("The arguments are not a valid JSON object (%s), so the call did not run. They began: %.200s\nSend the call again with one whole JSON object.", problem, arguments)
	}
	d.calls = append(d.calls, call)
}

// IsObject reports whether text is exactly one JSON object.
func IsObject(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") && json.Valid([]byte(text))
}

func (d *Draft) reply(origin string) loop.Reply {
	m := loop.Message{Role: loop.RoleAssistant, Thinking: d.thinking.String(), Calls: d.calls}
	if strings.TrimSpace(d.text.String()) != "" {
		m.Content = api.Text(d.text.String())
	}
	if d.Native != nil {
		m.Native = &loop.Native{Provider: origin, Data: d.Native}
	}
	return loop.Reply{Message: m, Truncated: d.Truncated, Usage: d.Usage}
}
