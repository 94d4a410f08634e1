// Package loop is the agent loop: answer the open tool calls, read the context,
// ask the model, and repeat until a reply has no calls.
//
// It knows nothing of HTTP, SQL or wasm. Validation, approval and tracing wrap
// its [Toolbox]; retry and fallback wrap its [Model].
package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"foundry/sdk/api"
)

// Toolbox runs a model's calls.
type Toolbox interface {
	Tools() []Tool
	// Call returns a tool's own failure as a Result. An error ends the loop and
	// leaves the call open.
	Call(ctx context.Context, call Call) (Result, error)
}

// Transcript is a conversation's history.
type Transcript interface {
	Messages() []Message
	Append(ctx context.Context, m Message) error
}

// Loop is one run of an agent.
type Loop struct {
	Model      Model
	Toolbox    Toolbox
	Transcript Transcript
	System     string
	// Context returns the transient context for a turn, counted from 1.
	Context  func(ctx context.Context, turn int) ([]api.Content, error)
	MaxTurns int
}

// maxCutTurns is how many replies in a row may reach the output limit inside a
// call. The model is told each time, and may manage a shorter one.
const maxCutTurns = 3

// ErrOutputLimit ends a run whose model cannot finish within its output limit.
var ErrOutputLimit = errors.New("the model reached its output limit before it finished a tool call or an answer; raise max_output_tokens in its config")

// Run goes on from wherever the transcript stands, so it also resumes a run,
// and returns the model's final message.
func (l *Loop) Run(ctx context.Context) (Message, error) {
	for cut := 0; ; {
		if err := l.answerOpenCalls(ctx); err != nil {
			return Message{}, err
		}
		history := l.Transcript.Messages()
		turns := turnsTaken(history)
		switch {
		case turns > 0 && history[len(history)-1].Role == RoleAssistant:
			return history[len(history)-1], nil
		case cut == maxCutTurns:
			return Message{}, ErrOutputLimit
		case turns >= l.MaxTurns:
			return Message{}, fmt.Errorf("the run reached its limit of %d turns without an answer; raise max_turns under [limits] in foundry.toml, or in the agent", l.MaxTurns)
		}
		reply, err := l.ask(ctx, history, turns+1)
		if err != nil {
			return Message{}, err
		}
		if reply.Truncated && slices.ContainsFunc(reply.Message.Calls, func(c Call) bool { return c.Invalid != "" }) {
			cut++
		} else {
			cut = 0
		}
	}
}

func (l *Loop) answerOpenCalls(ctx context.Context) error {
	for _, call := range OpenCalls(l.Transcript.Messages()) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		result, err := l.Toolbox.Call(ctx, call)
		if err != nil {
			return err
		}
		if err := l.Transcript.Append(ctx, result.Message(call.ID)); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loop) ask(ctx context.Context, history []Message, turn int) (Reply, error) {
	transient, err := l.Context(ctx, turn)
	if err != nil {
		return Reply{}, err
	}
	reply, err := l.Model.Generate(ctx, Request{System: l.System, Tools: l.Toolbox.Tools(), Messages: history, Context: transient})
	if err != nil {
		return Reply{}, err
	}
	m := &reply.Message
	if reply.Truncated && len(m.Calls) == 0 && m.Text() == "" {
		return Reply{}, ErrOutputLimit
	}
	m.Role = RoleAssistant
	m.MintCallIDs()
	return reply, l.Transcript.Append(ctx, *m)
}

// turnsTaken counts the model's replies since the user last spoke.
func turnsTaken(history []Message) int {
	turns := 0
	for _, m := range slices.Backward(history) {
		if m.Role == RoleUser && !m.Notice {
			break
		}
		if m.Role == RoleAssistant {
			turns++
		}
	}
	return turns
}
