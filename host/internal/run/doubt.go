package run

import (
	"bytes"
	"context"
	"encoding/json"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
)

// Doubt says that a call's outcome is unknown, or known again. It is kept with the
// root's conversation, since a subagent that is called anew has no history.
type Doubt struct {
	// Digest stands for the tool and its input.
	Digest string
	Lifted bool
}

const whyDoubted = "An earlier call with the same input was interrupted, and may have taken effect."

func digestOf(call loop.Call) string {
	return Hash(event.Marshal([]string{call.Name, string(canonical(call.Input))}))
}

// inDoubt reports whether the call repeats one that was interrupted, and has not succeeded since.
func (w *worker) inDoubt(ctx context.Context, tool Tool, call loop.Call) (bool, error) {
	if tool.Spec.ReadOnly || tool.Spec.Idempotent || tool.subagent {
		return false, nil
	}
	doubted, err := w.store.InDoubt(ctx, w.Run.RootRunID, digestOf(call))
	if doubted {
		w.witnessGate(call, Approval{Status: GateDoubted}, false)
	}
	return doubted, err
}

// doubtsOf returns what a result changes about doubts.
func doubtsOf(call loop.Call, result loop.Message) []Doubt {
	if result.IsError && !result.Interrupted {
		return nil
	}
	return []Doubt{{Digest: digestOf(call), Lifted: !result.Interrupted}}
}

// canonical makes JSON comparable whatever its spacing and the order of its keys.
func canonical(input []byte) []byte {
	dec := json.NewDecoder(bytes.NewReader(input))
	dec.UseNumber()
	var value any
	if dec.Decode(&value) != nil {
		return input
	}
	return event.Marshal(value)
}
