package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/schema"
	"foundry/sdk/api"
)

// maxCorrections is how often a model may put an answer right.
const maxCorrections = 2

func outputInstruction(outputSchema json.RawMessage) string {
	return "\n\nYour final answer must be one JSON object that fits this schema, with no other text:\n" + string(event.Marshal(outputSchema))
}

// answer runs the loop until its answer fits the agent's schema, if that has one.
func (w *worker) answer(ctx context.Context, l *loop.Loop) (string, error) {
	declared := w.agent.Definition.OutputSchema
	if len(declared) == 0 || w.Setup.Call != nil {
		reply, err := l.Run(ctx)
		return reply.Text(), err
	}
	compiled, err := schema.Compile(declared)
	if err != nil {
		return "", fmt.Errorf("the agent's output schema is not valid: %w", err)
	}
	l.System = strings.TrimSpace(l.System + outputInstruction(declared))
	for {
		reply, err := l.Run(ctx)
		if err != nil {
			return "", err
		}
		object, problem := extractObject(reply.Text())
		if problem == nil {
			problem = compiled.Validate(object)
		}
		if problem == nil {
			return string(event.Marshal(object)), nil
		}
		if w.Checkpoint.Corrections == maxCorrections {
			return "", fmt.Errorf("the model's answer does not fit the agent's output schema after %d corrections: %w; use a stronger model or a simpler schema", maxCorrections, problem)
		}
		w.Checkpoint.Corrections++
		w.stage(event.OutputRejected, event.Model{Turn: w.Checkpoint.Turns, Error: problem.Error()})
		correction := fmt.Sprintf("That answer does not fit the schema: %v. Answer again, with only the JSON object.", problem)
		if err := w.Append(ctx, loop.Message{Role: loop.RoleUser, Content: api.Text(correction)}); err != nil {
			return "", err
		}
	}
}

// extractObject finds the JSON in an answer that wraps it in a fence or in a sentence.
func extractObject(text string) (json.RawMessage, error) {
	if whole := []byte(text); json.Valid(whole) {
		if !strings.HasPrefix(strings.TrimSpace(text), "{") {
			return nil, errors.New("it is JSON, but not an object")
		}
		return whole, nil
	}
	if _, fenced, ok := strings.Cut(text, "```json"); ok {
		text = fenced
	}
	start := strings.IndexByte(text, '{')
	if start < 0 {
		return nil, errors.New("it holds no JSON object")
	}
	var object json.RawMessage
	if err := json.NewDecoder(strings.NewReader(text[start:])).Decode(&object); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	return object, nil
}
