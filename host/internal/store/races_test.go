package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/guidance"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/sdk/api"
)

// rounds is how often a race is run, since either side may win it.
const rounds = 12

// rivals is two stores on one database.
type rivals [2]*Store

func onRivals(t *testing.T, test func(t *testing.T, r rivals)) {
	onBoth(t, func(t *testing.T, open func() *Store) { test(t, rivals{open(), open()}) })
}

// race makes n calls at once, on the two stores in turn, and counts those that succeed.
// The others must lose in a way that lost accepts.
func (r rivals) race(t *testing.T, n int, lost func(error) bool, call func(i int, s *Store) error) (won int) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = call(i, r[i%2]) })
	}
	wg.Wait()
	for _, err := range errs {
		if err == nil {
			won++
		} else if lost == nil || !lost(err) {
			t.Fatal(err)
		}
	}
	return won
}

func is(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }

func isConflict(err error) bool {
	_, ok := errors.AsType[*run.ConflictError](err)
	return ok
}

func errOf[T any](_ T, err error) error { return err }

// got is the result of a call that is not expected to fail.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func rowsOf(s *Store, from string) int {
	return got(scanValue[int](s.read.row(`SELECT COUNT(*) FROM ` + from)))
}

func settled(status run.Status) run.Change {
	return run.Change{Settle: &run.Settlement{Status: status}}
}

// asking is the change that leaves a run waiting for a new approval.
func asking(r run.Run) run.Change {
	c := settled(run.Waiting)
	c.Approval = &run.Approval{
		ID: ids.New("apr"), RunID: r.RootRunID, ConversationID: r.ConversationID, CallID: "call", Tool: "pay", Kind: run.ApproveCall,
		CanAllowAlways: true, Status: run.ApprovalPending, Version: 1, Input: json.RawMessage("{}"),
	}
	if r.ParentRunID != "" {
		c.Approval.SubagentRunID = r.ID
	}
	return c
}

// waiting submits a run, and leaves it waiting for an approval.
func waiting(t testing.TB, s *Store, conversation string) (runID, approvalID string) {
	c := claim(t, s, submit(t, s, conversation))
	change := asking(c.Run)
	commit(t, s, c.Lease, change)
	return c.Run.ID, change.Approval.ID
}

func delegate(t testing.TB, s *Store, parent run.Claim) run.Claim {
	sub := submission(ids.New("cnv"))
	sub.Run.ParentRunID, sub.Run.RootRunID, sub.ParentConversationID = parent.Run.ID, parent.Run.RootRunID, parent.Run.ConversationID
	return got(s.ClaimChild(t.Context(), parent.Lease, got(s.Submit(t.Context(), sub)).ID))
}

func TestOneOfManyDecisionsCounts(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range rounds {
			id, approval := waiting(t, r[0], fmt.Sprint(round))
			expect(t, "decisions", r.race(t, 4, isConflict, func(_ int, s *Store) error {
				return errOf(s.Decide(t.Context(), approval, run.Decision{Verdict: run.AllowOnce}))
			}), 1)
			expect(t, "status", got(r[1].Run(t.Context(), id)).Status, run.Queued)
		}
		expect(t, "events", rowsOf(r[0], `events WHERE type = 'approval.resolved'`), rounds)
	})
}

func TestStopThatRacesAWaitIsNotLost(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range rounds {
			parent := claim(t, r[0], submit(t, r[0], fmt.Sprint(round)))
			child := delegate(t, r[0], parent)
			r.race(t, 2, nil, func(i int, s *Store) error {
				if i == 0 {
					return s.RequestStop(t.Context(), parent.Run.ID)
				}
				return errOf(s.Commit(t.Context(), child.Lease, new(asking(child.Run))))
			})
		}
		expect(t, "waiting runs", rowsOf(r[0], `runs WHERE status = 'waiting' OR stop = 0`), 0)
		expect(t, "pending approvals", rowsOf(r[0], `approvals WHERE status = 'pending'`), 0)
	})
}

func TestParentWakesThoughItsChildIsDecidedAsItSettles(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range 2 * rounds {
			parent := claim(t, r[0], submit(t, r[0], fmt.Sprint(round)))
			child := delegate(t, r[0], parent)
			ask := asking(child.Run)
			commit(t, r[0], child.Lease, ask)
			r.race(t, 2, nil, func(i int, s *Store) error {
				if i == 0 {
					return errOf(s.Decide(t.Context(), ask.Approval.ID, run.Decision{Verdict: run.Deny}))
				}
				return errOf(s.Commit(t.Context(), parent.Lease, new(settled(run.Waiting))))
			})
		}
		expect(t, "runs that are not queued", rowsOf(r[0], `runs WHERE status <> 'queued'`), 0)
	})
}

