package guidance

import (
	"context"
	"errors"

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
		if stack := run.StackOf(failure); stack != "" {
			failure = errors.New(failure.Error() + "\n" + stack)
		}
		// A run that is stopping fails here, and so does not count the attempt.
		if err := k.change(ctx, func() error {
			k.tried[input.Key] = k.book.Settle(k.callBy(api.ByPlugin, k.Home.Name), input.Key, output, failure) != nil
			return nil
		}); err != nil {
			return err
		}
	}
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
