package server

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"foundry/host/internal/access"
	"foundry/host/internal/config"
	"foundry/host/internal/store"
	"foundry/host/internal/webhook"
)

// maxWebhookBody leaves room for a message around the body.
const maxWebhookBody = 2 << 20

// Received answers a webhook's sender, who learns nothing of a run but its id.
type Received struct {
	RunID   string `json:"runId,omitempty"`
	Ignored bool   `json:"ignored,omitempty"`
}

// Webhook describes one of the config's.
type Webhook struct {
	Name   string `json:"name"`
	Path   string `json:"path"`
	Scheme string `json:"scheme"`
	Agent  string `json:"agent"`
	Plugin string `json:"plugin,omitempty"`
	store.Receipts
}

// WebhookList has all the webhooks of the config.
type WebhookList struct {
	Webhooks []Webhook `json:"webhooks"`
}

// DeliveryPage is a page of deliveries, newest first.
type DeliveryPage struct {
	Deliveries []store.Delivery `json:"deliveries"`
	Next       string           `json:"next,omitempty"`
}

type listDeliveriesInput struct {
	Paging
	Name   string `query:"name" maxLength:"64"`
	RunID  string `query:"runId" maxLength:"128"`
	Status string `query:"status" enum:"pending,delivered,failed,skipped"`
}

func (s *Server) webhookRoutes() {
	s.handleRaw(route{pattern: "POST /api/webhooks/{name}", id: "callWebhook", summary: "Start a run for an event from outside", public: true, ownBody: true}, rawDoc{
		description: "The body is any text, proved as the webhook's scheme says. The status is 202 with the event's run, or 200 if the event is ignored.",
		response:    reflect.TypeFor[Received](),
	}, s.callWebhook)
	handle(s, route{pattern: "GET /api/webhooks", id: "listWebhooks", summary: "List webhooks", role: access.Read}, s.listWebhooks)
	handle(s, route{pattern: "GET /api/deliveries", id: "listDeliveries", summary: "List deliveries, with their attempts", role: access.Read}, s.listDeliveries)
	handle(s, route{pattern: "POST /api/deliveries/{id}/retry", id: "retryDelivery", summary: "Send a delivery again now", role: access.Admin, status: http.StatusAccepted}, s.retryDelivery)
}

func (s *Server) callWebhook(w http.ResponseWriter, r *http.Request, _ access.Caller) error {
	received, err := s.receive(w, r)
	if refusal, ok := errors.AsType[*webhook.Refusal](err); ok {
		return fail(http.StatusUnauthorized, "%v", refusal)
	}
	switch {
	case err != nil:
		return err
	case received.Ignored:
		writeJSON(w, http.StatusOK, received)
	default:
		writeJSON(w, http.StatusAccepted, received)
	}
	return nil
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) (Received, error) {
	hook, err := s.Webhook(r.PathValue("name"))
	if err != nil {
		return Received{}, err
	}
	if err := hook.Screen(r.Header, time.Now()); err != nil {
		return Received{}, err
	}
	body, err := readBody(w, r, maxWebhookBody)
	if err != nil {
		return Received{}, err
	}
	if s.draining.Err() != nil {
		return Received{}, errShuttingDown
	}
	started, err := hook.Receive(r.Context(), r.Header, body, s.log(r.Context()))
	return Received{RunID: started.ID, Ignored: started.ID == ""}, err
}

func (s *Server) listWebhooks(ctx context.Context, _ access.Caller, _ *none) (out WebhookList, err error) {
	out.Webhooks = []Webhook{}
	for name, table := range config.Sorted(s.Webhooks()) {
		hook := Webhook{Name: name, Path: s.Config.Server.BasePath + "/api/webhooks/" + name, Scheme: table.Scheme, Agent: table.Agent, Plugin: table.Plugin}
		if c, err := s.Definition(table.Agent); err == nil {
			hook.Agent = c.Name
		}
		if hook.Receipts, err = s.Store.Receipts(ctx, name); err != nil {
			return out, err
		}
		out.Webhooks = append(out.Webhooks, hook)
	}
	return out, nil
}

func (s *Server) listDeliveries(ctx context.Context, _ access.Caller, in *listDeliveriesInput) (out DeliveryPage, err error) {
	all, err := s.Store.Deliveries(ctx, store.DeliveryQuery{Name: in.Name, RunID: in.RunID, Status: in.Status, Before: in.Cursor, Limit: in.Limit + 1})
	out.Deliveries, out.Next = page(all, in.Paging, store.Delivery.Cursor)
	return out, err
}

func (s *Server) retryDelivery(ctx context.Context, c access.Caller, in *ByID) (store.Delivery, error) {
	d, err := s.Store.Delivery(ctx, in.ID)
	if err := found("delivery", c, "", err); err != nil {
		return d, err
	}
	if _, listed := s.Config.Deliveries[d.Name]; !listed {
		return d, fail(http.StatusConflict, "the config no longer has [deliveries.%s]; list it again, and restart", d.Name)
	}
	return s.Store.RetryDelivery(ctx, d.ID)
}
