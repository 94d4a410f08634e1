package event_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// journal is a real store that counts its queries for events.
type journal struct {
	*store.Store
	t       *testing.T
	queries int
}

func (j *journal) Events(ctx context.Context, q event.Query) (event.Page, error) {
	j.queries++
	return j.Store.Events(ctx, q)
}

// newJournal has the runs a, its subagent b, and c of another owner.
func newJournal(t *testing.T) *journal {
	s, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	for _, r := range []run.Run{{ID: "a", Owner: "one"}, {ID: "b", Owner: "one", ParentRunID: "a", RootRunID: "a"}, {ID: "c", Owner: "two"}} {
		r.ConversationID = "of-" + r.ID
		if _, err := s.Submit(t.Context(), run.Submission{Run: r, Event: event.New(event.RunQueued, event.Run{})}); err != nil {
			t.Fatal(err)
		}
	}
	return &journal{Store: s, t: t}
}

func (j *journal) add(runID, eventType string, n, bytes int) {
	var c run.Change
	for range n {
		c.Events = append(c.Events, event.New(eventType, event.Model{Text: strings.Repeat("x", bytes)}))
	}
	if err := j.Aside(j.t.Context(), runID, &c); err != nil {
		j.t.Fatal(err)
	}
}

func (j *journal) read(r *event.Reader) (ids []string) {
	for more := true; more; {
		entries, cut, err := r.Next(j.t.Context())
		if more = cut; err != nil {
			j.t.Fatal(err)
		}
		for _, e := range entries {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func TestReadersOfATailGetWhatTheLogWouldGiveHoweverSlow(t *testing.T) {
	j := newJournal(t)
	tail := event.NewTail(j)
	queries := []event.Query{
		{}, {RunID: "a"}, {RootRunID: "a"}, {ConversationID: "of-b"}, {Owner: "two"}, {Owner: "two", RunID: "a"},
		{Categories: []string{"tool", "run"}},
	}
	type follower struct {
		event.Query
		*event.Reader
		every int
		got   []string
	}
	var followers []*follower
	for _, q := range queries {
		for _, every := range []int{1, 5} {
			followers = append(followers, &follower{Query: q, Reader: tail.Reader(q), every: every})
		}
	}
	// The larger steps are more than a page, and together more than the tail keeps.
	for i, step := range []struct{ n, bytes int }{{1, 1}, {2, 1}, {600, 1}, {2, 1 << 20}, {1, 1}, {1, 1}, {1, 1}, {3, 1}, {1, 1}, {1, 1}, {1, 1}} {
		for _, id := range []string{"a", "b", "c"} {
			j.add(id, []string{event.ModelDelta, event.ToolStarted}[i%2], step.n, step.bytes)
		}
		for _, f := range followers {
			if i%f.every == 0 {
				f.got = append(f.got, j.read(f.Reader)...)
			}
		}
	}
	for _, f := range followers {
		if want := j.read(event.NewTail(j).Reader(f.Query)); !slices.Equal(f.got, want) {
			t.Errorf("a reader of %+v at every %d steps got %d events, and the log has %d", f.Query, f.every, len(f.got), len(want))
		}
	}
}

func TestACommitCostsOneQueryHoweverManyFollow(t *testing.T) {
	j := newJournal(t)
	tail := event.NewTail(j)
	var readers []*event.Reader
	for range 20 {
		readers = append(readers, tail.Reader(event.Query{Owner: "one"}))
		j.read(readers[len(readers)-1])
	}
	j.add("a", event.ModelDelta, 2, 1)
	j.queries = 0
	for _, r := range readers {
		if got := j.read(r); len(got) != 2 {
			t.Fatalf("a reader got %d events of 2", len(got))
		}
	}
	// The store also announces by itself what it finds, which may come in between.
	if j.queries > 3 {
		t.Errorf("20 readers made %d queries", j.queries)
	}
}

func TestATailTellsANewReaderNothingThatIsGone(t *testing.T) {
	j := newJournal(t)
	tail := event.NewTail(j)
	first := tail.Reader(event.Query{})
	j.read(first)
	before, _ := j.Head(t.Context())
	j.add("c", event.ModelDelta, 1, 1)
	if got := j.read(first); len(got) != 1 {
		t.Fatalf("got %d events of 1", len(got))
	}
	if err := errors.Join(finish(t.Context(), j.Store, "c"), j.DeleteConversation(t.Context(), "of-c")); err != nil {
		t.Fatal(err)
	}
	if got := j.read(tail.Reader(event.Query{After: before})); len(got) != 0 {
		t.Errorf("got %d erased events", len(got))
	}
	if _, _, err := tail.Reader(event.Query{After: before + 100}).Next(t.Context()); !errors.Is(err, event.ErrGone) {
		t.Errorf("a cursor from the future gave %v", err)
	}
}

func finish(ctx context.Context, s *store.Store, id string) error {
	claim, err := s.Claim(ctx, id)
	if err == nil {
		_, err = s.Commit(ctx, claim.Lease, &run.Change{Settle: &run.Settlement{Status: run.Cancelled}})
	}
	return err
}