func TestConversationRunsOneAtATimeInOrder(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		r.race(t, 8, nil, func(_ int, s *Store) error { return errOf(s.Submit(t.Context(), submission("c"))) })
		queue := got(r[0].RunsOf(t.Context(), "c"))
		for i, e := range got(r[1].Events(t.Context(), event.Query{})).Events {
			expect(t, "the run that was queued next", e.RunID, queue[i])
		}
		for next := range queue {
			claims := make([]run.Claim, len(queue))
			expect(t, "claims", r.race(t, len(queue), is(run.ErrNotClaimable), func(i int, s *Store) (err error) {
				claims[i], err = s.Claim(t.Context(), queue[i])
				return err
			}), 1)
			commit(t, r[0], claims[next].Lease, settled(run.Completed))
		}
	})
}

func TestRepeatsOfARequestMakeOneRun(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for name, mark := range map[string]func(sub *run.Submission, key string){
			"key":     func(sub *run.Submission, key string) { sub.IdempotencyKey = key },
			"receipt": func(sub *run.Submission, key string) { sub.Trigger = event.Receipt{Name: "a", EventID: key} },
			"digest": func(sub *run.Submission, key string) {
				sub.Trigger = event.Receipt{Name: "b", EventID: sub.Run.ID, Digest: key}
			},
		} {
			for round := range rounds {
				var runs [4]run.Run
				r.race(t, len(runs), nil, func(i int, s *Store) (err error) {
					sub := submission(ids.New("cnv"))
					mark(&sub, fmt.Sprint(round))
					runs[i], err = s.Submit(t.Context(), sub)
					return err
				})
				for _, one := range runs {
					expect(t, name, one.ID, runs[0].ID)
				}
			}
		}
		expect(t, "conversations", rowsOf(r[0], `conversations`), 3*rounds)
	})
}

func TestSharedStateAndGuidanceLoseNoWrite(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		const n = 4
		var claims [n]run.Claim
		for i := range claims {
			claims[i] = claim(t, r[0], submit(t, r[0], fmt.Sprint(i)))
		}
		shared, history := run.Space{Plugin: "p", Scope: api.ScopeInstance, ID: "agent"}, guidance.Space{Plugin: "p", Scope: api.ScopeInstance, ID: "agent"}
		errLost := errors.New("another came first")
		for round := range rounds {
			version := get(t, r[0], shared).Version
			expect(t, "writes of state", r.race(t, n, is(errLost), func(i int, s *Store) error {
				w := &run.StateWrite{Space: shared, Key: "k", Value: json.RawMessage(strconv.Itoa(i)), IfVersion: &version}
				if _, err := s.Commit(t.Context(), claims[i].Lease, &run.Change{Write: w}); err != nil || w.Refusal == nil {
					return err
				}
				return errLost
			}), 1)
			expect(t, "writes of guidance", r.race(t, n, is(errLost), func(i int, s *Store) error {
				w := &guidance.Write{Space: history, After: 2 * round, Entries: []json.RawMessage{[]byte("1"), []byte("2")}, Conversation: fmt.Sprint(i)}
				if err := s.WriteGuidance(t.Context(), claims[i].Run.ID, w); err != nil || !w.Lost {
					return err
				}
				return errLost
			}), 1)
		}
		expect(t, "entries", len(got(r[1].GuidanceEntries(t.Context(), history, 0))), 2*rounds)
	})
}

func timetable(id string) schedule.Schedule {
	return schedule.Schedule{ID: id, Source: "api", InstanceID: "agent", NextAt: time.UnixMicro(1000).UTC()}
}

func TestScheduleStepsOnceAndKeepsItsQuota(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range rounds {
			expect(t, "schedules added", r.race(t, 4, isConflict, func(_ int, s *Store) error {
				return errOf(s.AddSchedule(t.Context(), timetable(ids.New("sch")), Quota{Max: round + 1}))
			}), 1)
			due := got(r[0].DueSchedules(t.Context(), time.Now(), 10))[0]
			expect(t, "steps", r.race(t, 4, is(schedule.ErrStale), func(_ int, s *Store) error {
				sub := submission(ids.New("cnv"))
				sub.Trigger = schedule.Step{ID: due.ID, Version: due.Version, Next: time.Now().Add(time.Hour)}
				return errOf(s.Submit(t.Context(), sub))
			}), 1)
		}
		expect(t, "runs", rowsOf(r[0], `runs`), rounds)
		expect(t, "schedules that fired once", rowsOf(r[0], `schedules WHERE fired = 1`), rounds)
	})
}

