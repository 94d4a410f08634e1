// Package store is the journal, in SQLite or PostgreSQL, and the only package that holds SQL.
//
// Whatever waits to be written is committed as a group, so that many runs share each
// fsync. SQLite has one writer at a time, though several processes may have the file open.
// On PostgreSQL groups run side by side, and each write names the locks that let it
// reason as if it were alone.
package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"foundry/host/internal/event"
)

// Store is an open journal. It is safe for concurrent use.
type Store struct {
	// Redact, if set before the first write, is applied to the events that the store drafts itself.
	Redact func(data []byte) []byte

	// One of these two is set.
	sqlite   *sqliteFile
	postgres *postgres

	lease     time.Duration
	read      *statements
	writes    chan *write
	changed   event.Signal
	listeners listeners
	// failure is set from a commit that fails until a probe succeeds.
	failure atomic.Pointer[error]

	// life ends when the store is closed.
	life    context.Context
	close   func() error
	running sync.WaitGroup
}

// newStore makes a store that calls release once it is closed and its goroutines have ended.
func newStore(lease time.Duration, release func() error) *Store {
	life, end := context.WithCancelCause(context.Background())
	s := &Store{lease: lease, writes: make(chan *write), life: life}
	s.close = sync.OnceValue(func() error {
		end(errClosed)
		s.running.Wait()
		return release()
	})
	return s
}

// Close ends the writers and lets go of the database.
func (s *Store) Close() error { return s.close() }

// LeaseTime implements [run.Runs].
func (s *Store) LeaseTime() time.Duration { return s.lease }

// Now returns the time by the database's clock, without asking it.
func (s *Store) Now() time.Time { return s.read.clock() }

// Changed implements [event.Log].
func (s *Store) Changed() <-chan struct{} { return s.changed.Wait() }

// pause waits, and reports whether the store is still open.
func (s *Store) pause(d time.Duration) bool {
	select {
	case <-s.life.Done():
		return false
	case <-time.After(d):
		return true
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
