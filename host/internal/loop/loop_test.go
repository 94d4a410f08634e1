package loop_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// world is a loop's model, toolbox and transcript, and notes each step that it is asked for.
type world struct {
	// replies are given in order, and the last repeats.
	replies  []loop.Reply
	onCall   func(loop.Call) error
	history  []loop.Message
	requests []loop.Request
	steps    []string
}

func (w *world) Generate(_ context.Context, req loop.Request) (loop.Reply, error) {
	reply := w.replies[min(len(w.requests), len(w.replies)-1)]
	reply.Message.Calls = slices.Clone(reply.Message.Calls)
	w.requests, w.steps = append(w.requests, req), append(w.steps, "model")
	return reply, nil
}

func (w *world) Tools() []loop.Tool { return nil }

func (w *world) Call(_ context.Context, call loop.Call) (loop.Result, error) {
	w.steps = append(w.steps, call.Name)
	if w.onCall != nil {
		return loop.Result{}, w.onCall(call)
	}
	return loop.Failure("no luck"), nil
}

func (w *world) Messages() []loop.Message { return w.history }

func (w *world) Append(_ context.Context, m loop.Message) error {
	w.history = append(w.history, m)
	return nil
}

func (w *world) run(ctx context.Context, maxTurns int) (loop.Message, error) {
	l := loop.Loop{Model: w, Toolbox: w, Transcript: w, MaxTurns: maxTurns, Context: func(_ context.Context, turn int) ([]api.Content, error) {
		w.steps = append(w.steps, fmt.Sprint("context", turn))
		return api.Text("transient"), nil
	}}
	return l.Run(ctx)
}

func (w *world) took(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(w.steps, " "); got != want {
		t.Errorf("took the steps %q, want %q", got, want)
	}
}

var question = loop.Message{Role: loop.RoleUser, Content: api.Text("Go.")}

func newWorld(replies ...loop.Reply) *world {
	return &world{replies: replies, history: []loop.Message{question}}
}

func says(text string) loop.Reply { return loop.Reply{Message: loop.Message{Content: api.Text(text)}} }

func calls(names ...string) loop.Reply {
	var reply loop.Reply
	for _, name := range names {
		reply.Message.Calls = append(reply.Message.Calls, loop.Call{Name: name})
	}
	return reply
}

func TestCallsAreAnsweredInOrderBeforeContextAndModel(t *testing.T) {
	w := newWorld(calls("b", "a", "b"), says("Done."))

	answer, err := w.run(t.Context(), 2)

	if err != nil || answer.Text() != "Done." || answer.Role != loop.RoleAssistant {
		t.Fatalf("got %+v, %v", answer, err)
	}
	w.took(t, "context1 model b a b context2 model")
	ids := map[string]bool{"": true}
	for i, call := range w.history[1].Calls {
		if result := w.history[2+i]; ids[call.ID] || result.CallID != call.ID || !result.IsError {
			t.Errorf("the call %+v has the result %+v", call, result)
		}
		ids[call.ID] = true
	}
	if api.PlainText(w.requests[1].Context) != "transient" || slices.ContainsFunc(w.history, func(m loop.Message) bool { return m.Text() == "transient" }) {
		t.Errorf("want the context in the request alone, got %+v", w.requests[1])
	}
}

func TestResumingRepeatsNeitherAFinishedCallNorAReply(t *testing.T) {
	w := newWorld(calls("a", "b", "c"), says("Done."))
	paused := errors.New("paused")
	w.onCall = func(call loop.Call) error { return map[string]error{"b": paused}[call.Name] }
	if _, err := w.run(t.Context(), 5); !errors.Is(err, paused) || len(loop.OpenCalls(w.history)) != 2 {
		t.Fatalf("got %v, with the open calls %v", err, loop.OpenCalls(w.history))
	}

	w.onCall, w.steps = nil, nil
	for range 2 {
		if answer, err := w.run(t.Context(), 5); err != nil || answer.Text() != "Done." {
			t.Fatalf("got %+v, %v", answer, err)
		}
	}
	w.took(t, "b c context2 model")
}

func TestTurnLimitCountsFromTheUsersLastMessageAndLeavesNoCallOpen(t *testing.T) {
	w := newWorld(calls("a"))
	for range 2 {
		w.steps = nil
		if _, err := w.run(t.Context(), 2); err == nil || !strings.Contains(err.Error(), "limit of 2 turns") {
			t.Fatalf("got %v", err)
		}
		w.took(t, "context1 model a context2 model a")
		w.history = append(w.history, question)
	}
}

func TestNoCallStartsAfterACancel(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	stopped := errors.New("stopped")
	w := newWorld(calls("a", "b"))
	w.onCall = func(loop.Call) error {
		cancel(stopped)
		return nil
	}

	if _, err := w.run(ctx, 5); !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
	w.took(t, "context1 model a")
}

func TestOutputLimitEndsARunOnlyWhenNothingComesOfIt(t *testing.T) {
	cutCall := loop.Reply{Truncated: true, Message: loop.Message{Calls: []loop.Call{{Name: "a", Invalid: "cut"}}}}
	cutText := says("Half an ans")
	cutText.Truncated = true
	for name, c := range map[string]struct {
		replies  []loop.Reply
		want     error
		requests int
	}{
		"nothing at all":      {[]loop.Reply{{Truncated: true}}, loop.ErrOutputLimit, 1},
		"part of an answer":   {[]loop.Reply{cutText}, nil, 1},
		"three cut calls":     {[]loop.Reply{cutCall}, loop.ErrOutputLimit, 3},
		"a whole one between": {[]loop.Reply{cutCall, cutCall, calls("a"), cutCall, cutCall, says("Done.")}, nil, 6},
	} {
		w := newWorld(c.replies...)
		if _, err := w.run(t.Context(), 10); !errors.Is(err, c.want) || len(w.requests) != c.requests || len(loop.OpenCalls(w.history)) > 0 {
			t.Errorf("%s: got %v after %d requests, with the open calls %v", name, err, len(w.requests), loop.OpenCalls(w.history))
		}
	}
}

func TestUsageThatWasNotReportedAddsNothing(t *testing.T) {
	var none *loop.Usage
	one := &loop.Usage{InputTokens: 1, OutputTokens: 2, CacheReadTokens: 3, CacheWriteTokens: 4, ReasoningTokens: 5}
	want := loop.Usage{InputTokens: 2, OutputTokens: 4, CacheReadTokens: 6, CacheWriteTokens: 8, ReasoningTokens: 10}
	if got := none.Plus(one).Plus(nil).Plus(one); *got != want || none.Plus(nil) != nil {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