func TestDeletionLeavesTheRecordsOfANewRun(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		module := run.Record{Kind: run.RecordModule, Hash: "module", Body: make([]byte, 2*smallRecord)}
		start := func(s *Store, conversation int) error {
			sub := submission(fmt.Sprint(conversation))
			sub.Modules = []run.Record{module}
			return errOf(s.Submit(t.Context(), sub))
		}
		must(t, start(r[0], 0))
		for round := range 2 * rounds {
			r.race(t, 2, nil, func(i int, s *Store) error {
				if i == 0 {
					return start(s, round+1)
				}
				return s.DeleteConversation(t.Context(), fmt.Sprint(round))
			})
			must(t, errOf(r[0].Record(t.Context(), module.Hash)))
		}
		must(t, start(r[0], 2*rounds+1))
		r.race(t, 2, nil, func(i int, s *Store) error { return s.DeleteConversation(t.Context(), fmt.Sprint(2*rounds+i)) })
		expect(t, "records that outlive their runs", rowsOf(r[0], `records`), 0)
	})
}

// age makes every conversation, and every run that is over, an hour older.
func age(t testing.TB, s *Store) {
	execute(t, s, `UPDATE conversations SET updated_at = updated_at - 3600000000`)
	execute(t, s, `UPDATE runs SET finished_at = finished_at - 3600000000 WHERE finished_at > 0`)
}

func TestPruneTakesNoRunThatWasAccepted(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range rounds {
			conversation := got(r[0].CreateConversation(t.Context(), Conversation{ID: fmt.Sprint(round), InstanceID: "agent"}))
			age(t, r[0])
			r.race(t, 2, nil, func(i int, s *Store) error {
				if i == 0 {
					return errOf(s.Prune(t.Context(), time.Minute, 0))
				}
				return errOf(s.Submit(t.Context(), submission(conversation.ID)))
			})
		}
		expect(t, "runs", rowsOf(r[0], `runs`), rounds)
	})
}

func TestQueueTakesNoMoreThanItsBound(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range rounds {
			expect(t, "runs admitted", r.race(t, 6, is(run.ErrQueueFull), func(_ int, s *Store) error {
				sub := submission(ids.New("cnv"))
				sub.MaxQueued = round + 1
				return errOf(s.Submit(t.Context(), sub))
			}), 1)
		}
	})
}

// deliver completes a run whose end is delivered to the target "hook".
func deliver(t testing.TB, s *Store, conversation string) (runID string) {
	sub := submission(conversation)
	sub.Recipients = map[string][]string{"hook": {event.RunCompleted}}
	end := settled(run.Completed)
	end.Events = []event.Draft{event.New(event.RunCompleted, event.Outcome{})}
	commit(t, s, claim(t, s, got(s.Submit(t.Context(), sub)).ID).Lease, end)
	return sub.Run.ID
}

func TestDeliveriesHooksAndChangesGoToOneTaker(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		for round := range rounds {
			conversation := fmt.Sprint(round)
			id := deliver(t, r[0], conversation)
			expect(t, "claims of a delivery", r.race(t, 4, is(run.ErrNotFound), func(_ int, s *Store) error { return errOf(s.ClaimDelivery(t.Context(), "hook")) }), 1)
			must(t, r[0].WriteGuidance(t.Context(), id, &guidance.Write{Conversation: conversation, Owed: true}))
			expect(t, "takers of hooks", r.race(t, 4, is(run.ErrNotFound), func(_ int, s *Store) error {
				if taken, err := s.TakeOwedHooks(t.Context()); err != nil || len(taken) > 0 {
					return err
				}
				return run.ErrNotFound
			}), 1)
			must(t, r[0].DeleteConversation(t.Context(), conversation))
			r.race(t, 4, nil, func(_ int, s *Store) error {
				return errOf(s.ChangeInstance(t.Context(), Instance{ID: "i"}, func(i *Instance) error {
					i.Plugins = append(i.Plugins, "p")
					return nil
				}))
			})
		}
		expect(t, "changes of an instance", len(got(r[0].Instance(t.Context(), "i")).Plugins), 4*rounds)
	})
}

func TestAnotherStoresEventsAreAnnounced(t *testing.T) {
	onRivals(t, func(t *testing.T, r rivals) {
		changed := r[1].Changed()
		submit(t, r[0], "c")
		<-changed
		expect(t, "head", got(r[1].Head(t.Context())), 1)
	})
}
