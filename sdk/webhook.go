package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

// Webhook turns a request from outside into a message to an agent. The host calls it for
// each table under [webhooks] that names it, once it has checked the sender. It is
// read-only, and is in no run, so only [PluginState] has anything for it.
type Webhook struct {
	Name        string
	Description string
	// Route returns the zero value to ignore a request. If it fails, the sender gets 500.
	Route func(ctx context.Context, req WebhookRequest) (WebhookRoute, error)
}

// WebhookRequest holds an event's ID, its Headers by lower-case name, and its Body.
type WebhookRequest = api.WebhookRequest

// WebhookRoute holds the Message of a run, and says where that run belongs.
type WebhookRoute = api.WebhookRoute

func (w Webhook) addTo(r *registry) {
	if w.Route == nil {
		panic(fmt.Sprintf("sdk: webhook %q has no Route function", w.Name))
	}
	spec := api.Handler{Name: w.Name, Description: w.Description}
	if r.claim("webhook", w.Name, spec, funcID(w.Route)) {
		r.Manifest.Webhooks = append(r.Manifest.Webhooks, spec)
		handle(r, api.KindWebhook, w.Name, w.Route)
	}
}
