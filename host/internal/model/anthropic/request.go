package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"foundry/host/internal/loop"
	"foundry/host/internal/model/wire"
	"foundry/sdk/api"
)

// defaultAnswerTokens is the room for the answer when no limit is configured, since the API demands one.
const defaultAnswerTokens = 16384

// The types of block.
const (
	typeText     = "text"
	typeThinking = "thinking"
	typeRedacted = "redacted_thinking"
	typeToolUse  = "tool_use"
)

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// block is a map so that an empty field, which a signature may cover, is still sent.
type block map[string]any

func (b block) isThinking() bool { return b["type"] == typeThinking || b["type"] == typeRedacted }

// markCache makes the request cacheable up to the last of the blocks.
func markCache(blocks []block) {
	blocks[len(blocks)-1]["cache_control"] = block{"type": "ephemeral"}
}

func encode(e wire.Endpoint, p wire.Prompt) wire.Body {
	body := wire.Body{
		"model":      e.Model,
		"max_tokens": cmp.Or(e.MaxOutputTokens, defaultAnswerTokens+e.ThinkingBudget),
		"messages":   messages(p),
		"stream":     true,
	}
	if len(p.Tools) > 0 {
		tools := make([]block, len(p.Tools))
		for i, tool := range p.Tools {
			tools[i] = block{"name": tool.Name, "input_schema": tool.InputSchema}
			if tool.Description != "" {
				tools[i]["description"] = tool.Description
			}
		}
		markCache(tools)
		body["tools"] = tools
	}
	if p.System != "" {
		system := blocks(api.Text(p.System))
		markCache(system)
		body["system"] = system
	}
	if e.Temperature != nil {
		body["temperature"] = *e.Temperature
	}
	if e.ThinkingBudget > 0 {
		body["thinking"] = wire.Body{"type": "enabled", "budget_tokens": e.ThinkingBudget}
	}
	return body
}

func messages(p wire.Prompt) []message {
	var out []message
	add := func(role string, content ...block) {
		if len(out) == 0 || out[len(out)-1].Role != role {
			out = append(out, message{Role: role})
		}
		last := &out[len(out)-1]
		last.Content = append(last.Content, content...)
	}
	for _, m := range p.Messages {
		switch m.Role {
		case loop.RoleUser:
			add("user", blocks(m.Content)...)
		case loop.RoleTool:
			add("user", toolResult(m))
		case loop.RoleAssistant:
			add("assistant", assistantBlocks(m)...)
		}
	}
	// The last user turn writes the cache, and the one before reads what the last
	// request wrote, however many blocks lie between. The context changes with
	// every request, so it follows both.
	for _, i := range []int{len(out) - 1, len(out) - 3} {
		if i >= 0 {
			markCache(out[i].Content)
		}
	}
	add("user", blocks(p.Context)...)
	return out
}

func toolResult(m loop.Message) block {
	content := blocks(m.Content)
	result := block{"type": "tool_result", "tool_use_id": m.CallID, "content": content}
	// The API takes only text in a result that is marked as an error.
	if m.IsError && !slices.ContainsFunc(m.Content, wire.IsImage) {
		result["is_error"] = true
	} else if m.IsError {
		result["content"] = append(blocks(api.Text("Error:")), content...)
	}
	return result
}

func blocks(content []api.Content) []block {
	var out []block
	for _, part := range content {
		if wire.IsImage(part) || wire.IsPDF(part) {
			out = append(out, block{"type": string(part.Type), "source": block{"type": "base64", "media_type": part.MIMEType, "data": part.Data}})
		} else if strings.TrimSpace(part.Text) != "" {
			out = append(out, block{"type": typeText, "text": part.Text})
		}
	}
	return out
}

// slot is one block of a reply that had thinking. A list of them is the message's
// native data, a stored format: it holds the thinking, and the places of the text and the calls.
type slot struct {
	Type      string `json:"type"`
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
	// Length is how many bytes of the message's text a text block had.
	Length int `json:"length,omitempty"`
}

// assistantBlocks returns a reply's blocks in the order in which they came.
func assistantBlocks(m loop.Message) []block {
	var slots []slot
	if m.Native != nil && json.Unmarshal(m.Native.Data, &slots) != nil {
		slots = nil
	}
	text, calls := m.Text(), m.Calls
	recorded := 0
	for _, s := range slots {
		recorded += s.Length
	}
	textChanged := recorded != len(text)

	var out []block
	addText := func(n int) {
		out, text = append(out, blocks(api.Text(text[:n]))...), text[n:]
	}
	addCalls := func(n int) {
		for _, call := range calls[:n] {
			out = append(out, block{"type": typeToolUse, "id": call.ID, "name": call.Name, "input": call.Input})
		}
		calls = calls[n:]
	}
	for _, s := range slots {
		switch {
		case s.Type == typeThinking:
			out = append(out, block{"type": s.Type, "thinking": s.Thinking, "signature": s.Signature})
		case s.Type == typeRedacted:
			out = append(out, block{"type": s.Type, "data": s.Data})
		case s.Type == typeToolUse:
			addCalls(min(1, len(calls)))
		case textChanged:
			addText(len(text))
		default:
			addText(max(0, min(s.Length, len(text))))
		}
	}
	addText(len(text))
	addCalls(len(calls))
	// The API refuses a message that ends in thinking.
	for len(out) > 0 && out[len(out)-1].isThinking() {
		out = out[:len(out)-1]
	}
	return out
}
