package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/wait"
	"foundry/sdk/api"
)

// deliveryPauses are the waits between the attempts to deliver one event. After
// the last, the event is passed over, so that it cannot hold up the rest.
var deliveryPauses = []time.Duration{20 * time.Millisecond, 100 * time.Millisecond}

// courierRetry is the wait after a failure of the store, and between tries for a
// cursor that another process holds.
const courierRetry = 250 * time.Millisecond

// courier delivers events to one subscriber, outside every run.
type courier struct {
	engine *Engine
	key    string
	holder string
	// latest is the subscriber of the newest build that has been seen.
	latest atomic.Pointer[subscriber]
	// scanned is ahead of the stored cursor by events that the subscriber does not want.
	scanned atomic.Int64
	// delivered is ahead of the stored cursor until a write gets through.
	delivered atomic.Int64
	stop      context.CancelFunc
	done      chan struct{}

	plugin  *Plugin
	session Session
}

// Subscribe starts delivery to an agent's subscribers, from their stored cursors.
func (e *Engine) Subscribe(agent *Agent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range agent.subscribers {
		c := e.couriers[s.name]
		if c != nil {
			c.latest.Store(&s)
		} else if !e.closed {
			ctx, stop := context.WithCancel(context.Background())
			c = &courier{engine: e, key: s.name, holder: ids.New("courier"), stop: stop, done: make(chan struct{})}
			c.latest.Store(&s)
			e.couriers[c.key] = c
			go c.run(ctx)
		}
	}
}

// Drain waits until the subscribers have had every event so far, or the context
// ends. It returns the names of those that are still behind.
func (e *Engine) Drain(ctx context.Context) (behind []string) {
	e.mu.Lock()
	couriers := slices.Collect(maps.Values(e.couriers))
	e.mu.Unlock()
	for _, c := range couriers {
		if !c.awaitIdle(ctx) {
			s := c.latest.Load()
			behind = append(behind, s.plugin.Name+":"+s.spec.Name)
		}
	}
	return behind
}

// Close stops delivery. What is undelivered goes out when the subscriber is next loaded.
func (e *Engine) Close() {
	e.mu.Lock()
	e.closed = true
	couriers := slices.Collect(maps.Values(e.couriers))
	e.mu.Unlock()
	for _, c := range couriers {
		c.stop()
	}
	for _, c := range couriers {
		<-c.done
	}
}

func (c *courier) awaitIdle(ctx context.Context) bool {
	for {
		if due, err := c.due(context.WithoutCancel(ctx)); err != nil || !due {
			return err == nil
		}
		if !wait.For(ctx, 5*time.Millisecond) {
			return false
		}
	}
}

// due reports whether an event waits for the subscriber. It takes no lease and writes nothing.
func (c *courier) due(ctx context.Context) (bool, error) {
	wanted := func(d Delivery) bool { return api.MatchEvent(c.latest.Load().spec.Events, d.Event.Type) }
	for {
		deliveries, next, err := c.engine.store.Undelivered(ctx, c.key, c.scanned.Load())
		if err != nil || slices.ContainsFunc(deliveries, wanted) {
			return err == nil, err
		}
		c.scanned.Store(next)
		if len(deliveries) == 0 {
			return false, nil
		}
	}
}

func (c *courier) run(ctx context.Context) {
	defer close(c.done)
	defer c.closeSession()
	for ctx.Err() == nil {
		changed := c.engine.store.Changed()
		due, err := c.due(ctx)
		switch {
		case err == nil && !due:
			select {
			case <-changed:
			case <-ctx.Done():
			}
		case err != nil || !c.deliverBatch(ctx):
			wait.For(ctx, courierRetry)
		}
	}
}

// deliverBatch delivers under the cursor's lease, and reports whether it got anywhere.
func (c *courier) deliverBatch(ctx context.Context) bool {
	store := c.engine.store
	ctx, lost := context.WithCancel(ctx)
	defer lost()
	var renewed atomic.Pointer[time.Time]
	renew := func() {
		begun, hold := time.Now(), store.RenewCursor
		if renewed.Load() == nil {
			hold = store.HoldCursor
		}
		if held, err := hold(ctx, c.key, c.holder, c.delivered.Load()); err != nil || !held {
			lost()
		} else {
			renewed.Store(&begun)
		}
	}
	if renew(); renewed.Load() == nil {
		return false
	}
	// A process that was paused past the lease may have lost the cursor to another.
	fence := func(context.Context) error {
		for ctx.Err() == nil && time.Since(*renewed.Load()) > sureLease(store) {
			renew()
		}
		return ctx.Err()
	}
	endHeartbeat := every(store.LeaseTime()/4, renew)
	// Another process may have moved the cursor before this one held it.
	deliveries, next, err := store.Undelivered(ctx, c.key, c.scanned.Load())
	for _, d := range deliveries {
		if err = c.deliver(ctx, d, fence); err != nil {
			break
		}
		c.delivered.Store(d.Event.Sequence)
	}
	if err == nil {
		c.delivered.Store(next)
	}
	endHeartbeat()
	return store.ReleaseCursor(context.WithoutCancel(ctx), c.key, c.holder, c.delivered.Load()) == nil && err == nil
}

// deliver hands one event over. An error means that it must be delivered again.
func (c *courier) deliver(ctx context.Context, d Delivery, fence func(context.Context) error) error {
	s := c.latest.Load()
	if !api.MatchEvent(s.spec.Events, d.Event.Type) {
		return nil
	}
	if err := fence(ctx); err != nil {
		return err
	}
	if c.plugin != s.plugin {
		c.closeSession()
		c.plugin, c.session = s.plugin, s.plugin.Open()
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	j := &journal{
		redact: c.engine.redact, failed: fail,
		write: func(ctx context.Context, change *Change) error { return c.engine.store.Aside(ctx, d.Run.ID, change) },
	}
	d.Run.CallID = fmt.Sprintf("%s.%s", d.Event.ID, s.spec.Name)
	call := api.Call{Kind: api.KindEvent, Name: s.spec.Name, Input: event.Marshal(d.View.Apply(d.Event)), Run: d.Run}
	for attempt := 0; ; attempt++ {
		host := &callHost{plugin: s.plugin, callID: d.Run.CallID, unrecorded: true, states: c.engine.store, journal: j, run: d.Run, fence: fence}
		_, err := c.session.Call(ctx, call, host)
		if err == nil || ctx.Err() != nil {
			break
		}
		if attempt == len(deliveryPauses) {
			j.note(event.New(event.SubscriberFailed, event.Failure{
				Plugin: s.plugin.Name, Name: s.spec.Name, Error: cut(err.Error(), maxEventBytes), Stack: StackOf(err), Sequence: d.Event.Sequence,
			}))
			break
		}
		wait.For(ctx, deliveryPauses[attempt])
	}
	j.close()
	return context.Cause(ctx)
}

func (c *courier) closeSession() {
	if c.session != nil {
		c.session.Close()
	}
}
