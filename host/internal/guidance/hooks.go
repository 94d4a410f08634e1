package guidance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// callHooks calls each hook that is owed, and then those that these set off. An effect
// stays in the history until its outcome is, so one that a crash cuts short is called again.
func (k *keeper) callHooks(ctx context.Context) error {
	for !k.rt.Busy(k.Home) {
		input, err := k.nextHook(ctx)
		if input == nil || err != nil {
			return err
		}
		k.hook = input.Key
		output, failure := k.rt.Call(ctx, k.Home, input.Key, api.Call{Kind: api.KindGuidance, Name: k.Agent, Input: event.Marshal(input)})
		k.hook = ""
		if err := k.settle(ctx, input.Effect, output, failure); err != nil {
			return err
		}
	}
	return nil
}

// settle stores how a hook's call ended. In a run that is stopping it fails, so the attempt does not count.
func (k *keeper) settle(ctx context.Context, e api.Effect, output json.RawMessage, failure error) error {
	var problem error
	if err := k.change(ctx, func() error {
		problem = k.book.Settle(k.callBy(api.ByPlugin, k.Home.Name), e.Key, output, failure)
		return nil
	}); err != nil || problem == nil {
		return err
	}
	// The error may quote an answer, so it goes with the plugin's own log and not into a guidance event.
	k.tried[e.Key] = true
	message := fmt.Sprintf("the hook %s of %s failed: %.4000v\n%s", e.Hook, cmp.Or(e.Target, e.Form), problem, run.StackOf(failure))
	k.rt.Note(event.New(event.LogWritten, event.LogLine{Origin: event.Origin{Plugin: k.Home.Name, CallID: e.Key}, Level: "error", Message: strings.TrimSpace(message)}))
	return nil
}

// nextHook returns the oldest that is this conversation's to call, or nil. It also
// takes over those of a conversation that has been deleted from a shared book.
func (k *keeper) nextHook(ctx context.Context) (*api.GuidanceHook, error) {
	for _, due := range k.book.Due() {
		if k.tried[due.Input.Key] {
			continue
		}
		if due.Conversation != k.book.conversation {
			if theirs, err := k.Log.HasConversation(ctx, due.Conversation); err != nil {
				return nil, err
			} else if theirs {
				continue
			}
		}
		return &due.Input, nil
	}
	return nil, nil
}
