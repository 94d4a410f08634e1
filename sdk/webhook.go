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

// Delivery prepares what is sent out about a run. The host calls it for each table under
// [deliveries] that names it, and signs, sends and retries what it returns. It is read-only.
type Delivery struct {
	Name        string
	Description string
	// Prepare's error counts as a failed attempt, and nothing is sent.
	Prepare func(ctx context.Context, payload DeliveryPayload) (DeliveryPlan, error)
}

// DeliveryPayload is a run's last event, or its request for approval, with the run's ids.
type DeliveryPayload = api.DeliveryPayload

// DeliveryPlan is what a [Delivery] makes of a payload. The zero value sends it as it is.
type DeliveryPlan struct {
	// Skip has nothing sent.
	Skip bool `json:"skip,omitempty"`
	// Body is posted as JSON in place of the payload.
	Body any `json:"body,omitempty"`
	// Projection is what the delivery's events show, as JSON. Put nothing private in it.
	Projection any `json:"projection,omitempty"`
}

func (d Delivery) addTo(r *registry) {
	if d.Prepare == nil {
		panic(fmt.Sprintf("sdk: delivery %q has no Prepare function", d.Name))
	}
	spec := api.Handler{Name: d.Name, Description: d.Description}
	if r.claim("delivery", d.Name, spec, funcID(d.Prepare)) {
		r.Manifest.Deliveries = append(r.Manifest.Deliveries, spec)
		handle(r, api.KindDelivery, d.Name, d.Prepare)
	}
}
