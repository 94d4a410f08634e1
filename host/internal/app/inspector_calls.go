package app

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"foundry/host/internal/event"
	"foundry/host/internal/plugin"
	"foundry/sdk/api"
)

// Limits on what is shown of one call's record.
const (
	maxShownSteps = 500
	maxShownBytes = 8 << 10
)

// GuestCall is one entry into a plugin, with what the plugin asked of the host.
type GuestCall struct {
	CallID    string    `json:"callId"`
	Plugin    string    `json:"plugin"`
	Module    string    `json:"module"`
	Kind      string    `json:"kind"`
	StartedAt time.Time `json:"startedAt"`
	// Fresh is set when the call began a new instance.
	Fresh       bool       `json:"fresh"`
	MemoryBytes int64      `json:"memoryBytes,omitempty" doc:"The size of the guest's memory as the call ended, which is its peak."`
	Steps       []HostStep `json:"steps"`
	Cut         bool       `json:"cut,omitempty" doc:"Set when there were more steps than these."`
}

// HostStep is one thing that a guest asked of the host. Long bodies are cut.
type HostStep struct {
	Op       string    `json:"op"`
	Subject  string    `json:"subject,omitempty" doc:"The key, path, setting or address."`
	Request  string    `json:"request,omitempty"`
	Response string    `json:"response,omitempty"`
	Error    string    `json:"error,omitempty"`
	EndedAt  time.Time `json:"endedAt"`
}

// storedCall, storedStep and storedBody are what is read of a plugin.call record.
type (
	storedCall struct {
		Plugin, Module string
		Birth          *struct{}
		Call           struct {
			Kind string
			Run  struct{ CallID string }
		}
		Time, MemoryBytes int64
		Earlier           []string
		Steps             []storedStep
	}
	storedStep struct {
		Op                string
		Request, Response storedBody
		Errno             int
		Time              int64
	}
	storedBody struct{ Text, Hash string }
)

// GuestCalls returns each entry into a plugin that some calls made: an approval check,
// the call itself, and any repeat after a crash.
func (a *App) GuestCalls(ctx context.Context, runID string, callIDs []string) ([]GuestCall, error) {
	bodies, err := a.Store.CallRecords(ctx, runID, plugin.RecordCall, callIDs)
	if err != nil {
		return nil, err
	}
	calls := make([]GuestCall, len(bodies))
	for i, body := range bodies {
		if calls[i], err = a.guestCall(ctx, body); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

func (a *App) guestCall(ctx context.Context, body []byte) (GuestCall, error) {
	var stored storedCall
	if err := json.Unmarshal(body, &stored); err != nil {
		return GuestCall{}, err
	}
	call := GuestCall{
		CallID: stored.Call.Run.CallID, Plugin: stored.Plugin, Module: stored.Module, Kind: stored.Call.Kind,
		StartedAt: time.Unix(0, stored.Time).UTC(), Fresh: stored.Birth != nil, MemoryBytes: stored.MemoryBytes, Steps: []HostStep{},
	}
	if call.Cut = len(stored.Earlier) > 0; call.Cut {
		stored.Steps = nil
		if err := a.decodeBlob(ctx, stored.Earlier[0], &stored.Steps); err != nil {
			return call, err
		}
	}
	for _, s := range stored.Steps {
		if s.Op == "tick" { // the clock moving on, which the guest did not ask for
			continue
		}
		if len(call.Steps) == maxShownSteps {
			call.Cut = true
			break
		}
		request, err := a.readBody(ctx, s.Request)
		response, responseErr := a.readBody(ctx, s.Response)
		if err := cmp.Or(err, responseErr); err != nil {
			return call, err
		}
		step := describeStep(s, request, response)
		for _, text := range []*string{&step.Subject, &step.Request, &step.Response, &step.Error} {
			if *text = a.redactText(a.scrubber.String(*text)); len(*text) > maxShownBytes {
				*text = strings.ToValidUTF8((*text)[:maxShownBytes], "") + "…"
			}
		}
		call.Steps = append(call.Steps, step)
	}
	return call, nil
}

func (a *App) readBody(ctx context.Context, b storedBody) ([]byte, error) {
	if b.Hash == "" {
		return []byte(b.Text), nil
	}
	return a.Store.Record(ctx, b.Hash)
}

func describeStep(s storedStep, request, response []byte) HostStep {
	step := HostStep{Op: s.Op, Subject: readable(request), Response: readable(response), EndedAt: time.Unix(0, s.Time).UTC()}
	if s.Errno != 0 {
		step.Error = fmt.Sprintf("error number %d", s.Errno)
	}
	var call api.HostCall
	var reply api.Reply
	if s.Op != "call" || json.Unmarshal(request, &call) != nil || json.Unmarshal(response, &reply) != nil {
		return step
	}
	step.Op, step.Subject = string(call.Op), cmp.Or(call.Key, call.Prefix, call.Type)
	step.Request, step.Response = string(request), string(reply.Output)
	if reply.Error != nil {
		step.Error = reply.Error.Message
	}
	// Bodies are recorded in base64, which neither people nor the redactor can read.
	if req := call.Request; req != nil {
		address, _, _ := strings.Cut(req.URL, "?")
		step.Subject = cmp.Or(req.Method, "GET") + " " + address
		step.Request = exchangeJSON(map[string]any{"method": cmp.Or(req.Method, "GET"), "url": req.URL}, req.Headers, req.Body)
		if res := (api.HTTPResponse{}); json.Unmarshal(reply.Output, &res) == nil {
			step.Response = exchangeJSON(map[string]any{"status": res.Status, "url": res.URL}, res.Headers, res.Body)
		}
	}
	return step
}

func exchangeJSON(fields map[string]any, headers map[string][]string, body []byte) string {
	if len(headers) > 0 {
		fields["headers"] = headers
	}
	if len(body) > 0 {
		fields["text"] = readable(body)
	}
	return string(event.Marshal(fields))
}

func readable(data []byte) string {
	if utf8.Valid(data) && !strings.ContainsRune(string(data), 0) {
		return string(data)
	}
	return fmt.Sprintf("(%d bytes that are not text)", len(data))
}
