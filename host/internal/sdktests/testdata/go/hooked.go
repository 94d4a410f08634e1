package main

import (
	"context"
	"encoding/json"

	"foundry/sdk"
)

func init() {
	sdk.Register(
		sdk.Webhook{Name: "tickets", Description: "Routes tickets.", Route: func(_ context.Context, req sdk.WebhookRequest) (sdk.WebhookRoute, error) {
			ticket, ok := req.Headers["x-ticket"]
			if !ok {
				return sdk.WebhookRoute{}, nil
			}
			data, err := json.Marshal(req.ID)
			return sdk.WebhookRoute{Message: req.Body, Thread: ticket, Owner: "ticket:" + ticket, Data: data}, err
		}},
		sdk.Delivery{Name: "chat", Description: "Posts answers.", Prepare: func(ctx context.Context, p sdk.DeliveryPayload) (sdk.DeliveryPlan, error) {
			run := sdk.RunOf(ctx)
			return sdk.DeliveryPlan{Body: []any{p.Type, run.Owner, run.Context["webhook"]}, Projection: p.Type}, nil
		}},
	)
}
