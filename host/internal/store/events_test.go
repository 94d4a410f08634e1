package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

const watcher = "watcher"

// submitWatched queues a run that has watcher as a subscriber.
func submitWatched(t testing.TB, s *Store, conversation string) string {
	t.Helper()
	sub := submission(conversation)
	sub.Subscriptions = []run.Subscription{{Subscriber: watcher}}
	_, err := s.Submit(t.Context(), sub)
	must(t, err)
	return sub.Run.ID
}

// reader returns the ids of the events after a cursor, and the next cursor.
type reader func(after int64) (ids []string, next int64, err error)

func pager(t testing.TB, s *Store, q event.Query) reader {
	return func(after int64) (ids []string, next int64, err error) {
		q.After = after
		page, err := s.Events(t.Context(), q)
		for _, e := range page.Events {
			ids = append(ids, e.ID)
		}
		return ids, page.Next, err
	}
}

// follow reads until it finds nothing new although the writers had finished.
func follow(t testing.TB, read reader, finished func() bool) (all []string) {
	for after := int64(0); ; {
		last := finished()
		ids, next, err := read(after)
		if err != nil {
			t.Error(err)
		}
		if all, after = append(all, ids...), next; err != nil || last && len(ids) == 0 {
			return all
		}
	}
}

func TestCursorSkipsNoEventUnderConcurrentWriters(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		const seed, writers, commits = 1, 8, 60
		stores := []*Store{open(), open()}
		var leases []run.Lease
		for i := range writers {
			leases = append(leases, claim(t, stores[i%2], submitWatched(t, stores[i%2], fmt.Sprint(i))).Lease)
		}
		readers := map[string]reader{
			"all":         pager(t, stores[0], event.Query{}),
			"small pages": pager(t, stores[1], event.Query{Limit: 3}),
			"one run":     pager(t, stores[0], event.Query{RunID: leases[1].RunID, Limit: 2}),
			"subscriber": func(after int64) (ids []string, next int64, err error) {
				due, next, err := stores[1].Undelivered(t.Context(), watcher, after)
				for _, d := range due {
					ids = append(ids, d.Event.ID)
				}
				return ids, next, err
			},
		}
		var (
			writing, reading sync.WaitGroup
			finished         atomic.Bool
			written          atomic.Int64
		)
		for name, read := range readers {
			reading.Go(func() {
				live := follow(t, read, finished.Load)
				if settled := follow(t, read, finished.Load); !slices.Equal(live, settled) {
					t.Errorf("reader %q got %d events while they were written, and %d afterwards", name, len(live), len(settled))
				}
			})
		}
		for i, lease := range leases {
			writing.Go(func() {
				rng := rand.New(rand.NewPCG(seed, uint64(i)))
				for range commits {
					var c run.Change
					for range 1 + rng.IntN(4) {
						c.Events = append(c.Events, event.New(event.ModelDelta, event.Model{}))
					}
					// Some writes take sequences and are then rolled back.
					doomed := rng.IntN(5) == 0
					if doomed {
						_ = stores[i%2].update(t.Context(), logged(lease.RunID, "undone", func(*tx) error { return errors.ErrUnsupported }))
					} else if _, err := stores[i%2].Commit(t.Context(), lease, &c); err != nil {
						t.Error(err)
					} else {
						written.Add(int64(len(c.Events)))
					}
				}
			})
		}
		writing.Wait()
		finished.Store(true)
		reading.Wait()
		if got, want := len(follow(t, readers["all"], finished.Load)), writers+int(written.Load()); got != want {
			t.Errorf("the log has %d events, want %d", got, want)
		}
	})
}

func TestSequenceDoesNotRestartAfterDeletion(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		submit(t, s, "c")
		submit(t, s, "c")
		must(t, s.DeleteConversation(t.Context(), "c"))
		must(t, s.Close())

		s = open()
		submit(t, s, "c")
		if page, err := s.Events(t.Context(), event.Query{After: 2}); err != nil || len(page.Events) != 1 || page.Events[0].Sequence != 3 {
			t.Errorf("a reader that was up to date got %+v (error: %v)", page, err)
		}
		if _, err := s.Events(t.Context(), event.Query{After: 1}); !errors.Is(err, event.ErrGone) {
			t.Errorf("a reader that missed a deleted event got %v", err)
		}
	})
}
