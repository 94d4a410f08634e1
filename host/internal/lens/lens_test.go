package lens

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) Lenses {
	t.Helper()
	s, err := store.Open(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return Lenses{Store: s, Current: func(r run.Run) run.Run { return r }}
}

// write stores a run with these events, and leaves it with a status.
func (l Lenses) write(conversation string, status run.Status, events ...event.Draft) (string, error) {
	ctx, id := context.Background(), ids.Timed("run")
	_, err := l.Store.Submit(ctx, run.Submission{
		Run:   run.Run{ID: id, ConversationID: conversation, InstanceID: "agent", Agent: "agent", OneShot: true, CreatedAt: time.Now()},
		Event: event.New(event.RunQueued, event.Run{}),
	})
	if err != nil {
		return "", err
	}
	claim, err := l.Store.Claim(ctx, id)
	if status.Final() {
		events = append(slices.Clip(events), event.New("run."+string(status), event.Outcome{}))
	}
	if err == nil {
		_, err = l.Store.Commit(ctx, claim.Lease, &run.Change{Events: events, Settle: &run.Settlement{Status: status}})
	}
	return id, err
}

func calls(n int) (events []event.Draft) {
	for i := range n {
		call := event.Tool{CallID: fmt.Sprint("call_", i), Tool: "add", Plugin: "kit", DurationMS: 1}
		events = append(events, event.New(event.ToolStarted, call), event.New(event.ToolCompleted, call))
	}
	return events
}

func TestWhatACrashCutOffIsCountedOnce(t *testing.T) {
	t.Parallel()
	l := open(t)
	again, script := event.Tool{CallID: "a", Tool: "read"}, event.Tool{CallID: "b", Tool: "execute_tools"}
	resumed := event.New(event.RunResumed, event.Run{})
	id, err := l.write("c", run.Completed,
		event.New(event.ModelStarted, event.Model{Turn: 1}), resumed,
		event.New(event.ToolStarted, again), resumed, event.New(event.ToolStarted, again), event.New(event.ToolCompleted, again),
		event.New(event.ToolStarted, script), event.New(event.ToolStarted, event.Tool{CallID: "c", ParentCallID: "b", Tool: "pay"}), resumed,
		event.New(event.ToolFailed, event.Tool{CallID: "b", Tool: "execute_tools", Reason: event.ReasonInterrupted}),
		event.New(event.ToolFailed, event.Tool{CallID: "d", Tool: "pay", Reason: event.ReasonDenied, Denial: "from a newer host"}))
	must(t, err)

	s, err := l.Summary(t.Context(), Viewer{}, id)
	must(t, err)
	if got := fmt.Sprint(s.Calls.ByOutcome, s.Receipt); got != "map[completed:1 denied:1 interrupted:2] {3 map[] 0 1}" || s.Usage != nil || s.Latency.ModelMS != nil {
		t.Errorf("got %s from %+v", got, s)
	}
	c, err := l.Compare(t.Context(), Viewer{}, id, id, Criteria{})
	if must(t, err); c.Left.Eligible || c.Quality.Winner != "none" {
		t.Errorf("a run with a call in doubt may win: %+v", c)
	}
}

func TestLongRunsAndConversationsAreCutAndSaySo(t *testing.T) {
	t.Parallel()
	l := open(t)
	for range recentRuns {
		_, err := l.write("c", run.Failed)
		must(t, err)
	}
	id, err := l.write("c", run.Completed, calls(tracePage+1)...)
	must(t, err)

	o, err := l.Overview(t.Context(), Viewer{}, "c")
	if must(t, err); !o.Partial || o.Counts.Recent != recentRuns || o.Counts.Completed != 1 || o.Latest.RunID != id {
		t.Errorf("the overview: %+v", o)
	}
	first, err := l.Trace(t.Context(), Viewer{}, id, 0)
	must(t, err)
	second, err := l.Trace(t.Context(), Viewer{}, id, first.Next)
	if must(t, err); len(first.Calls) != tracePage || first.Partial || len(second.Calls) != 1 || second.Calls[0].Number != tracePage+1 || second.Next != 0 {
		t.Errorf("the second page: %+v", second)
	}
	tail, err := l.timeline(t.Context(), run.Run{ID: id}, 4, noTexts)
	if must(t, err); !tail.Partial || len(tail.Steps) != 2 || !tail.Steps[0].Began {
		t.Errorf("the tail: %+v", tail)
	}
}

func TestARunOfTheCommandLineWithNoWorkerNeedsTheOperator(t *testing.T) {
	t.Parallel()
	l := open(t)
	id, err := l.write("c", run.Queued, event.New(event.ToolStarted, event.Tool{CallID: "a", Tool: "pay"}))
	must(t, err)
	l.Current = func(r run.Run) run.Run {
		r.Status, r.Orphaned = run.Running, true
		return r
	}
	ledger, err := l.Cues(t.Context(), Viewer{}, "c")
	must(t, err)
	if cue := ledger.Cues[0]; cue.Actor != "operator" || !cue.Blocked || cue.Progress.Owner != OwnerNothing || cue.Controls[0].Command != "foundry resume "+id {
		t.Errorf("the cue: %+v", cue)
	}
}

func TestADiffHasEveryStepOfBothRunsInOrder(t *testing.T) {
	t.Parallel()
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 8)
	property := func(seed int) {
		sides := [2][]string{names.Example(seed), names.Example(seed / 2)}
		var trees [2]tree
		for i, tools := range sides {
			trees[i].timelines = []*Timeline{{}}
			for _, tool := range tools {
				trees[i].timelines[0].Steps = append(trees[i].timelines[0].Steps, &Step{Mark: Mark{CallID: "call", Tool: tool}})
			}
		}
		diff, got := diffSteps(trees[0], trees[1]), [2][]string{}
		for _, row := range diff.Rows[1:] {
			for i, step := range []*DiffStep{row.Left, row.Right} {
				if step != nil {
					got[i] = append(got[i], step.Name)
				}
			}
		}
		if !slices.Equal(got[0], sides[0]) || !slices.Equal(got[1], sides[1]) || diff.Same != slices.Equal(sides[0], sides[1]) {
			t.Errorf("the diff of %v has %v, and same is %t", sides, got, diff.Same)
		}
	}
	for seed := range 200 {
		property(seed)
	}
}

// BenchmarkLenses reads one conversation, of 25 runs of 10 calls, as the store around it grows.
func BenchmarkLenses(b *testing.B) {
	l, steps := open(b), calls(10)
	var id string
	for range 25 {
		var err error
		id, err = l.write("c", run.Completed, steps...)
		must(b, err)
	}
	_, err := l.write("c", run.Queued)
	must(b, err)
	stored := 0
	for _, size := range []int{0, 2000, 20_000} {
		const writers = 100
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				for range (size - stored) / writers {
					if _, err := l.write(fmt.Sprint("other-", w), run.Completed, steps...); err != nil {
						b.Error(err)
					}
				}
			})
		}
		wg.Wait()
		stored = size
		for _, tool := range ClientTools() {
			input := event.Marshal(object{"conversationId": "c", "runId": id, "left": id, "right": id})
			b.Run(fmt.Sprintf("%s/other_runs=%d", tool.Name, size), func(b *testing.B) {
				for b.Loop() {
					_, err := tool.Answer(b.Context(), l, Viewer{}, "", input)
					must(b, err)
				}
			})
		}
	}
}
