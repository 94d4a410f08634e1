package run_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// stalling is the store of a process that can be paused: its holds on a cursor then wait.
type stalling struct {
	*store.Store
	paused sync.RWMutex
}

func (*stalling) LeaseTime() time.Duration { return 200 * time.Millisecond }

func (s *stalling) HoldCursor(ctx context.Context, subscriber, holder string, sequence int64) (bool, error) {
	s.paused.RLock()
	defer s.paused.RUnlock()
	return s.Store.HoldCursor(ctx, subscriber, holder, sequence)
}

func (s *stalling) RenewCursor(ctx context.Context, subscriber, holder string, sequence int64) (bool, error) {
	s.paused.RLock()
	defer s.paused.RUnlock()
	return s.Store.RenewCursor(ctx, subscriber, holder, sequence)
}

// listening returns an agent whose subscriber calls hear for each event.
func listening(t *testing.T, hear func()) *run.Agent {
	t.Helper()
	calls := &bed{tool: func(context.Context, run.Host) error { hear(); return nil }}
	manifest := api.Manifest{Tools: []api.Tool{{Name: "act"}}, Subscribers: []api.Subscriber{{Name: "ear"}}}
	plugin := &run.Plugin{ID: "p", Name: "p", Manifest: manifest, Open: func() run.Session { return session{calls} }}
	agent, err := run.Compose(run.Blueprint{Definition: api.Agent{Name: "a"}, Plugins: []*run.Plugin{plugin}})
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

func emptyJournal(t *testing.T) *store.Store {
	t.Helper()
	journal, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = journal.Close() })
	return journal
}

// addEvents leaves events for the subscriber, and delivers none.
func addEvents(t *testing.T, journal *store.Store, n int) {
	t.Helper()
	submitter := run.NewEngine(journal, &bed{}, run.Limits{}, event.Redactor{})
	submitter.Close()
	for range n {
		if _, err := submitter.Submit(t.Context(), listening(t, nil), run.Request{Setup: run.Setup{Content: api.Text("Go.")}}); err != nil {
			t.Fatal(err)
		}
	}
}

// cutOff is a store that is away when a cursor is first released.
type cutOff struct {
	*store.Store
	back atomic.Bool
}

func (s *cutOff) ReleaseCursor(ctx context.Context, subscriber, holder string, sequence int64) error {
	if !s.back.Swap(true) {
		return run.ErrUnavailable
	}
	return s.Store.ReleaseCursor(ctx, subscriber, holder, sequence)
}

func TestACourierGoesOnAfterAnOutageFromWhereItWas(t *testing.T) {
	t.Parallel()
	journal := emptyJournal(t)
	addEvents(t, journal, 3)
	var heard atomic.Int64
	engine := run.NewEngine(&cutOff{Store: journal}, &bed{}, run.Limits{}, event.Redactor{})
	defer engine.Close()
	engine.Subscribe(listening(t, func() { heard.Add(1) }))
	if engine.Drain(t.Context()); heard.Load() != 3 {
		t.Errorf("3 events were delivered %d times", heard.Load())
	}
}

func TestAPausedCourierRepeatsNothingThatAnotherHasDelivered(t *testing.T) {
	t.Parallel()
	const events = 3
	journal := emptyJournal(t)
	addEvents(t, journal, events)

	var byFirst, bySecond atomic.Int64
	stalled, paused, continued := &stalling{Store: journal}, make(chan struct{}), make(chan struct{})
	first := run.NewEngine(stalled, &bed{}, run.Limits{}, event.Redactor{})
	defer first.Close()
	first.Subscribe(listening(t, func() {
		if byFirst.Add(1) == 1 {
			stalled.paused.Lock()
			defer stalled.paused.Unlock()
			close(paused)
			<-continued
		}
	}))
	<-paused

	// The other takes the cursor once the lease has lapsed, delivers all, and gives the cursor up.
	second := run.NewEngine(journal, &bed{}, run.Limits{}, event.Redactor{})
	second.Subscribe(listening(t, func() { bySecond.Add(1) }))
	second.Drain(t.Context())
	second.Close()

	close(continued)
	// A new event shows when the first is past its old batch.
	heard := make(chan struct{})
	first.Subscribe(listening(t, func() {
		if byFirst.Add(1) == 2 {
			close(heard)
		}
	}))
	addEvents(t, journal, 1)
	<-heard
	first.Drain(t.Context())
	if byFirst.Load() != 2 || bySecond.Load() != events {
		t.Errorf("the paused courier delivered %d events and the other %d, want 2 and %d", byFirst.Load(), bySecond.Load(), events)
	}
}
