package model_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/model/wire"
	"foundry/sdk/api"
)

const testKey = "sk-test/0123456789"

var testTools = []loop.Tool{
	{Name: "add", Description: "Add two numbers.", InputSchema: json.RawMessage(`{"type":"object","properties":{"a":{"type":"number"},"b":{"type":"number"}},"required":["a","b"]}`)},
	{Name: "now", Description: "Tell the time.", InputSchema: json.RawMessage(`{"type":"object"}`)},
}

// agent drives a model through the real loop. It is the loop's toolbox and its
// transcript, which keeps messages as JSON, as the store does.
type agent struct {
	t     *testing.T
	model loop.Model
	tools []loop.Tool

	history  []loop.Message
	ran      []string
	progress []loop.Progress
	slept    []time.Duration
	last     loop.Reply
}

// newAgent returns an agent whose model has a key and waits no time between attempts.
func newAgent(t *testing.T, url string, cfg model.Config) *agent {
	t.Helper()
	cfg.Name, cfg.Provider, cfg.Model = "main", cmp.Or(cfg.Provider, "openai"), "test-model"
	cfg.BaseURL, cfg.APIKeyEnv = url, "TEST_KEY"
	m, err := model.New(cfg, env{"TEST_KEY": testKey}.get)
	if err != nil {
		t.Fatal(err)
	}
	a := &agent{t: t, model: m, tools: testTools}
	m.(*wire.Client).Sleep = func(_ context.Context, d time.Duration) error {
		a.slept = append(a.slept, d)
		return nil
	}
	return a
}

type env map[string]string

func (e env) get(name string) string { return e[name] }

func (a *agent) run() (string, error) {
	a.history = append(a.history, user("Go."))
	l := loop.Loop{
		Model: a, Toolbox: a, Transcript: a, System: "Be brief.", MaxTurns: 10,
		Context: func(context.Context, int) ([]api.Content, error) { return nil, nil },
	}
	answer, err := l.Run(a.t.Context())
	return answer.Text(), err
}

func (a *agent) mustRun() string {
	a.t.Helper()
	text, err := a.run()
	if err != nil {
		a.t.Fatal(err)
	}
	return text
}

// send makes one request.
func (a *agent) send(req loop.Request) loop.Reply {
	a.t.Helper()
	reply, err := a.Generate(a.t.Context(), req)
	if err != nil {
		a.t.Fatal(err)
	}
	return reply
}

// Generate also checks that the model leaves the request as it was.
func (a *agent) Generate(ctx context.Context, req loop.Request) (reply loop.Reply, err error) {
	snapshot := func() string { return toJSON([]any{req.Messages, req.Tools, req.Context}) }
	before := snapshot()
	req.OnProgress = func(p loop.Progress) { a.progress = append(a.progress, p) }
	a.last, err = a.model.Generate(ctx, req)
	if after := snapshot(); after != before {
		a.t.Errorf("the model changed its request from\n%s\nto\n%s", before, after)
	}
	return a.last, err
}

func (a *agent) Tools() []loop.Tool { return a.tools }

func (a *agent) Call(_ context.Context, call loop.Call) (loop.Result, error) {
	if call.Invalid != "" {
		return loop.Failure(call.Invalid), nil
	}
	a.ran = append(a.ran, call.Name+canonical(call.Input))
	if call.Name != "add" {
		return loop.Result{Content: api.Text("noon")}, nil
	}
	var in struct{ A, B float64 }
	err := json.Unmarshal(call.Input, &in)
	return loop.Result{Content: api.Text(fmt.Sprint(in.A + in.B))}, err
}

func (a *agent) Messages() []loop.Message { return a.history }

func (a *agent) Append(_ context.Context, m loop.Message) error {
	var stored loop.Message
	err := json.Unmarshal([]byte(toJSON(m)), &stored)
	a.history = append(a.history, stored)
	return err
}

// shown returns what a listener that heeds retries has of one kind of progress.
func (a *agent) shown(kind loop.ProgressKind) string {
	var text string
	for _, p := range a.progress {
		switch p.Kind {
		case kind:
			text += p.Text
		case loop.ProgressRetry:
			text = ""
		}
	}
	return text
}

func user(text string) loop.Message {
	return loop.Message{Role: loop.RoleUser, Content: api.Text(text)}
}

func assistant(text string, calls ...loop.Call) loop.Message {
	return loop.Message{Role: loop.RoleAssistant, Content: api.Text(text), Calls: calls}
}

func callNow(id string) loop.Call {
	return loop.Call{ID: id, Name: "now", Input: json.RawMessage("{}")}
}

func result(id string, content ...api.Content) loop.Message {
	return loop.Result{Content: content}.Message(id)
}

func text(s string) api.Content { return api.Text(s)[0] }

var picture = api.Content{Type: api.ContentImage, MIMEType: "image/png", Data: []byte("png")}

// delta returns a chunk whose delta has these fields.
func delta(fields string) string {
	return `{"choices":[{"index":0,"delta":{` + fields + `},"finish_reason":null}]}`
}

func says(text string) string { return delta(`"content":` + toJSON(text)) }

// calls returns a chunk with pieces of calls.
func calls(pieces ...string) string { return delta(`"tool_calls":[` + strings.Join(pieces, ",") + `]`) }

// piece returns a piece of a call that has only the fields given. An index of nil is left out.
func piece(index any, id, name, arguments string) string {
	function := map[string]any{"arguments": arguments}
	p := map[string]any{"function": function}
	if index != nil {
		p["index"] = index
	}
	if id != "" {
		p["id"] = id
	}
	if name != "" {
		function["name"] = name
	}
	return toJSON(p)
}

func finish(reason string) string {
	return `{"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]}`
}

// reply returns a stream of the chunks that ends properly, for the reason given.
func reply(reason string, chunks ...string) modeltest.Response {
	return modeltest.Stream(append(chunks, finish(reason), "[DONE]")...)
}

var done = reply("stop", says("Done."))

func status(code int, body string) modeltest.Response {
	return modeltest.Response{Status: code, Body: body}
}

func refusal(code int, message string) modeltest.Response {
	return status(code, `{"error":{"message":`+toJSON(message)+`}}`)
}

func toJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// canonical returns JSON with its keys sorted and its numbers as they were.
func canonical(data []byte) string { return at(data) }

// at returns the canonical JSON at a path of keys and indexes, or "null".
func at(data []byte, path ...any) string {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	var v any
	if err := decoder.Decode(&v); err != nil {
		return err.Error()
	}
	for _, step := range path {
		switch step := step.(type) {
		case string:
			object, _ := v.(map[string]any)
			v = object[step]
		case int:
			list, _ := v.([]any)
			if v = nil; step < len(list) {
				v = list[step]
			}
		}
	}
	return toJSON(v)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func contains(t *testing.T, got any, wants ...string) {
	t.Helper()
	text := fmt.Sprintf("%s", got)
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in: %.2000s", want, text)
		}
	}
}

func lacks(t *testing.T, got any, unwanted ...string) {
	t.Helper()
	text := fmt.Sprintf("%s", got)
	for _, s := range unwanted {
		if strings.Contains(text, s) {
			t.Errorf("want no %q in: %.2000s", s, text)
		}
	}
}
