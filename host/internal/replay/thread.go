package replay

import (
	"bytes"
	"encoding/json"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// thread is what a run's steps have said so far, so that a request need not say it
// again. An export and a replay each keep one, and so word a request alike.
type thread struct {
	main, aside sent
	// results has the content that each call's step gives, as JSON.
	results map[string][]byte
}

// sent is the last request of one kind, with its reply.
type sent struct {
	prompt   string
	tools    []loop.Tool
	messages []loop.Message
}

func newThread(r *Run) *thread {
	known := slices.Concat(r.History, r.Setup.Earlier, []loop.Message{{Role: loop.RoleUser, Content: r.Setup.Content}})
	return &thread{main: sent{messages: known}, results: map[string][]byte{}}
}

func (t *thread) last(aside bool) *sent {
	if aside {
		return &t.aside
	}
	return &t.main
}

// describe returns what is new in a request, and notes it as said.
func (t *thread) describe(req loop.Request, aside bool) Request {
	last, r := t.last(aside), Request{Context: req.Context}
	if req.System != last.prompt {
		r.Prompt = new(Body(req.System))
	}
	if len(req.Tools)+len(last.tools) > 0 && !same(req.Tools, last.tools) {
		r.Tools = new(append([]loop.Tool{}, req.Tools...))
	}
	for r.Keeps < min(len(req.Messages), len(last.messages)) && sameMessage(req.Messages[r.Keeps], last.messages[r.Keeps]) {
		r.Keeps++
	}
	for _, m := range req.Messages[r.Keeps:] {
		if m.Role == loop.RoleTool && bytes.Equal(t.results[m.CallID], event.Marshal(m.Content)) {
			m.Content = nil
		}
		r.Messages = append(r.Messages, m)
	}
	*last = sent{req.System, req.Tools, slices.Clone(req.Messages)}
	return r
}

// replied notes the reply of a turn, if it has one.
func (t *thread) replied(turn *Turn) {
	if turn.Reply != nil {
		last, m := t.last(turn.Aside), turn.Reply.Message
		m.Role = loop.RoleAssistant
		last.messages = append(last.messages, m)
	}
}

// called notes the result that a step gives.
func (t *thread) called(c *Call) {
	result := api.Result{Content: api.Text(c.Error)}
	if c.Error == "" {
		result = api.Result{}
		_ = json.Unmarshal(c.Output, &result) // what is no result matches no message
	}
	if c.Kind == api.KindTool {
		t.results[c.ID] = event.Marshal(result.Content)
	}
}

// sameMessage is quick for two copies of one message, which is what nearly all of a long history is.
func sameMessage(a, b loop.Message) bool {
	copies := shared(a.Content, b.Content) && shared(a.Calls, b.Calls) && len(a.Content)+len(a.Calls) > 0 && a.Role == b.Role && a.Pinned == b.Pinned
	return copies || same(a, b)
}

func shared[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// same reports whether two values would be written alike.
func same(a, b any) bool { return bytes.Equal(event.Marshal(a), event.Marshal(b)) }
