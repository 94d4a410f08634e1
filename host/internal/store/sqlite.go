package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the "sqlite" driver
)

// FileName is the journal's name in a data folder.
const FileName = "foundry.db"

const (
	sqliteLease = 4 * time.Second
	// watchInterval is how soon a commit of another process is noticed.
	watchInterval = 50 * time.Millisecond
	maxReaders    = 4
)

var writerPragmas = []string{
	"journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "secure_delete(ON)",
	// Each run at work has some ten pages that it writes again and again. The cache, of
	// 8 MB, holds them, and a log of up to 16 MB has them copied to the file less often.
	"cache_size(-8000)", "wal_autocheckpoint(4000)",
}

// sqliteFile is a journal in a data folder.
type sqliteFile struct {
	dir             string
	writeDB, readDB *sql.DB
}

// Open opens the journal in a data folder, making and migrating it as needed.
func Open(ctx context.Context, dir string) (*Store, error) {
	s, err := openSQLite(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the journal in %s: %w; choose another folder with --data", dir, err)
	}
	return s, nil
}

func openSQLite(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := prepareFolder(dir); err != nil {
		return nil, err
	}
	f := &sqliteFile{dir: dir}
	if f.writeDB, err = f.connect(writerPragmas...); err != nil {
		return nil, err
	}
	if err := migrateSQLite(ctx, f.writeDB); err != nil {
		return nil, errors.Join(err, f.writeDB.Close())
	}
	if f.readDB, err = f.connect("query_only(ON)"); err != nil {
		return nil, errors.Join(err, f.writeDB.Close())
	}
	f.readDB.SetMaxOpenConns(maxReaders)
	f.readDB.SetMaxIdleConns(maxReaders)
	conn, err := f.writeDB.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, f.readDB.Close(), f.writeDB.Close())
	}
	reader, writer := &sqliteConn{on: f.readDB}, &sqliteConn{on: conn}
	s := newStore(sqliteLease, func() error {
		reader.close()
		writer.close()
		return errors.Join(f.readDB.Close(), conn.Close(), f.writeDB.Close())
	})
	s.sqlite, s.read = f, reader.statements()
	s.running.Go(func() { s.writeLoop(func(group []*write) { s.commitSQLite(writer, group) }) })
	s.running.Go(s.watchSQLite)
	return s, nil
}

// MakeFolder makes a data folder that is not there yet, private to its user and out of git.
func MakeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

// prepareFolder keeps the journal private to its user.
func prepareFolder(dir string) error {
	if err := MakeFolder(dir); err != nil {
		return err
	}
	// Closing a descriptor of an existing file would drop this process's locks on it.
	f, err := os.OpenFile(filepath.Join(dir, FileName), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (f *sqliteFile) connect(pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append([]string{"busy_timeout(10000)"}, pragmas...), "_txlock": {"immediate"}}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(f.dir, FileName)), "/")
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
}

// probe needs about as much space as a run does, and leaves nothing behind.
func probe(t *tx) error {
	if err := t.exec(`INSERT INTO records (hash, body) VALUES ('probe', zeroblob(65536))`); err != nil {
		return err
	}
	return t.exec(`DELETE FROM records WHERE hash = 'probe'`)
}

// watchSQLite announces the events that other processes commit, and notices when a disk has space again.
func (s *Store) watchSQLite() {
	var seen int64
	for s.pause(watchInterval) {
		if s.failure.Load() != nil && s.update(context.Background(), probe) == nil {
			s.failure.Store(nil)
		}
		if head, err := s.Head(context.Background()); err == nil && head != seen {
			seen = head
			s.changed.Notify()
		}
	}
}
