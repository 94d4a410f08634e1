package event

import (
	"context"
	"errors"
	"sync"
	"time"

	"foundry/sdk/api"
)

// ErrGone means that a cursor is from before the oldest kept event, or from another store.
var ErrGone = errors.New("the cursor is not within the events that are kept; read the state afresh, and start again without it")

// retryInterval is how long a follower waits after it could not read the log.
const retryInterval = 250 * time.Millisecond

// Query selects events. Fields that are empty select everything.
type Query struct {
	After int64
	RunID string
	// RootRunID selects a run and all its subagents.
	RootRunID      string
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
	// More is set if the page was cut short.
	More bool `json:"-"`
	// Scopes has one for each event.
	Scopes []Scope `json:"-"`
}

// Scope is what a [Query] selects by that an event does not hold.
type Scope struct{ RootRunID, Owner string }

// Log is the ordered store of events.
type Log interface {
	Events(ctx context.Context, q Query) (Page, error)
	// Changed returns a channel that closes at the next commit, in any process.
	Changed() <-chan struct{}
}

// Follow hands over the events that match q, and then each new one. Once the context
// ends it catches up and returns. A reader holds only its cursor, so a slow one
// blocks nobody and loses nothing. While the log cannot be read it keeps trying, and
// calls failed once for each such spell.
func Follow(ctx context.Context, log Log, q Query, take func(api.Event), failed func(error)) error {
	for failing := false; ; {
		changed, last := log.Changed(), ctx.Err() != nil
		err := CatchUp(context.WithoutCancel(ctx), log, &q, take)
		if last {
			return err
		}
		var retry <-chan time.Time
		if err != nil {
			if changed, retry = nil, time.After(retryInterval); !failing {
				failed(err)
			}
		}
		failing = err != nil
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// CatchUp hands over the events that match q so far, and moves q past them. If its
// cursor is gone, it goes on from the oldest event.
func CatchUp(ctx context.Context, log Log, q *Query, take func(api.Event)) error {
	for {
		page, err := log.Events(ctx, *q)
		if errors.Is(err, ErrGone) {
			q.After = 0
			continue
		}
		if err != nil {
			return err
		}
		for _, e := range page.Events {
			take(e)
		}
		if q.After = page.Next; len(page.Events) == 0 {
			return nil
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
