package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/pressly/goose/v3"
)

// The migrations are numbered from 1 without gaps. One that has been released never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrateAttempts covers processes that start together on a new file: SQLite has
// no lock for goose to take, so the loser fails and then finds the work done.
const migrateAttempts = 6

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	known := int64(len(provider.ListSources()))
	for attempt := 1; ; attempt++ {
		var version int64
		// A new file has no such table, and any other failure shows again below.
		_ = db.QueryRowContext(ctx, `SELECT MAX(version_id) FROM goose_db_version`).Scan(&version)
		switch {
		case version == known:
			return nil
		case version > known:
			return fmt.Errorf("it has format %d and this Foundry knows up to %d, so upgrade Foundry", version, known)
		}
		if _, err = provider.Up(ctx); err == nil || attempt == migrateAttempts {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * 20 * time.Millisecond))
	}
}
