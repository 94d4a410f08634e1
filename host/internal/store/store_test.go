package store

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openStore opens a folder. Two stores on one folder meet only in the file, as two processes do.
func openStore(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func openPostgres(t testing.TB, url string) *Store {
	t.Helper()
	s, err := OpenPostgres(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// onBoth runs a test on each database. Every call of open gives another store on the same one.
func onBoth(t *testing.T, test func(t *testing.T, open func() *Store)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		test(t, func() *Store { return openStore(t, dir) })
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		url := testenv.Postgres(t)
		test(t, func() *Store {
			s := openPostgres(t, url)
			s.OnReady(func(context.Context, pgx.Tx, []Ready) error { return nil })
			return s
		})
	})
}

func submission(conversation string) run.Submission {
	return run.Submission{
		Run:   run.Run{ID: ids.Timed("run"), ConversationID: conversation, InstanceID: "agent", Agent: "agent", CreatedAt: time.Now()},
		Event: event.New(event.RunQueued, event.Run{}),
	}
}

func submit(t testing.TB, s *Store, conversation string) string {
	t.Helper()
	r, err := s.Submit(t.Context(), submission(conversation))
	must(t, err)
	return r.ID
}

func claim(t testing.TB, s *Store, id string) run.Claim {
	t.Helper()
	c, err := s.Claim(t.Context(), id)
	must(t, err)
	return c
}

func commit(t testing.TB, s *Store, lease run.Lease, c run.Change) {
	t.Helper()
	_, err := s.Commit(t.Context(), lease, &c)
	must(t, err)
}

func execute(t testing.TB, s *Store, statement string) {
	t.Helper()
	must(t, s.update(t.Context(), func(tx *tx) error { return tx.exec(statement) }))
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openStore(t, dir)
	submit(t, s, "c")
	execute(t, s, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
	must(t, s.Close())

	if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "format 9999") || !strings.Contains(err.Error(), "upgrade Foundry") {
		t.Fatalf("Open gave %v", err)
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, FileName))
	must(t, err)
	defer db.Close()
	var version, runs int
	must(t, db.QueryRow(`SELECT MAX(version_id), (SELECT COUNT(*) FROM runs) FROM goose_db_version`).Scan(&version, &runs))
	if version != 9999 || runs != 1 {
		t.Errorf("the file now has format %d and %d runs", version, runs)
	}
}

func TestManyOpenANewFolderAtOnce(t *testing.T) {
	t.Parallel()
	const openers = 6
	for range 4 {
		dir := filepath.Join(t.TempDir(), "data")
		var wg sync.WaitGroup
		for range openers {
			wg.Go(func() {
				s, err := Open(t.Context(), dir)
				if err == nil {
					_, err = s.Submit(t.Context(), submission("c"))
					err = errors.Join(err, s.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		runs, err := openStore(t, dir).Runs(t.Context(), RunQuery{Limit: 100})
		if err != nil || len(runs) != openers {
			t.Fatalf("%d of %d runs are stored (error: %v)", len(runs), openers, err)
		}
	}
}
