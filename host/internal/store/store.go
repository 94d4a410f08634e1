// Package store is the journal in SQLite, and the only package that holds SQL.
//
// One goroutine writes, and commits whatever is waiting as a group, so that many
// runs share each fsync. Several processes may have one file open.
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
	"sync"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"foundry/host/internal/event"
)

// FileName is the journal's name in a data folder.
const FileName = "foundry.db"

const (
	leaseTime = 4 * time.Second
	// watchInterval is how soon a commit of another process is noticed.
	watchInterval = 50 * time.Millisecond
	maxReaders    = 4
)

// Store is an open journal. It is safe for concurrent use.
type Store struct {
	// Redact, if set before the first write, is applied to the events that the store drafts itself.
	Redact func(data []byte) []byte

	dir     string
	writeDB *sql.DB
	readDB  *sql.DB
	read    *statements
	writes  chan *write
	changed event.Signal
	// failure is set from a commit that fails until a probe succeeds.
	failure atomic.Pointer[error]

	closing chan struct{}
	close   func() error
	running sync.WaitGroup
}

// Open opens the journal in a data folder, making and migrating it as needed.
func Open(ctx context.Context, dir string) (*Store, error) {
	s, err := open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the journal in %s: %w; choose another folder with --data", dir, err)
	}
	return s, nil
}

func open(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := prepareFolder(dir); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, writes: make(chan *write), closing: make(chan struct{})}
	if s.writeDB, err = s.connect("journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "secure_delete(ON)"); err != nil {
		return nil, err
	}
	if err := migrate(ctx, s.writeDB); err != nil {
		return nil, errors.Join(err, s.writeDB.Close())
	}
	if s.readDB, err = s.connect("query_only(ON)"); err != nil {
		return nil, errors.Join(err, s.writeDB.Close())
	}
	s.readDB.SetMaxOpenConns(maxReaders)
	s.readDB.SetMaxIdleConns(maxReaders)
	s.read = &statements{on: s.readDB}
	conn, err := s.writeDB.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, s.readDB.Close(), s.writeDB.Close())
	}
	writer := &statements{on: conn}
	s.running.Go(func() { s.writeLoop(writer) })
	s.running.Go(s.watch)
	s.close = sync.OnceValue(func() error {
		close(s.closing)
		s.running.Wait()
		s.read.close()
		writer.close()
		return errors.Join(s.readDB.Close(), conn.Close(), s.writeDB.Close())
	})
	return s, nil
}

// prepareFolder keeps the journal private to its user, and out of git.
func prepareFolder(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600); err != nil {
			return err
		}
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

func (s *Store) connect(pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append([]string{"busy_timeout(10000)"}, pragmas...), "_txlock": {"immediate"}}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(s.dir, FileName)), "/")
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
}

// Close ends the writer and closes the file.
func (s *Store) Close() error { return s.close() }

// LeaseTime implements [run.Runs].
func (s *Store) LeaseTime() time.Duration { return leaseTime }

// Changed implements [event.Log].
func (s *Store) Changed() <-chan struct{} { return s.changed.Wait() }

// probe needs about as much space as a run does, and leaves nothing behind.
func probe(t *tx) error {
	if err := t.exec(`INSERT INTO records (hash, body) VALUES ('probe', zeroblob(65536))`); err != nil {
		return err
	}
	return t.exec(`DELETE FROM records WHERE hash = 'probe'`)
}

// watch announces the events that other processes commit, and notices when a disk has space again.
func (s *Store) watch() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var seen int64
	for {
		select {
		case <-s.closing:
			return
		case <-ticker.C:
			if s.failure.Load() != nil && s.update(context.Background(), probe) == nil {
				s.failure.Store(nil)
			}
			if head, err := s.Head(context.Background()); err == nil && head != seen {
				seen = head
				s.changed.Notify()
			}
		}
	}
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// stamp scans a stored time.
type stamp struct{ *time.Time }

func (s stamp) Scan(src any) error {
	if n, _ := src.(int64); n != 0 {
		*s.Time = time.UnixMicro(n).UTC()
	}
	return nil
}
