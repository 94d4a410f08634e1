package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

// Hook is called by /NAME in a user's message, before the model is asked.
type Hook struct {
	Name        string
	Description string
	// Handle may rewrite the message or answer it. Its error fails the run.
	Handle func(ctx context.Context, req HookRequest) (HookResult, error)
}

// HookRequest holds the whole Message, and the Arguments that follow /NAME in it.
type HookRequest = api.HookRequest

// HookResult holds a Message to send in place of the user's, or an Answer that
// ends the run. With neither, the message goes on as it is.
type HookResult = api.HookResult

func (h Hook) addTo(r *registry) {
	if h.Handle == nil {
		panic(fmt.Sprintf("sdk: hook %q has no Handle function", h.Name))
	}
	spec := api.Hook{Name: h.Name, Description: h.Description}
	if r.claim("hook or skill", h.Name, spec, funcID(h.Handle)) {
		r.Manifest.Hooks = append(r.Manifest.Hooks, spec)
		handle(r, api.KindHook, h.Name, h.Handle)
	}
}
