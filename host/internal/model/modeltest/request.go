package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// Request is a request that a server received.
type Request struct {
	Body   []byte
	Header http.Header
	// Messages begins with the system prompt, if there is one.
	Messages []Message
	// Tools are the names of the tools on offer.
	Tools []string
}

// Message is one entry of a request's history.
type Message struct {
	Role string
	// Text is the content's text parts, a line to each.
	Text string
	// Images are the URLs of the content's images.
	Images     []string
	ToolCallID string
	ToolCalls  []ToolCall
}

// ToolCall is an earlier call, as a request repeats it.
type ToolCall struct {
	ID, Name, Arguments string
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func parseRequest(body []byte) (Request, error) {
	req := Request{Body: body}
	var sent struct {
		Messages []struct {
			Role       string          `json:"role"`
			Content    json.RawMessage `json:"content"`
			ToolCallID string          `json:"tool_call_id"`
			ToolCalls  []struct {
				ID       string   `json:"id"`
				Function function `json:"function"`
			} `json:"tool_calls"`
		} `json:"messages"`
		Tools []struct {
			Function function `json:"function"`
		} `json:"tools"`
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return req, err
	}
	for _, tool := range sent.Tools {
		req.Tools = append(req.Tools, tool.Function.Name)
	}
	for _, m := range sent.Messages {
		msg := Message{Role: m.Role, ToolCallID: m.ToolCallID}
		if err := msg.setContent(m.Content); err != nil {
			return req, err
		}
		for _, call := range m.ToolCalls {
			msg.ToolCalls = append(msg.ToolCalls, ToolCall{call.ID, call.Function.Name, call.Function.Arguments})
		}
		req.Messages = append(req.Messages, msg)
	}
	return req, errors.Join(checkTools(req.Tools), checkHistory(req.Messages))
}

func (m *Message) setContent(content json.RawMessage) error {
	if len(content) == 0 {
		return nil
	}
	if content[0] != '[' {
		return json.Unmarshal(content, &m.Text)
	}
	var parts []struct {
		Type  string               `json:"type"`
		Text  string               `json:"text"`
		Image struct{ URL string } `json:"image_url"`
	}
	if err := json.Unmarshal(content, &parts); err != nil {
		return err
	}
	var lines []string
	for _, part := range parts {
		if part.Type == "image_url" {
			m.Images = append(m.Images, part.Image.URL)
		} else {
			lines = append(lines, part.Text)
		}
	}
	m.Text = strings.Join(lines, "\n")
	return nil
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func checkTools(names []string) error {
	seen := map[string]bool{}
	for _, name := range names {
		if !toolName.MatchString(name) || seen[name] {
			return fmt.Errorf("the tool name %q is malformed or repeated", name)
		}
		seen[name] = true
	}
	return nil
}

func checkHistory(messages []Message) error {
	seen, open := map[string]bool{}, map[string]bool{}
	for i, m := range messages {
		switch {
		case m.Role == "tool" && !open[m.ToolCallID]:
			return fmt.Errorf("message %d answers %q, which is no open call", i, m.ToolCallID)
		case m.Role != "tool" && len(open) > 0:
			return fmt.Errorf("message %d comes before every call has its result", i)
		case m.Role != "user" && len(m.Images) > 0:
			return fmt.Errorf("message %d has an image in the role %q", i, m.Role)
		case m.Text == "" && len(m.Images)+len(m.ToolCalls) == 0:
			return fmt.Errorf("message %d is empty", i)
		}
		delete(open, m.ToolCallID)
		for _, call := range m.ToolCalls {
			var arguments map[string]json.RawMessage
			switch {
			case call.ID == "" || seen[call.ID]:
				return fmt.Errorf("message %d has a call whose id %q is empty or repeated", i, call.ID)
			case !toolName.MatchString(call.Name):
				return fmt.Errorf("message %d has a call whose name %q is malformed", i, call.Name)
			case json.Unmarshal([]byte(call.Arguments), &arguments) != nil || arguments == nil:
				return fmt.Errorf("message %d has a call whose arguments %q are no JSON object", i, call.Arguments)
			}
			seen[call.ID], open[call.ID] = true, true
		}
	}
	if len(open) > 0 {
		return errors.New("the last calls have no results")
	}
	return nil
}
