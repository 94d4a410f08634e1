package sdk

import (
	"context"
	"fmt"

	"foundry/sdk/api"
)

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
