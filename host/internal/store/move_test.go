package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
)

const awkwardID = "nul \x00, escape \x01, bad \xff, é"

// journalToMove makes a journal whose newest run and events are deleted, and closes it.
func journalToMove(t *testing.T) (dir, runID string) {
	dir = t.TempDir()
	s := openStore(t, dir)
	runID = submit(t, s, awkwardID)
	submit(t, s, "deleted")
	execute(t, s, `DELETE FROM conversations WHERE id = 'deleted'`)
	execute(t, s, `INSERT INTO records (hash, body) VALUES ('empty', x''), ('large', randomblob(3000000))`)
	// A token comes before the one that minted it.
	execute(t, s, `INSERT INTO tokens VALUES ('child', 'h1', 'owner', '', 'parent', '{}', 1, 0), ('parent', 'h2', 'named', 'n', NULL, '{}', 1, 0)`)
	must(t, s.Close())
	return dir, runID
}

func move(ctx context.Context, dir, url string) (Moved, error) {
	return Move(ctx, dir, url, func(string, int64) {})
}

func expectMoveError(t *testing.T, dir, url string, refused bool, text string) {
	t.Helper()
	if _, err := move(t.Context(), dir, url); err == nil || errors.Is(err, ErrCannotMove) != refused || !strings.Contains(err.Error(), text) {
		t.Fatalf("want an error with %q, got %v", text, err)
	}
}

func TestMoveKeepsEveryValueAndGoesOnCounting(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	dir, id := journalToMove(t)
	before, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	moved, err := move(t.Context(), dir, url)
	must(t, err)
	if after, _ := os.ReadFile(filepath.Join(dir, FileName)); !bytes.Equal(before, after) {
		t.Error("the source has changed")
	}
	if moved.Rows["tokens"] != 2 || moved.Rows["events"] != 1 || moved.LastSequence != 2 {
		t.Errorf("the report is %+v", moved)
	}

	from, to := openStore(t, dir), openPostgres(t, url)
	read := func(s *Store) []any {
		r, err := s.Run(t.Context(), id)
		must(t, err)
		page, err := s.Events(t.Context(), event.Query{ConversationID: awkwardID})
		must(t, err)
		large, err := s.Record(t.Context(), "large")
		must(t, err)
		next := submit(t, s, "next")
		number, err := scanValue[int64](s.read.row(`SELECT number FROM runs WHERE id = $1`, next))
		must(t, err)
		head, err := s.Head(t.Context())
		must(t, err)
		return []any{r, page, number, head, large}
	}
	if want, got := read(from), read(to); !reflect.DeepEqual(got, want) {
		t.Errorf("SQLite has %+v, and PostgreSQL %+v, or else the large record differs", want[:4], got[:4])
	}
	commit(t, to, claim(t, to, id).Lease, run.Change{Settle: &run.Settlement{Status: run.Completed}})
}

func TestMoveIsAllOrNothing(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	dir, _ := journalToMove(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Move(ctx, dir, url, func(table string, _ int64) {
		if table == "events" {
			cancel()
		}
	}); !errors.Is(err, context.Canceled) {
		t.Fatalf("a move that was interrupted gave %v", err)
	}

	// Only reading back shows a value that the database has changed.
	pool := openPostgres(t, url).Pool()
	_, err := pool.Exec(t.Context(), `
		CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.expires_at = 1; RETURN NEW; END';
		CREATE TRIGGER spoil BEFORE INSERT ON tokens FOR EACH ROW EXECUTE FUNCTION spoil()`)
	must(t, err)
	expectMoveError(t, dir, url, false, "tokens, so nothing was moved: the 2 rows that were read back")
	_, err = pool.Exec(t.Context(), `DROP TRIGGER spoil ON tokens`)
	must(t, err)

	_, err = move(t.Context(), dir, url)
	must(t, err)
	expectMoveError(t, dir, url, true, "holds data already")
}

func TestMoveRefusesASourceThatIsNotReady(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	expectMoveError(t, t.TempDir(), url, true, "there is no foundry.db")
	dir, id := journalToMove(t)
	change := func(statement string) {
		s := openStore(t, dir)
		execute(t, s, statement)
		must(t, s.Close())
	}

	s := openStore(t, dir)
	expectMoveError(t, dir, url, true, "has it open")
	must(t, s.Condemn(id))
	must(t, s.Close())
	expectMoveError(t, dir, url, true, id+" failed on a full disk")
	must(t, os.Remove(s.markPath(id)))

	change(`CREATE TABLE novelties (id TEXT)`)
	expectMoveError(t, dir, url, true, "novelties")
	change(`DELETE FROM goose_db_version WHERE version_id = (SELECT MAX(version_id) FROM goose_db_version)`)
	expectMoveError(t, dir, url, true, "older format")
}
