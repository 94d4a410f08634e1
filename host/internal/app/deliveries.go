package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
	"foundry/host/internal/webhook"
	"foundry/sdk/api"
)

// Limits on what a plugin makes of a delivery.
const (
	maxDeliveryBytes   = 4 << 20
	maxProjectionBytes = 4 << 10
)

func (s *Service) sender(key string) (webhook.Sender, error) {
	address, urlErr := s.Config.DeliveryURL(key, s.Getenv)
	signing, keyErr := s.signingKey("deliveries", key, webhook.Standard, s.Config.Deliveries[key].Secret)
	if err := cmp.Or(urlErr, keyErr); err != nil {
		return webhook.Sender{}, err
	}
	return webhook.Sender{URL: address.String(), Key: signing, Forbidden: s.isOwnAddress}, nil
}

// sendDeliveries works through one target's outbox until the context ends. Each target has
// its own senders, so that one that hangs holds up no other.
func (s *Service) sendDeliveries(ctx context.Context, key string, log *slog.Logger) {
	var sending sync.WaitGroup
	defer sending.Wait()
	slots := make(chan struct{}, maxConsults)
	for ctx.Err() == nil {
		slots <- struct{}{}
		parcel, err := s.Store.ClaimDelivery(ctx, key)
		if err == nil {
			sending.Go(func() {
				defer func() { <-slots }()
				s.send(ctx, parcel, log)
			})
			continue
		}
		// Nothing is due, or the store fails, which whoever claims runs reports.
		<-slots
		wait.For(ctx, automationInterval)
	}
}

func (s *Service) send(ctx context.Context, p store.Parcel, log *slog.Logger) {
	if err := s.deliver(ctx, p, log); err != nil && !errors.Is(err, store.ErrParcelLost) {
		log.Error("cannot store what came of a delivery; it will be sent again", "delivery", p.ID, "error", err)
	}
}

// deliver makes one attempt under the parcel's lease, and stores what came of it.
func (s *Service) deliver(ctx context.Context, p store.Parcel, log *slog.Logger) error {
	lasting := context.WithoutCancel(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.holdParcel(ctx, p, stop)

	start := time.Now()
	outcome, skipped := s.attempt(ctx, &p, log)
	switch {
	case skipped:
		p.Status, p.NextAt = store.DeliverySkipped, time.Time{}
		return s.Store.SettleParcel(lasting, p, nil)
	case errors.Is(outcome.Err, store.ErrParcelLost):
		return outcome.Err
	case ctx.Err() != nil && outcome.Status == 0, errors.Is(outcome.Err, run.ErrUnavailable):
		// The server is stopping or its database is away, which is no fault of the receiver's.
		p.NextAt = s.Store.Now()
		return s.Store.SettleParcel(lasting, p, nil)
	}
	attempt := store.Attempt{At: start.UTC(), Status: outcome.Status, DurationMS: event.Millis(time.Since(start))}
	p.Status, p.NextAt, p.Tries = store.DeliveryDelivered, time.Time{}, p.Tries+1
	if outcome.Err != nil {
		attempt.Error = fmt.Sprintf("%.2000s", s.scrubber.String(outcome.Err.Error()))
		pauses, _ := s.Config.Deliveries[p.Name].Pauses() // the config has checked them
		if pause, again := outcome.Pause(pauses, p.Tries); again {
			p.Status, p.NextAt = store.DeliveryPending, s.Store.Now().Add(pause).UTC()
		} else {
			p.Status = store.DeliveryFailed
			log.Error("a delivery has been given up; retry it in the inspector or through the API", "delivery", p.ID, "to", p.Name, "error", attempt.Error)
		}
	}
	return s.Store.SettleParcel(lasting, p, &attempt)
}

// holdParcel renews a lease until the context ends, and calls lost if it cannot.
func (s *Service) holdParcel(ctx context.Context, p store.Parcel, lost func()) {
	defer lost()
	for wait.For(ctx, s.Store.LeaseTime()/4) {
		if s.Store.HoldParcel(ctx, p) != nil {
			return
		}
	}
}

func (s *Service) attempt(ctx context.Context, p *store.Parcel, log *slog.Logger) (outcome webhook.Outcome, skipped bool) {
	sender, err := s.sender(p.Name)
	if err == nil && p.Body == nil {
		skipped, err = s.pack(ctx, p, log)
	}
	// A process that was paused since the claim may have lost the parcel to another.
	if err == nil && !skipped && p.NextAt.Sub(s.Store.Now()) < s.Store.LeaseTime()/2 {
		err = s.Store.HoldParcel(ctx, *p)
	}
	if err != nil || skipped {
		return webhook.Outcome{Err: err}, skipped
	}
	return sender.Send(ctx, p.ID, p.Body), false
}

// pack gives a parcel its body. What a plugin makes is stored before it is sent, so that
// one id never has two bodies.
func (s *Service) pack(ctx context.Context, p *store.Parcel, log *slog.Logger) (skipped bool, err error) {
	payload := event.Marshal(api.DeliveryPayload{
		ID: p.ID, Type: p.Type, Timestamp: p.Event.Timestamp, Data: p.Event.Data,
		RunID: p.RunID, ConversationID: p.Run.ConversationID, InstanceID: p.Run.InstanceID, Agent: p.Run.Agent, Owner: p.Run.Owner,
	})
	handler := s.Config.Deliveries[p.Name].Handler
	if handler.Plugin == "" {
		p.Body = payload
		return false, nil
	}
	var plan api.DeliveryPlan
	if err := s.consult(ctx, handler, api.Call{Kind: api.KindDelivery, Name: p.Name, Input: payload, Run: p.Run}, &plan, log); err != nil || plan.Skip {
		return err == nil, err
	}
	if len(plan.Body) > maxDeliveryBytes || len(plan.Projection) > maxProjectionBytes {
		return false, fmt.Errorf("plugin %q gave a body over %d MiB, or a projection over %d KiB", handler.Plugin, maxDeliveryBytes>>20, maxProjectionBytes>>10)
	}
	if p.Body = payload; given(plan.Body) {
		p.Body = s.Scrub(plan.Body)
	}
	if given(plan.Projection) {
		p.Projection = plan.Projection
	}
	return false, s.Store.PackParcel(ctx, *p)
}

func given(doc []byte) bool { return len(doc) > 0 && string(doc) != "null" }

// recipients returns, by delivery, the events of a run that are to be sent out.
func (a *App) recipients(agent string, req run.Request) map[string][]string {
	if req.OneShot || req.Setup.Errand {
		return nil
	}
	recipients := map[string][]string{}
	for key, d := range a.Config.Deliveries {
		wanted := len(d.Schedules)+len(d.Webhooks) == 0
		switch trigger := req.Trigger.(type) {
		case schedule.Step:
			wanted = wanted || slices.Contains(d.Schedules, trigger.ID)
		case event.Receipt:
			wanted = wanted || slices.Contains(d.Webhooks, trigger.Name)
		}
		if wanted && (len(d.Agents) == 0 || slices.Contains(d.Agents, agent)) {
			if recipients[key] = d.Events; len(d.Events) == 0 {
				recipients[key] = event.Deliverable
			}
		}
	}
	return recipients
}
