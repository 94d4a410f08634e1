package store

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// commitTogether commits writes as one group, which the writer does only by chance.
func commitTogether(t *testing.T, s *Store, setUp string, applies ...func(*tx) error) (errs []error) {
	t.Helper()
	conn, err := s.sqlite.writeDB.Conn(t.Context())
	must(t, err)
	defer conn.Close()
	writer := &sqliteConn{on: conn}
	defer writer.close()
	must(t, writer.exec(setUp))
	var group []*write
	for _, apply := range applies {
		group = append(group, &write{apply: apply, done: make(chan struct{})})
	}
	s.commitSQLite(writer, group)
	for _, w := range group {
		errs = append(errs, w.err)
	}
	return errs
}

// logged returns a write that adds an event, and then does the rest.
func logged(runID, eventType string, rest func(*tx) error) func(*tx) error {
	return func(t *tx) error {
		if err := t.addEvents(runID, false, event.New(eventType, struct{}{})); err != nil || rest == nil {
			return err
		}
		return rest(t)
	}
}

func expectTypes(t *testing.T, s *Store, want ...string) {
	t.Helper()
	page, err := s.Events(t.Context(), event.Query{})
	must(t, err)
	var got []string
	for _, e := range page.Events {
		got = append(got, e.Type)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the events are %v, want %v", got, want)
	}
}

func TestFailedWriteLeavesTheRestOfItsGroup(t *testing.T) {
	t.Parallel()
	s := openStore(t, t.TempDir())
	id := submit(t, s, "c")
	errs := commitTogether(t, s, `PRAGMA foreign_keys = ON`,
		logged(id, "first", nil),
		logged(id, "refused", func(*tx) error { return run.ErrQueueFull }),
		logged(id, "broken", logged("no such run", "dangling", nil)),
		logged(id, "last", nil),
	)
	if errs[0] != nil || !errors.Is(errs[1], run.ErrQueueFull) || errs[2] == nil || errs[3] != nil || s.Failing() != nil {
		t.Errorf("the writes gave %v, and the store %v", errs, s.Failing())
	}
	expectTypes(t, s, event.RunQueued, "first", "last")
}

func TestWriteRefusedAtOnceCostsItsGroupNoSecondTry(t *testing.T) {
	t.Parallel()
	s := openStore(t, t.TempDir())
	id, tries := submit(t, s, "c"), 0
	errs := commitTogether(t, s, `PRAGMA foreign_keys = ON`,
		logged(id, "first", func(*tx) error { tries++; return nil }),
		func(*tx) error { return run.ErrQueueFull },
		logged(id, "last", nil),
	)
	if errs[0] != nil || !errors.Is(errs[1], run.ErrQueueFull) || errs[2] != nil || tries != 1 {
		t.Errorf("the writes gave %v in %d tries", errs, tries)
	}
	expectTypes(t, s, event.RunQueued, "first", "last")
}

// SQLite may undo the statement or the whole transaction, and each write must be told the truth.
func TestWriteInAFullGroupIsStoredOrRefused(t *testing.T) {
	t.Parallel()
	s := openStore(t, t.TempDir())
	id := submit(t, s, "c")
	body := []byte(strings.Repeat("x", 1<<20))
	large := func(t *tx) error { return t.addRecords(id, []run.Record{{Hash: run.Hash(body), Body: body}}) }
	errs := commitTogether(t, s, `PRAGMA max_page_count = 1`, logged(id, "0", nil), logged(id, "1", large), logged(id, "2", nil))
	want := []string{event.RunQueued}
	for i, name := range []string{"0", "1", "2"} {
		if errs[i] == nil && name != "1" {
			want = append(want, name)
		} else if !errors.Is(errs[i], ErrFull) {
			t.Errorf("write %s gave %v", name, errs[i])
		}
	}
	submit(t, s, "c")
	expectTypes(t, s, append(want, event.RunQueued)...)
}
