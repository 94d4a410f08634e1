package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

// ContextProvider supplies fresh text before every model request. The text is
// never stored in the conversation. A provider is read-only, as with [ReadOnly].
type ContextProvider struct {
	Name        string
	Description string
	// Required fails the run when Provide fails. Otherwise it is skipped.
	Required bool
	// Provide returns the text, or "" if there is nothing to add.
	Provide func(ctx context.Context, req ContextRequest) (string, error)
}

// ContextRequest holds the user's Message that began the run, and the Turn,
// which counts the run's model requests from 1.
type ContextRequest = api.ContextRequest

func (p ContextProvider) addTo(r *registry) {
	if p.Provide == nil {
		panic(fmt.Sprintf("sdk: context provider %q has no Provide function", p.Name))
	}
	spec := api.ContextProvider{Name: p.Name, Description: p.Description, Required: p.Required}
	if !r.claim("context provider", p.Name, spec, funcID(p.Provide)) {
		return
	}
	r.Manifest.ContextProviders = append(r.Manifest.ContextProviders, spec)
	handle(r, api.KindContext, p.Name, p.provide)
}

func (p ContextProvider) provide(ctx context.Context, req ContextRequest) (api.Result, error) {
	text, err := p.Provide(ctx, req)
	if err != nil {
		return api.Result{}, err
	}
	if text == "" {
		return Result{}.wire()
	}
	return Result{Text(text)}.wire()
}
