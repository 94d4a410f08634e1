package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// moveSource is a journal in SQLite that nothing else has open.
type moveSource struct {
	db   *sql.DB
	conn *sql.Conn
	// tables has each after those that it refers to.
	tables []movedTable
	// sequences holds the last number that each table with AUTOINCREMENT has given out.
	sequences map[string]int64
}

type movedTable struct {
	name    string
	columns []string
}

// selectAll is valid in both databases.
func (t movedTable) selectAll() string {
	columns := make([]string, len(t.columns))
	for i, name := range t.columns {
		columns[i] = quoted(name)
	}
	return `SELECT ` + strings.Join(columns, ", ") + ` FROM ` + quoted(t.name)
}

func openSource(ctx context.Context, dir string) (_ *moveSource, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, FileName)); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; use --data or --config as you do for the server", FileName)
	}
	s := &moveSource{sequences: map[string]int64{}}
	// Whatever has the file open holds a shared lock on it, however idle it is.
	if s.db, err = (&sqliteFile{dir: dir}).connect("locking_mode(EXCLUSIVE)"); err != nil {
		return nil, err
	}
	if s.conn, err = s.db.Conn(ctx); err == nil {
		_, err = s.conn.ExecContext(ctx, `PRAGMA busy_timeout = 500; BEGIN EXCLUSIVE`)
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY {
		err = errors.New("a server or another program has it open; stop that first")
	}
	if err == nil {
		err = s.check(ctx, dir)
	}
	if err == nil {
		err = s.readSchema(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *moveSource) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	_ = s.db.Close() // nothing was written
}

// check refuses a journal that would have to be written to first.
func (s *moveSource) check(ctx context.Context, dir string) error {
	var version int64
	err := s.conn.QueryRowContext(ctx, selectFormat).Scan(&version)
	if err == nil {
		err = checkFormat(version)
	}
	if err != nil {
		return err
	}
	if known := knownFormat(); version < known {
		return fmt.Errorf("it has the older format %d; foundry runs on the same folder, without FOUNDRY_DATABASE_URL, brings it up to %d", version, known)
	}
	unfinished, err := s.names(ctx, `SELECT id FROM runs WHERE status IN ('queued', 'running', 'waiting')`)
	journal := &Store{sqlite: &sqliteFile{dir: dir}}
	if i := slices.IndexFunc(unfinished, func(id string) bool { return journal.condemned(id) != nil }); i >= 0 {
		return fmt.Errorf("run %s failed on a full disk, which is not stored yet; start and stop the server once more, so that the run does not come back", unfinished[i])
	}
	return err
}

// readSchema finds the tables in the file itself, so that none can be left out.
func (s *moveSource) readSchema(ctx context.Context) error {
	names, err := s.names(ctx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> 'goose_db_version' ORDER BY name`)
	met := map[string]bool{}
	for i := 0; i < len(names) && err == nil; i++ {
		err = s.addTable(ctx, names[i], met)
	}
	return err
}

func (s *moveSource) addTable(ctx context.Context, name string, met map[string]bool) error {
	if met[name] {
		return nil
	}
	met[name] = true
	parents, err := s.names(ctx, `SELECT "table" FROM pragma_foreign_key_list($1)`, name)
	for i := 0; i < len(parents) && err == nil; i++ {
		err = s.addTable(ctx, parents[i], met)
	}
	if err != nil {
		return err
	}
	var counted int64
	if err := s.conn.QueryRowContext(ctx, `SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = $1`, name).Scan(&counted); err != nil {
		return err
	}
	columns, err := s.names(ctx, `SELECT name FROM pragma_table_info($1) ORDER BY cid`, name)
	s.tables, s.sequences[name] = append(s.tables, movedTable{name, columns}), counted
	return err
}

// names returns the one column of a query.
func (s *moveSource) names(ctx context.Context, query string, args ...any) (names []string, err error) {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}
