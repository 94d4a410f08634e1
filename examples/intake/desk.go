package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"foundry/sdk"
)

// unsurveyed begins the keys of the claims that wait for a surveyor's report. They are in the
// instance's state, so that the digest sees those of every conversation.
const unsurveyed = "unsurveyed/"

// The schedule "digest" calls this with no model, and assemble keeps it from the customers.
var digestTool = sdk.NewTool("claims_digest", "List the claims that wait for a surveyor's report.", digest, sdk.ReadOnly())

func digest(ctx context.Context, _ struct{}) (string, error) {
	var references []string
	for entry, err := range sdk.InstanceState.List(ctx, unsurveyed) {
		if err != nil {
			return "", err
		}
		references = append(references, strings.TrimPrefix(entry.Key, unsurveyed))
	}
	if len(references) == 0 {
		return "", nil
	}
	return "Waiting for a surveyor's report: " + strings.Join(references, ", ") + ".", nil
}

var surveyorHook = sdk.Webhook{Name: "surveyor", Description: "Brings a surveyor's report into the conversation of its claim.", Route: routeReport}

// report is an event of the surveyors' system.
type report struct {
	Type     string `json:"type"`
	Claim    string `json:"claim"`
	Findings string `json:"findings"`
}

func routeReport(_ context.Context, req sdk.WebhookRequest) (sdk.WebhookRoute, error) {
	var r report
	if err := json.Unmarshal([]byte(req.Body), &r); err != nil || r.Type != "report.filed" {
		return sdk.WebhookRoute{}, err
	}
	conversation, _, ok := strings.Cut(r.Claim, "/")
	if !ok || conversation == "" {
		return sdk.WebhookRoute{}, fmt.Errorf("%q is not the reference of a claim", r.Claim)
	}
	data, err := json.Marshal(map[string]string{"claim": r.Claim})
	return sdk.WebhookRoute{
		Message:        fmt.Sprintf("This is not the customer. The surveyor has reported on claim %s: %q Sum the claim up for the claims desk.", r.Claim, r.Findings),
		ConversationID: conversation, Data: data,
	}, err
}

// reportedClaim returns the claim whose report began this run. It goes by the context, which no customer can write.
func reportedClaim(ctx context.Context) string {
	data, _ := sdk.RunOf(ctx).Context["webhook"].(map[string]any)
	claim, _ := data["claim"].(string)
	return claim
}

var surveyLog = sdk.Subscriber{Name: "surveys", Description: "Takes a claim off the digest once its report has come.", Events: []string{"webhook.received"}, Handle: noteReport}

func noteReport(ctx context.Context, _ sdk.Event) error {
	return sdk.InstanceState.Delete(ctx, unsurveyed+reportedClaim(ctx))
}

var deskDelivery = sdk.Delivery{Name: "desk", Description: "Words a digest, or a claim's summary, for the claims desk.", Prepare: tellDesk}

// tellDesk keeps the text out of the delivery's events, since it is about a customer.
func tellDesk(ctx context.Context, payload sdk.DeliveryPayload) (sdk.DeliveryPlan, error) {
	var outcome struct{ Output, Error string }
	if err := json.Unmarshal(payload.Data, &outcome); err != nil {
		return sdk.DeliveryPlan{}, err
	}
	text, subject := outcome.Output, "Daily digest"
	if claim := reportedClaim(ctx); claim != "" {
		subject = "Claim " + claim
	}
	if outcome.Error != "" {
		text = "Run " + payload.RunID + " failed, so please look into this by hand."
	}
	return sdk.DeliveryPlan{
		Skip:       text == "",
		Body:       map[string]string{"subject": subject, "text": text},
		Projection: map[string]any{"subject": subject, "bytes": len(text)},
	}, nil
}
