package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/testenv"
)

func TestSchemasAgree(t *testing.T) {
	t.Parallel()
	lite, pg := openStore(t, t.TempDir()), openPostgres(t, testenv.Postgres(t))
	shared := got(list(lite.read, scanValue[string], `
		SELECT m.name || '.' || c.name || ' ' || CASE c.type WHEN 'TEXT' THEN 'text C' WHEN 'BLOB' THEN 'bytea' ELSE 'bigint' END
			|| iif(c."notnull" OR c.pk, '', ' null') || iif(c.dflt_value IS NULL, '', ' = ' || c.dflt_value)
		FROM sqlite_schema m, pragma_table_info(m.name) c WHERE m.type = 'table' AND m.name NOT IN ('sqlite_sequence', 'goose_db_version')
		UNION ALL SELECT name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL`))
	twin := got(list(pg.read, scanValue[string], `
		SELECT concat(table_name, '.', column_name, ' ', data_type, ' ' || collation_name,
			CASE is_nullable WHEN 'YES' THEN ' null' END, ' = ' || replace(column_default, '::text', ''))
		FROM information_schema.columns WHERE table_schema = 'public' AND table_name NOT IN ('event_counter', 'commit_receipts', 'goose_db_version')
		UNION ALL SELECT indexname::text FROM pg_indexes WHERE schemaname = 'public'`))
	for _, item := range shared {
		if !slices.Contains(twin, item) {
			t.Errorf("PostgreSQL lacks %s", item)
		}
	}
	for _, item := range twin {
		if strings.Contains(item, ".") && !slices.Contains(shared, item) {
			t.Errorf("SQLite lacks %s", item)
		}
	}
	expect(t, "format", got(scanValue[int64](pg.read.row(selectFormat))), knownFormat())
}

