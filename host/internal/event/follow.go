package event

import (
	"context"
	"errors"
	"iter"
	"sync"

	"foundry/sdk/api"
)

// ErrGone means that events after the cursor have been deleted by retention.
var ErrGone = errors.New("the cursor is older than the oldest kept event")

// Query selects events. Fields that are empty select everything.
type Query struct {
	After          int64
	RunID          string
	ConversationID string
	Categories     []string
	Owner          string
	Limit          int
}

// Page is the answer to a [Query].
type Page struct {
	Events []api.Event `json:"events"`
	// Next is the cursor to go on from. It also passes the events that were not selected.
	Next int64 `json:"next"`
}

// Log is the ordered store of events.
type Log interface {
	Events(ctx context.Context, q Query) (Page, error)
	// Changed returns a channel that closes at the next commit, in any process.
	Changed() <-chan struct{}
}

// Follow yields the events that match q, and then each new one, until the context
// ends. A reader holds only its cursor, so a slow one blocks nobody and loses nothing.
func Follow(ctx context.Context, log Log, q Query) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		for {
			changed := log.Changed()
			page, err := log.Events(ctx, q)
			if err != nil {
				yield(api.Event{}, err)
				return
			}
			for _, e := range page.Events {
				if !yield(e, nil) {
					return
				}
			}
			q.After = page.Next
			if len(page.Events) > 0 {
				continue
			}
			select {
			case <-changed:
			case <-ctx.Done():
				yield(api.Event{}, context.Cause(ctx))
				return
			}
		}
	}
}

// Signal wakes every waiter at once. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Wait returns a channel that closes at the next Notify.
func (s *Signal) Wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify wakes all who wait.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
