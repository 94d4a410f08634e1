package openai

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"foundry/host/internal/loop"
	"foundry/host/internal/model/wire"
	"foundry/sdk/api"
)

type message struct {
	Role string `json:"role"`
	// Content is a string unless there are images, since some servers take nothing else.
	Content    any        `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`

	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails []detail        `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`
}

type toolCall struct {
	ID           string          `json:"id"`
	Type         string          `json:"type"`
	Function     functionCall    `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type functionCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// foreignSignature is the value that Gemini takes for a call that it did not make.
const foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

type encoder struct {
	endpoint   wire.Endpoint
	dialect    Dialect
	limitField string
}

func (c encoder) encode(p wire.Prompt) wire.Body {
	e := c.endpoint
	body := wire.Body{"model": e.Model, "messages": c.messages(p), "stream": true}
	if !c.dialect.NoStreamOptions && e.ExtraBody["stream"] != false {
		body["stream_options"] = wire.Body{"include_usage": true}
	}
	if len(p.Tools) > 0 {
		tools := make([]wire.Body, len(p.Tools))
		for i, tool := range p.Tools {
			tools[i] = wire.Body{"type": "function", "function": wire.Body{"name": tool.Name, "description": tool.Description, "parameters": tool.InputSchema}}
		}
		body["tools"] = tools
	}
	if e.MaxOutputTokens > 0 {
		body[c.limitField] = e.MaxOutputTokens
	}
	if e.Temperature != nil {
		body["temperature"] = *e.Temperature
	}
	if e.ThinkingBudget > 0 {
		c.dialect.Thinking(body, e.ThinkingBudget)
	}
	if c.dialect.StrictTurns {
		separateTurns(body)
	}
	return body
}

func (c encoder) messages(p wire.Prompt) []message {
	messages := make([]message, 0, len(p.Messages)+2)
	if p.System != "" {
		messages = append(messages, message{Role: "system", Content: p.System})
	}
	// The user's turn is held back, so that it is one message and follows all of a
	// round's results. It takes the tools' images, which a tool's message cannot hold.
	var user []api.Content
	endUserTurn := func() {
		if len(user) > 0 {
			messages, user = append(messages, message{Role: "user", Content: userContent(user)}), nil
		}
	}
	for _, m := range p.Messages {
		switch m.Role {
		case loop.RoleUser:
			user = append(user, m.Content...)
		case loop.RoleAssistant:
			endUserTurn()
			messages = append(messages, c.assistant(m))
		case loop.RoleTool:
			text := m.Text()
			if images := slices.DeleteFunc(slices.Clone(m.Content), func(part api.Content) bool { return !wire.IsImage(part) }); len(images) > 0 {
				text = strings.TrimSpace(text + "\n(The images of this result follow in the next user message.)")
				user = slices.Concat(user, api.Text(fmt.Sprintf("Images from the tool call %s:", m.CallID)), images)
			}
			if m.IsError {
				text = "Error: " + text
			}
			messages = append(messages, message{Role: "tool", ToolCallID: m.CallID, Content: text})
		}
	}
	user = append(user, p.Context...)
	endUserTurn()
	return messages
}

func userContent(content []api.Content) any {
	var texts []string
	var parts []wire.Body
	for _, part := range content {
		switch url := "data:" + part.MIMEType + ";base64," + base64.StdEncoding.EncodeToString(part.Data); {
		case wire.IsImage(part):
			parts = append(parts, wire.Body{"type": "image_url", "image_url": wire.Body{"url": url}})
		case wire.IsPDF(part):
			parts = append(parts, wire.Body{"type": "file", "file": wire.Body{"filename": part.Name, "file_data": url}})
		default:
			texts = append(texts, part.Text)
			parts = append(parts, wire.Body{"type": "text", "text": part.Text})
		}
	}
	if len(texts) == len(parts) {
		return strings.Join(texts, "\n\n")
	}
	return parts
}

func (c encoder) assistant(m loop.Message) message {
	out := message{Role: "assistant"}
	if text := m.Text(); text != "" {
		out.Content = text
	}
	for _, call := range m.Calls {
		out.ToolCalls = append(out.ToolCalls, toolCall{ID: call.ID, Type: "function", Function: functionCall{call.Name, string(call.Input)}})
	}
	var saved native
	if m.Native != nil && json.Unmarshal(m.Native.Data, &saved) == nil {
		saved.restore(&out)
	}
	if len(out.ToolCalls) == 0 {
		return out
	}
	if c.dialect.NeedsReasoning && out.ReasoningContent == nil {
		out.ReasoningContent = new("")
	}
	if c.dialect.NeedsSignature && m.Native == nil {
		out.ToolCalls[0].ExtraContent = json.RawMessage(foreignSignature)
	}
	return out
}
