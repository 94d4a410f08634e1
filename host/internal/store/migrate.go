package store

import (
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

const selectFormat = `SELECT MAX(version_id) FROM goose_db_version`

// migrations returns those for a database, and the format that they lead to.
func migrations(db *sql.DB, kind goose.Dialect, d *dialect) (*goose.Provider, int64, error) {
	files, err := fs.Sub(migrationFiles, "migrations/"+d.name)
	if err != nil {
		return nil, 0, err
	}
	provider, err := goose.NewProvider(kind, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return nil, 0, err
	}
	sources := provider.ListSources()
	return provider, sources[len(sources)-1].Version, nil
}

func checkFormat(version, known int64) error {
	if version > known {
		return fmt.Errorf("it has format %d and this Foundry knows up to %d, so upgrade Foundry", version, known)
	}
	return nil
}

// migrateAttempts covers processes that start together on a new file: SQLite has
// no lock for goose to take, so the loser fails and then finds the work done.
const migrateAttempts = 6

func migrateSQLite(ctx context.Context, db *sql.DB) error {
	provider, known, err := migrations(db, goose.DialectSQLite3, sqliteDialect)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		var version int64
		// A new file has no such table, and any other failure shows again below.
		_ = db.QueryRowContext(ctx, selectFormat).Scan(&version)
		if version >= known {
			return checkFormat(version, known)
		}
		if _, err = provider.Up(ctx); err == nil || attempt == migrateAttempts {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * 20 * time.Millisecond))
	}
}

func (s *Store) migratePostgres(ctx context.Context) error {
	p := s.postgres
	var encoding string
	if err := p.ask(ctx, func(row scanner) error { return row.Scan(&encoding) }, `SELECT current_setting('server_encoding')`); err != nil {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; make one with createdb --encoding UTF8 --template template0", encoding)
	}
	// These connections have none of the pool's timeouts.
	db := stdlib.OpenDB(*p.pool.Config().ConnConfig)
	defer db.Close()
	provider, known, err := migrations(db, goose.DialectPostgres, postgresDialect)
	if err != nil {
		return err
	}
	var version int64
	// A new database has no such table, and any other failure shows again below.
	_ = p.ask(ctx, func(row scanner) error { return row.Scan(&version) }, selectFormat)
	if version >= known {
		return checkFormat(version, known)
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
