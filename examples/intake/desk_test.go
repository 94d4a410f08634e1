package main

import (
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

func TestAClaimIsInTheDigestUntilItsReportComes(t *testing.T) {
	h := sdktest.New(t)
	h.MustCall("lookup_policy", lookupInput{"HP-1001"})
	h.MustCall("form_update", wholeClaim)
	expect(t, h.MustCall("claims_digest", "{}").Text(), "conversation-1/1")

	if route, err := h.Webhook("surveyor", sdk.WebhookRequest{Body: `{"type":"visit.booked"}`}); err != nil || route.Message != "" {
		t.Errorf("another event gave %+v (error: %v)", route, err)
	}
	route, err := h.Webhook("surveyor", sdk.WebhookRequest{Body: `{"type":"report.filed","claim":"conversation-1/1","findings":"The floor is lost."}`})
	if expect(t, route.Message, "The floor is lost."); err != nil || route.ConversationID != "conversation-1" {
		t.Errorf("the route is %+v (error: %v)", route, err)
	}
	h.Run.Context = map[string]any{"webhook": route.Data}
	if err := h.Deliver(h.Event("webhook.received", nil)); err != nil {
		t.Fatal(err)
	}
	if text := h.MustCall("claims_digest", "{}").Text(); text != "" {
		t.Errorf("the digest is still %q", text)
	}
}

func TestTheDeskGetsTheTextAndTheEventsDoNot(t *testing.T) {
	h := sdktest.New(t)
	plan, err := h.Delivery("desk", h.Event("run.completed", map[string]string{"output": "The floor is lost."}))
	if expect(t, string(plan.Body), "The floor is lost."); err != nil || strings.Contains(string(plan.Projection), "floor") {
		t.Errorf("the projection is %s (error: %v)", plan.Projection, err)
	}
	if plan, err := h.Delivery("desk", h.Event("run.completed", map[string]string{"output": ""})); err != nil || !plan.Skip {
		t.Errorf("an empty digest is sent (error: %v)", err)
	}
}
