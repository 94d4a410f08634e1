package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// Each migration has a twin of the same number for the other database. One that has been released never changes.
//
//go:embed migrations/*/*.sql
var migrationFiles embed.FS

const selectFormat = `SELECT COALESCE(MAX(version_id), 0) FROM goose_db_version`

func (d *dialect) migrations(db *sql.DB, kind goose.Dialect) (*goose.Provider, error) {
	files, err := fs.Sub(migrationFiles, "migrations/"+d.name)
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(kind, db, files, goose.WithDisableGlobalRegistry(true))
}

// knownFormat is the number of the last migration.
func knownFormat() int64 {
	files, _ := migrationFiles.ReadDir("migrations/sqlite") // they are embedded
	number, _ := goose.NumericComponent(files[len(files)-1].Name())
	return number
}

func checkFormat(version int64) error {
	if known := knownFormat(); version > known {
		return fmt.Errorf("it has format %d and this Foundry knows up to %d, so upgrade Foundry", version, known)
	}
	return nil
}

// migrateAttempts covers processes that start together on a new file: SQLite has
// no lock for goose to take, so the loser fails and then finds the work done.
const migrateAttempts = 6

func migrateSQLite(ctx context.Context, db *sql.DB) error {
	for attempt := 1; ; attempt++ {
		var version int64
		// A new file has no such table, and any other failure shows again below.
		_ = db.QueryRowContext(ctx, selectFormat).Scan(&version)
		if version >= knownFormat() {
			return checkFormat(version)
		}
		provider, err := sqliteDialect.migrations(db, goose.DialectSQLite3)
		if err != nil {
			return err
		}
		if _, err = provider.Up(ctx); err == nil || attempt == migrateAttempts {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * 20 * time.Millisecond))
	}
}

// oldestPostgres is the first release that has all that the store uses.
const oldestPostgres = 13

// inspect refuses a database that cannot hold the journal. The format of a new one is 0.
func (p *postgres) inspect(ctx context.Context) (release string, format int64, err error) {
	var (
		encoding         string
		number           int
		standby, started bool
	)
	err = p.ask(ctx, func(row scanner) error { return row.Scan(&release, &number, &encoding, &standby, &started) }, `
		SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('server_version_num')::int,
		       current_setting('server_encoding'), pg_is_in_recovery(), to_regclass('goose_db_version') IS NOT NULL`)
	switch {
	case err != nil:
	case number < oldestPostgres*10000:
		err = fmt.Errorf("it is version %s; use %d or later", release, oldestPostgres)
	case encoding != "UTF8":
		err = fmt.Errorf("its encoding is %s; make one with createdb --encoding UTF8 --template template0", encoding)
	case standby:
		err = errors.New("it is a standby; give the primary, or list both with target_session_attrs=read-write")
	case started:
		err = p.ask(ctx, func(row scanner) error { return row.Scan(&format) }, selectFormat)
	}
	if err == nil {
		err = cmp.Or(p.checkUnshared(ctx, format), checkFormat(format))
	}
	return release, format, err
}

// checkUnshared refuses a schema in which another program keeps its migrations or its jobs,
// since Foundry would take those tables for its own. The journal is looked for last, because
// a node that is starting meanwhile makes it first.
func (p *postgres) checkUnshared(ctx context.Context, format int64) error {
	var jobs, journal bool
	err := p.ask(ctx, func(row scanner) error { return row.Scan(&jobs, &journal) },
		`SELECT to_regclass('river_job') IS NOT NULL, to_regclass('event_counter') IS NOT NULL`)
	if err == nil && !journal && (jobs || format > 0) {
		return errors.New("another program has its goose_db_version or river_job there; give Foundry a database of its own, or a schema with ?search_path=NAME in the URL")
	}
	return err
}

func (s *Store) migratePostgres(ctx context.Context) error {
	_, format, err := s.postgres.inspect(ctx)
	if err != nil || format == knownFormat() {
		return err
	}
	// These connections have none of the pool's timeouts.
	db := stdlib.OpenDB(*s.postgres.pool.Config().ConnConfig)
	defer db.Close()
	provider, err := postgresDialect.migrations(db, goose.DialectPostgres)
	if err != nil {
		return err
	}
	return s.Exclusively(ctx, func() error {
		_, err := provider.Up(ctx)
		return err
	})
}

// Exclusively calls f while no other node is in a call of its own. It is for migrations, and for PostgreSQL only.
func (s *Store) Exclusively(ctx context.Context, f func() error) error {
	if s.postgres == nil {
		return errors.ErrUnsupported
	}
	pooled, err := s.postgres.acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer hangUp(conn.PgConn()) // and with it the lock
	// A query that waited for the lock would hold up a migration's CREATE INDEX CONCURRENTLY.
	for tries := 0; ; tries++ {
		held, err := scanValue[bool](row{on: &pipeline{ctx: ctx, conn: conn}, query: `SELECT pg_try_advisory_lock(` + lockSpaceAll + `, 1)`})
		if err != nil {
			return err
		}
		if held {
			return f()
		}
		if !s.pause(backoff(tries)) {
			return errClosed
		}
	}
}
