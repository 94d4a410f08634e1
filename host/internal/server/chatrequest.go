package server

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"foundry/host/internal/access"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// ChatRequest is what Foundry reads of OpenAI's request. The agent has its own
// prompt, tools and sampling, so other fields are ignored.
type ChatRequest struct {
	_             struct{}      `additionalProperties:"true"`
	Model         string        `json:"model" doc:"An agent's name, or an instance's id."`
	Messages      []ChatMessage `json:"messages"`
	Stream        bool          `json:"stream,omitempty"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage,omitempty"`
	} `json:"stream_options,omitzero"`
	User           string `json:"user,omitempty" doc:"The owner. With an owner's token it is ignored."`
	ConversationID string `json:"conversation_id,omitempty" doc:"Continues a stored conversation, from which the history then comes. X-Conversation-Id does the same."`
}

// ChatMessage is a message of a [ChatRequest].
type ChatMessage struct {
	_       struct{}        `additionalProperties:"true"`
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content" doc:"Text, or parts of type text, image_url and file. Images and files come as data: URLs."`
}

const maxChatMessages = 10_000

func (s *Server) startChat(r *http.Request, c access.Caller) (body ChatRequest, started run.Run, err error) {
	raw, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(raw, &body)
	}
	if err != nil {
		return body, started, fail(http.StatusBadRequest, "the body is not a chat request: %.200v", err)
	}
	if n := len(body.Messages); n == 0 || n > maxChatMessages || body.Messages[n-1].Role != string(loop.RoleUser) {
		return body, started, fail(http.StatusBadRequest, "messages must end with one of the user's, and hold at most %d", maxChatMessages)
	}
	req := run.Request{ConversationID: cmp.Or(body.ConversationID, r.Header.Get("X-Conversation-Id")), IdempotencyKey: r.Header.Get("Idempotency-Key")}
	messages := body.Messages
	if req.ConversationID != "" {
		stored, err := s.Store.Runs(r.Context(), store.RunQuery{ConversationID: req.ConversationID, Owner: c.Owner, Brief: true, Limit: 1})
		if err != nil {
			return body, started, err
		}
		if len(stored) > 0 {
			messages = messages[len(messages)-1:]
		}
	}
	history, err := chatHistory(messages)
	if err != nil {
		return body, started, err
	}
	req.Setup.Earlier, req.Setup.Content = history[:len(history)-1], history[len(history)-1].Content
	target := Target{Agent: body.Model, Owner: cmp.Or(c.Owner, body.User)}
	started, err = s.start(r.Context(), c, target, req)
	return body, started, err
}

// chatHistory converts a client's messages. Its system messages go in the user's
// role, since the system prompt is the agent's; its own tool calls are left out.
func chatHistory(messages []ChatMessage) ([]loop.Message, error) {
	var history []loop.Message
	for _, m := range messages {
		content, err := chatContent(m.Content)
		if err != nil {
			return nil, err
		}
		switch m.Role {
		case "user", "system", "developer":
			history = append(history, loop.Message{Role: loop.RoleUser, Content: content})
		case "assistant":
			history = append(history, loop.Message{Role: loop.RoleAssistant, Content: api.Text(api.PlainText(content))})
		case "tool", "function":
		default:
			return nil, fail(http.StatusBadRequest, "a message has the unknown role %.40q", m.Role)
		}
	}
	return history, nil
}

func chatContent(raw json.RawMessage) ([]api.Content, error) {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) == nil {
		return api.Text(text), nil
	}
	var parts []struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
		File       struct {
			Filename string
			Data     string `json:"file_data"`
		}
	}
	if json.Unmarshal(raw, &parts) != nil {
		return nil, fail(http.StatusBadRequest, "a message's content is text or a list of parts")
	}
	var said Said
	var texts []string
	for _, part := range parts {
		if part.Type == "text" {
			texts = append(texts, part.Text)
			continue
		}
		data, err := decodeDataURL(cmp.Or(part.Image.URL, part.File.Data))
		if err != nil || len(said.Attachments) == run.MaxAttachments {
			return nil, fail(http.StatusBadRequest, "a message takes text, and up to %d images or files as base64 data: URLs; Foundry fetches no URL", run.MaxAttachments)
		}
		said.Attachments = append(said.Attachments, Attachment{Name: part.File.Filename[:min(len(part.File.Filename), 256)], Data: data})
	}
	said.Message = strings.Join(texts, "\n")
	return said.content()
}

func decodeDataURL(address string) ([]byte, error) {
	head, encoded, ok := strings.Cut(address, ";base64,")
	if !ok || !strings.HasPrefix(head, "data:") {
		return nil, errors.New("not a data: URL")
	}
	return base64.StdEncoding.DecodeString(encoded)
}
