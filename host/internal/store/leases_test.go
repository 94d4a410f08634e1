package store

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// setLeases makes every lease that is held lapse, or last, whatever the clock says.
func setLeases(t testing.TB, s *Store, lapsed bool) {
	t.Helper()
	until := "4611686018427387904"
	if lapsed {
		until = "1"
	}
	execute(t, s, `UPDATE runs SET lease_until = `+until+` WHERE status = 'running'`)
	execute(t, s, `UPDATE cursors SET lease_until = `+until+` WHERE holder <> ''`)
}

func expectClaimable(t testing.TB, s *Store, want ...string) {
	t.Helper()
	if got, err := s.Claimable(t.Context(), 100); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v are claimable, want %v (error: %v)", got, want, err)
	}
}

func TestOldEpochWritesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		id := submit(t, s, "c")
		old := claim(t, s, id)
		commit(t, s, old.Lease, run.Change{Checkpoint: &run.Checkpoint{OpenCall: "call", Effects: []string{"POST a"}}})
		setLeases(t, s, false)
		if _, err := s.Claim(t.Context(), id); !errors.Is(err, run.ErrNotClaimable) {
			t.Fatalf("a claim under a live lease gave %v", err)
		}

		setLeases(t, s, true)
		heir := claim(t, s, id)
		if heir.Lease.Epoch <= old.Lease.Epoch || heir.Checkpoint.OpenCall != "call" || !slices.Equal(heir.Checkpoint.Effects, []string{"POST a"}) {
			t.Errorf("after %+v the heir got %+v and %+v", old.Lease, heir.Lease, heir.Checkpoint)
		}
		before, err := s.Head(t.Context())
		must(t, err)
		_, err = s.Commit(t.Context(), old.Lease, &run.Change{
			Events:   []event.Draft{event.New(event.RunCompleted, event.Outcome{})},
			Messages: []loop.Message{{Role: loop.RoleUser, Content: api.Text("late")}},
			Write:    &run.StateWrite{Space: space, Key: "k", Value: json.RawMessage("1")},
			Settle:   &run.Settlement{Status: run.Completed},
		})
		if !errors.Is(err, run.ErrLeaseLost) {
			t.Errorf("the old worker's commit gave %v", err)
		}
		after, err := s.Head(t.Context())
		must(t, err)
		history, err := s.History(t.Context(), "c")
		must(t, err)
		if entry := get(t, s, space); after != before || len(history) > 0 || entry.Version != 0 {
			t.Errorf("it left %d events, %d messages and %+v", after-before, len(history), entry)
		}

		commit(t, s, heir.Lease, run.Change{Settle: &run.Settlement{Status: run.Completed}})
		if _, err := s.Commit(t.Context(), heir.Lease, &run.Change{}); !errors.Is(err, run.ErrLeaseLost) {
			t.Errorf("a heartbeat after the end gave %v", err)
		}
	})
}

func TestLapsedLeaseIsRenewedIfNobodyTookIt(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		id := submit(t, s, "c")
		c := claim(t, s, id)
		setLeases(t, s, true)
		if r, err := s.Run(t.Context(), id); err != nil || !r.Orphaned {
			t.Errorf("want an orphan, got %+v (error: %v)", r, err)
		}
		commit(t, s, c.Lease, run.Change{})
		if until, err := scanValue[int64](s.read.row(`SELECT lease_until FROM runs`)); err != nil || until <= micros(c.Run.CreatedAt.Add(s.LeaseTime())) {
			t.Errorf("the lease lasts until %d (error: %v)", until, err)
		}
	})
}

func TestOneOfManyClaimsWins(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		stores := []*Store{open(), open()}
		id := submit(t, stores[0], "c")
		var won atomic.Int32
		var wg sync.WaitGroup
		for i := range 16 {
			wg.Go(func() {
				if _, err := stores[i%2].Claim(t.Context(), id); err == nil {
					won.Add(1)
				} else if !errors.Is(err, run.ErrNotClaimable) {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if won.Load() != 1 {
			t.Errorf("%d claims won", won.Load())
		}
	})
}

func TestServerClaimsTheFirstOfEachConversationAndWhatIsStopped(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		first, second, third, other := submit(t, s, "c"), submit(t, s, "c"), submit(t, s, "c"), submit(t, s, "d")
		oneShot := submission("e")
		oneShot.Run.OneShot = true
		_, err := s.Submit(t.Context(), oneShot)
		must(t, err)
		expectClaimable(t, s, first, other)
		if _, err := s.Claim(t.Context(), second); !errors.Is(err, run.ErrNotClaimable) {
			t.Errorf("a claim out of turn gave %v", err)
		}

		must(t, s.RequestStop(t.Context(), third))
		must(t, s.RequestStop(t.Context(), oneShot.Run.ID))
		expectClaimable(t, s, first, third, other, oneShot.Run.ID)

		commit(t, s, claim(t, s, first).Lease, run.Change{Settle: &run.Settlement{Status: run.Failed}})
		expectClaimable(t, s, second, third, other, oneShot.Run.ID)
	})
}

func TestStopOnTheWayToWaitingIsNotLost(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		id := submit(t, s, "c")
		lease := claim(t, s, id).Lease
		must(t, s.RequestStop(t.Context(), id))
		commit(t, s, lease, run.Change{
			Approval: &run.Approval{ID: "apr_1", RunID: id, Kind: run.ApproveCall, Status: run.ApprovalPending, Input: json.RawMessage("{}")},
			Settle:   &run.Settlement{Status: run.Waiting},
		})
		if a, err := s.Approval(t.Context(), "apr_1"); err != nil || a.Status != run.ApprovalCancelled {
			t.Errorf("the approval is %s (error: %v)", a.Status, err)
		}
		if !claim(t, s, id).Stop {
			t.Error("the next worker is not told to stop")
		}
	})
}

func TestCursorHasOneHolderAndNeverGoesBack(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		lease := claim(t, s, submitWatched(t, s, "c")).Lease
		for range 4 {
			commit(t, s, lease, run.Change{Events: []event.Draft{event.New(event.ModelDelta, event.Model{})}})
		}
		hold := func(holder string, sequence int64, want bool) {
			t.Helper()
			if held, err := s.HoldCursor(t.Context(), watcher, holder, sequence); err != nil || held != want {
				t.Fatalf("%s holds the cursor: %t (error: %v)", holder, held, err)
			}
		}
		hold("old", 2, true)
		setLeases(t, s, false)
		hold("heir", 5, false)
		setLeases(t, s, true)
		hold("heir", 0, true)
		setLeases(t, s, false)
		must(t, s.ReleaseCursor(t.Context(), watcher, "old", 5))
		hold("old", 5, false)
		if due, _, err := s.Undelivered(t.Context(), watcher, 0); err != nil || len(due) != 3 || due[0].Event.Sequence != 3 {
			t.Errorf("want events 3 to 5, got %+v (error: %v)", due, err)
		}
	})
}