func TestManyMigrateANewDatabaseAtOnce(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	expect(t, "a new database is described as such", strings.Contains(got(DescribePostgres(t.Context(), database)), "no journal"), true)
	const openers = 6
	rivals{}.race(t, openers, nil, func(int, *Store) error {
		s, err := OpenPostgres(t.Context(), database)
		if err != nil {
			return err
		}
		return errors.Join(errOf(s.Submit(t.Context(), submission("c"))), s.Close())
	})
	s := openPostgres(t, database)
	expect(t, "runs", rowsOf(s, "runs"), openers)
	execute(t, s, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	if _, err := OpenPostgres(t.Context(), database); err == nil || !strings.Contains(err.Error(), "upgrade Foundry") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestErrorsOfAURLHaveARemedyAndNoPassword(t *testing.T) {
	t.Parallel()
	u := got(url.Parse(testenv.Postgres(t)))
	right, _ := u.User.Password()
	for form, want := range map[string]string{
		"postgres://foundry:SECRET@HOST/postgres":                           "check the user and the password",
		"postgres://foundry@HOST/postgres?password=SECRET":                  "check the user and the password",
		"postgres://foundry:" + right + "@HOST/absent":                      "createdb",
		"postgres://foundry:" + right + "@HOST/postgres?search_path=absent": "make the schema",
		"postgres://foundry:SECRET@HOST/postgres?sslmode=require":           "refused TLS",
		"postgres://foundry:SECRET@HOST/postgres?sslmode=prefer":            "/postgres: " + u.Host + " (" + u.Hostname() + "): server error",
		"postgres://foundry:SECRET@HOST/postgres?pool_max_conns=1":          "raise it",
		"postgres://foundry:SECRET@HOST/postgres?sslmode=sometimes":         "percent-encoded",
		"postgres://foundry:a@SECRET@HOST/postgres":                         "percent-encoded",
		"postgres://HOST/SECRET@HOST/postgres":                              "percent-encoded",
		"postgres://foundry:SECRET%@HOST/postgres":                          "percent-encoded",
		"mysql://foundry:SECRET@HOST/postgres":                              "postgres://",
	} {
		_, err := OpenPostgres(t.Context(), strings.ReplaceAll(form, "HOST", u.Host))
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "SECRET") || strings.Contains(text, right) || strings.Contains(text, "\n") {
			t.Errorf("%s gave %v", form, err)
		}
	}
	expect(t, "password", PasswordOf("postgres://a:b%40c@"+u.Host+"/d"), "b@c")
}

func TestASchemaWithAnotherProgramsMigrationsOrJobsIsLeftAlone(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	conn := got(pgx.Connect(t.Context(), database))
	defer conn.Close(t.Context())
	for _, tables := range []string{
		`CREATE TABLE goose_db_version AS SELECT 20240101::bigint AS version_id`,
		`DROP TABLE goose_db_version; CREATE TABLE river_job (id BIGINT)`,
	} {
		got(conn.Exec(t.Context(), tables))
		if _, err := OpenPostgres(t.Context(), database); !strings.Contains(fmt.Sprint(err), "search_path=NAME") {
			t.Errorf("after %s, opening gave %v", tables, err)
		}
	}
	got(conn.Exec(t.Context(), `CREATE SCHEMA own`))
	own := got(url.Parse(database))
	own.RawQuery += "&search_path=own"
	submit(t, openPostgres(t, own.String()), "c")
	expect(t, "runs in the schema", got(scanValue[int](conn.QueryRow(t.Context(), `SELECT COUNT(*) FROM own.runs`))), 1)
}

// commitAsOne commits writes as one group, which a writer does only by chance.
func commitAsOne(s *Store, applies ...func(*tx) error) (errs []error) {
	var group []*write
	for _, apply := range applies {
		group = append(group, &write{apply: apply, done: make(chan struct{}), deadline: time.Now().Add(time.Minute)})
	}
	(&pgWriter{store: s, id: "test"}).commit(slices.Clone(group))
	for _, w := range group {
		errs = append(errs, w.err)
	}
	return errs
}

func TestFailedWriteLeavesTheRestOfItsGroupOnPostgres(t *testing.T) {
	t.Parallel()
	s := openPostgres(t, testenv.Postgres(t))
	id := submit(t, s, "c")
	refuse := func(*tx) error { return run.ErrQueueFull }
	for _, bad := range []func(*tx) error{
		refuse,
		logged(id, "refused", refuse),
		logged("no such run", "dangling", nil),
		func(t *tx) error { return errors.Join(t.exec(`DELETE FROM events`), run.ErrQueueFull) },
		func(t *tx) error { return errors.Join(errOf(t.count(`DELETE FROM events`)), run.ErrQueueFull) },
		func(t *tx) error { return t.exec(`UPDATE runs SET status = NULL`) },
	} {
		if errs := commitAsOne(s, logged(id, "ok", nil), bad, logged(id, "ok", nil)); errs[0] != nil || errs[1] == nil || errs[2] != nil || s.Failing() != nil {
			t.Errorf("the writes gave %v, and the store %v", errs, s.Failing())
		}
	}
	expectTypes(t, s, append([]string{event.RunQueued}, slices.Repeat([]string{"ok"}, 12)...)...)
	expect(t, "head", got(s.Head(t.Context())), 13)
}

func TestDeadlockIsTriedAgain(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	r := rivals{openPostgres(t, database), openPostgres(t, database)}
	runs := []string{submit(t, r[0], "a"), submit(t, r[0], "b")}
	var holding sync.WaitGroup
	holding.Add(2)
	r.race(t, 2, nil, func(i int, s *Store) error {
		holds := sync.OnceFunc(holding.Done)
		return s.update(t.Context(), func(t *tx) error {
			const bump = `UPDATE runs SET epoch = epoch + 1 WHERE id = $1`
			_, err := t.count(bump, runs[i])
			holds()
			holding.Wait()
			return errors.Join(err, t.exec(bump, runs[1-i]))
		})
	})
	expect(t, "runs that both changed once", rowsOf(r[0], `runs WHERE epoch = 2`), 2)
}

func TestHookHearsOfWhatBecomesReadyInItsTransaction(t *testing.T) {
	t.Parallel()
	s, ctx := openPostgres(t, testenv.Postgres(t)), t.Context()
	var (
		heard   []string
		refusal error
	)
	s.OnReady(func(ctx context.Context, tx pgx.Tx, ready []Ready) error {
		for _, r := range ready {
			heard = append(heard, string(r.Kind)+" "+r.ID)
		}
		return errors.Join(refusal, errOf(tx.Exec(ctx, `INSERT INTO cursors (subscriber, sequence) VALUES ('hook', 0) ON CONFLICT DO NOTHING`)))
	})
	expectHeard := func(want ...string) {
		t.Helper()
		if !slices.Equal(slices.Compact(heard), want) {
			t.Errorf("the hook heard %v, want %v", heard, want)
		}
		heard = nil
	}
	refusal = errors.New("no")
	expectError(t, errOf(s.Submit(ctx, submission("c"))), refusal)
	expect(t, "rows of a refused group", rowsOf(s, "runs")+rowsOf(s, "cursors"), 0)
	refusal, heard = nil, nil

	first, approval := waiting(t, s, "c")
	second, third := submit(t, s, "c"), submit(t, s, "c")
	expectHeard("run " + first)
	got(s.Decide(ctx, approval, run.Decision{Verdict: run.Deny}))
	expectHeard("run " + first)
	must(t, s.RequestStop(ctx, third))
	expectHeard("run " + third)
	commit(t, s, claim(t, s, third).Lease, settled(run.Cancelled))
	heard = nil
	commit(t, s, claim(t, s, first).Lease, settled(run.Completed))
	expectHeard("run " + second)
	delivered := deliver(t, s, "d")
	expectHeard("run "+delivered, "delivery hook")

	sc, sub := timetable("s"), submission("e")
	sc.Overlap, sub.Trigger = schedule.OverlapWait, schedule.Step{ID: "s", Next: time.Now()}
	got(s.AddSchedule(ctx, sc, Quota{}))
	expectHeard("schedule s")
	got(s.Submit(ctx, sub))
	expectHeard("run "+sub.Run.ID, "schedule s")
	commit(t, s, claim(t, s, sub.Run.ID).Lease, settled(run.Completed))
	expectHeard("schedule s")
}

func TestEscapedTextKeepsItsOrder(t *testing.T) {
	t.Parallel()
	var valid []string
	for i := range 20_000 {
		text := string(noise(byte(i), 80)[i/256:][:1+i%2])
		if i%3 == 0 {
			text = string([]byte{text[0] % 4, text[len(text)-1] % 64, byte(i % 5)}[:1+i%9/3])
			valid = append(valid, text)
		}
		escaped := escapeText(text)
		if unescapeText(escaped) != text || strings.ToValidUTF8(escaped, "") != escaped || strings.Contains(escaped, "\x00") {
			t.Fatalf("%q became %q", text, escaped)
		}
	}
	slices.Sort(valid)
	expect(t, "in order", slices.IsSortedFunc(valid, func(a, b string) int { return strings.Compare(escapeText(a), escapeText(b)) }), true)
}
