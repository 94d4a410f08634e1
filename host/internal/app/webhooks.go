package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/webhook"
	"foundry/sdk/api"
)

// Webhook is a table under [webhooks], ready to take requests.
type Webhook struct {
	webhook.Verifier
	service *Service
	name    string
	table   config.Webhook
}

// Webhooks returns the tables of the webhooks that are served.
func (s *Service) Webhooks() map[string]config.Webhook {
	if !s.servesConfig() {
		return nil
	}
	return s.Config.Webhooks
}

// Webhook finds a webhook by its key.
func (s *Service) Webhook(name string) (*Webhook, error) {
	table, ok := s.Webhooks()[name]
	if !ok {
		return nil, &NotFoundError{"there is no such webhook"}
	}
	key, err := s.signingKey("webhooks", name, table.Scheme, table.Secret)
	return &Webhook{webhook.Verifier{Scheme: table.Scheme, Key: key, Header: table.Header, IDHeader: table.IDHeader}, s, name, table}, err
}

// Receive checks a request, and returns the run for its event, which is the first one's
// if the event has come before. The run is zero if the plugin ignores the event.
//
// A [*webhook.Refusal] and a [*run.InvalidError] are the sender's to see. What the plugin
// or the config gets wrong is a plain error, for the log.
func (w *Webhook) Receive(ctx context.Context, header http.Header, body []byte, log *slog.Logger) (run.Run, error) {
	s := w.service
	id, err := w.Verify(header, body, time.Now())
	switch {
	case err != nil:
		return run.Run{}, err
	case !utf8.Valid(body) || !utf8.ValidString(id):
		return run.Run{}, run.Invalidf("the body, or the event's id, is not UTF-8")
	case len(id) > webhook.MaxIDBytes:
		return run.Run{}, run.Invalidf("the event's id is longer than %d bytes", webhook.MaxIDBytes)
	}
	if first, err := s.Store.ReceivedRun(ctx, w.receipt(id, body)); !errors.Is(err, run.ErrNotFound) {
		return first, err
	}
	route, err := w.route(ctx, api.WebhookRequest{ID: id, Headers: w.Visible(header), Body: string(body)}, log)
	if err != nil || strings.TrimSpace(route.Message) == "" {
		return run.Run{}, err
	}
	instance, req, err := w.request(ctx, route)
	var r run.Run
	if err == nil {
		req.Trigger = w.receipt(cmp.Or(route.EventID, id, ids.New("evt")), body)
		r, err = s.Start(ctx, instance, req)
	}
	if err != nil && !errors.Is(err, run.ErrQueueFull) && !errors.Is(err, store.ErrFull) && ctx.Err() == nil {
		// It is not wrapped, since its kind would have it shown to the sender.
		err = fmt.Errorf("webhook %q cannot start its run: %s", w.name, s.scrubber.String(err.Error()))
	}
	return r, err
}

func (w *Webhook) receipt(id string, body []byte) event.Receipt {
	return event.Receipt{Name: w.name, EventID: w.service.scrubber.String(id), Digest: w.Digest(body)}
}

func (w *Webhook) route(ctx context.Context, req api.WebhookRequest, log *slog.Logger) (route api.WebhookRoute, err error) {
	if w.table.Plugin == "" {
		return api.WebhookRoute{Message: cmp.Or(w.table.Message, "The webhook "+w.name+" was called with:") + "\n\n" + req.Body}, nil
	}
	select {
	case w.service.consults <- struct{}{}:
		defer func() { <-w.service.consults }()
	case <-ctx.Done():
		return route, context.Cause(ctx)
	}
	err = w.service.consult(ctx, w.table.Handler, api.Call{Kind: api.KindWebhook, Name: w.name, Input: event.Marshal(req), Run: api.Run{CallID: req.ID}}, &route, log)
	return route, err
}

// request turns a plugin's choice into a request, as far as the config lets it choose.
func (w *Webhook) request(ctx context.Context, route api.WebhookRoute) (instance store.Instance, req run.Request, err error) {
	s, table := w.service, w.table
	c, err := s.Definition(table.Agent)
	switch {
	case err != nil:
		return instance, req, err
	case len(route.EventID) > webhook.MaxIDBytes:
		return instance, req, fmt.Errorf("the plugin's event id is longer than %d bytes", webhook.MaxIDBytes)
	case route.ConversationID != "" && route.Thread != "":
		return instance, req, errors.New("the plugin gave both a thread and a conversation; it must give one")
	case route.ConversationID != "":
		if err := w.allow("conversations", table.Conversations, route.ConversationID); err != nil {
			return instance, req, err
		}
		existing, err := s.Store.Conversation(ctx, route.ConversationID)
		if err != nil {
			return instance, req, fmt.Errorf("the plugin's conversation %.130q: %w", route.ConversationID, err)
		}
		// The store refuses a run whose instance or owner is not its conversation's.
		route.InstanceID, route.Owner = cmp.Or(route.InstanceID, existing.InstanceID), cmp.Or(route.Owner, existing.Owner)
	}
	if id := cmp.Or(route.InstanceID, c.Name); id != c.Name {
		err = w.allow("instances", table.Instances, id)
	}
	if err == nil {
		instance, err = s.Instance(ctx, cmp.Or(route.InstanceID, c.Name))
	}
	if err == nil && instance.Agent != c.Name {
		err = fmt.Errorf("the plugin chose the instance %q, which is not of the webhook's agent, %q", instance.ID, c.Name)
	}
	if req.Owner = cmp.Or(route.Owner, instance.Owner, table.Owner); err == nil && req.Owner != table.Owner {
		err = w.allow("owners", table.Owners, req.Owner)
	}
	if req.ConversationID = route.ConversationID; route.Thread != "" {
		// The id is the host's, so no thread can be a conversation that someone else began.
		req.ConversationID = "hook_" + run.Hash(event.Marshal([]string{w.name, instance.ID, req.Owner, route.Thread}))[:32]
	}
	req.Setup = run.Setup{Content: api.Text(route.Message), Context: w.context(route.Data)}
	return instance, req, err
}

// allow refuses a choice that no pattern matches.
func (w *Webhook) allow(key string, patterns []string, choice string) error {
	if len(patterns) > 0 && api.MatchEvent(patterns, choice) {
		return nil
	}
	return fmt.Errorf("the plugin chose %.130q, which is not among its %s; to allow that, add it to %s under [webhooks.%s]", choice, key, key, w.name)
}

// context keeps the plugin's data under one key, since other plugins trust the rest.
func (w *Webhook) context(data json.RawMessage) json.RawMessage {
	fields := map[string]any{}
	if maps.Copy(fields, w.table.Context); len(data) > 0 {
		fields["webhook"] = data
	}
	if len(fields) == 0 {
		return nil
	}
	return event.Marshal(fields)
}
