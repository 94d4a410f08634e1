package app

import (
	"context"
	"encoding/json"
	"errors"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// ModelRequest is all that a model was sent in one request, less the bytes of
// images and PDFs, and what the config redacts.
type ModelRequest struct {
	Model    string        `json:"model"`
	System   string        `json:"system"`
	Tools    []OfferedTool `json:"tools"`
	Messages []SentMessage `json:"messages"`
	Context  []api.Content `json:"context,omitempty"`
}

// OfferedTool is a tool as a model is told of it.
type OfferedTool loop.Tool

// SentMessage is a message of a request.
type SentMessage loop.Message

// ModelRequest puts a request back together from its record and the conversation.
func (a *App) ModelRequest(ctx context.Context, r run.Run, hash string) (ModelRequest, error) {
	var record run.RequestRecord
	body, err := a.Store.RunRecord(ctx, r.ID, run.RecordRequest, hash)
	if err == nil {
		err = json.Unmarshal(body, &record)
	}
	if err != nil {
		return ModelRequest{}, err
	}
	system, err := a.Store.Record(ctx, record.System)
	req := ModelRequest{Model: record.Model, System: a.redactText(string(system))}
	err = errors.Join(err, a.decodeBlob(ctx, record.Tools, &req.Tools),
		a.decodeBlob(ctx, record.Context, &req.Context), a.decodeBlob(ctx, record.Head, &req.Messages))
	// Positions count from 1, so an index is the position of the message before.
	for at := record.From; at < record.Messages && err == nil; {
		page, pageErr := a.Store.Messages(ctx, r.ConversationID, int64(at), false, record.Messages-at)
		if err = pageErr; len(page) == 0 {
			break
		}
		for _, m := range page {
			req.Messages, at = append(req.Messages, SentMessage(m.Message)), int(m.Position)
		}
	}
	for i := range req.Messages {
		a.fitToShow(&req.Messages[i])
	}
	a.redactContent(req.Context)
	req.Tools, req.Messages = append([]OfferedTool{}, req.Tools...), append([]SentMessage{}, req.Messages...)
	return req, err
}

func (a *App) decodeBlob(ctx context.Context, hash string, into any) error {
	if hash == "" {
		return nil
	}
	body, err := a.Store.Record(ctx, hash)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (a *App) fitToShow(m *SentMessage) {
	if m.Native = nil; !a.Config.Server.ShowThinking {
		m.Thinking = ""
	}
	m.Thinking = a.redactText(m.Thinking)
	a.redactContent(m.Content)
	for i, call := range m.Calls {
		m.Calls[i].Input = a.redactJSON(call.Input)
	}
}

func (a *App) redactContent(content []api.Content) {
	for i, c := range content {
		content[i].Text, content[i].JSON, content[i].Data = a.redactText(c.Text), a.redactJSON(c.JSON), nil
	}
}

// redactJSON wraps a document in a list, since the redactor spares some fields of an outermost object.
func (a *App) redactJSON(doc json.RawMessage) json.RawMessage {
	if len(doc) == 0 || !a.Redactor.Active() {
		return doc
	}
	wrapped := a.Redactor.JSON(event.Marshal([]json.RawMessage{doc}))
	return wrapped[1 : len(wrapped)-1]
}

func (a *App) redactText(text string) (redacted string) {
	if !a.Redactor.Active() {
		return text
	}
	_ = json.Unmarshal(a.redactJSON(event.Marshal(text)), &redacted) // a string is redacted into a string
	return redacted
}
