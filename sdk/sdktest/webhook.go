package sdktest

import (
	"strings"

	"foundry/sdk"
	"foundry/sdk/api"
)

// Webhook gives a webhook a request that has passed the host's check. As in the host, the
// call is in no run. Which routes a config allows is not checked here.
func (h *Host) Webhook(name string, req sdk.WebhookRequest) (sdk.WebhookRoute, error) {
	headers := map[string]string{}
	for header, value := range req.Headers {
		headers[strings.ToLower(header)] = value
	}
	outside := *h
	req.Headers, outside.Run = headers, sdk.Run{}
	return dispatch[sdk.WebhookRoute](&outside, api.KindWebhook, name, req, true)
}

// Delivery has a delivery prepare an event of the host's run, such as one from [Host.Event].
func (h *Host) Delivery(name string, e sdk.Event) (api.DeliveryPlan, error) {
	return dispatch[api.DeliveryPlan](h, api.KindDelivery, name, sdk.DeliveryPayload{
		ID: "delivery-of-" + e.ID, Type: e.Type, Timestamp: e.Timestamp, Data: e.Data,
		RunID: e.RunID, ConversationID: e.ConversationID, Agent: e.Agent, InstanceID: h.Run.InstanceID, Owner: h.Run.Owner,
	}, true)
}
