package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// maxGroup bounds the writes in one commit.
const maxGroup = 256

// ErrFull is wrapped by the error of a write that the disk would not take.
var ErrFull = errors.New("the disk is full or failing")

var errClosed = errors.New("the journal is closed")

// tx is a write's view of the transaction that it shares with others.
type tx struct {
	*statements
	now    time.Time
	redact func([]byte) []byte
	// announce is set once an event is written.
	announce bool
}

type write struct {
	apply func(*tx) error
	err   error
	done  chan struct{}
}

// update runs apply atomically, and returns once it is durable. If apply returns
// an error, none of it happens.
func (s *Store) update(ctx context.Context, apply func(*tx) error) error {
	w := &write{apply: apply, done: make(chan struct{})}
	select {
	case s.writes <- w:
		<-w.done
		return s.explain(w.err)
	case <-s.closing:
		return errClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Store) writeLoop(conn *statements) {
	for {
		var group []*write
		select {
		case w := <-s.writes:
			group = append(group, w)
		case <-s.closing:
			return
		}
		for waiting := true; waiting && len(group) < maxGroup; {
			select {
			case w := <-s.writes:
				group = append(group, w)
			default:
				waiting = false
			}
		}
		s.commit(conn, group)
		for _, w := range group {
			close(w.done)
		}
	}
}

func (s *Store) commit(conn *statements, group []*write) {
	t := &tx{statements: conn, redact: s.Redact}
	err := t.exec("BEGIN IMMEDIATE")
	t.now = time.Now()
	for _, w := range group {
		if err == nil {
			err = t.apply(w)
		}
	}
	if err == nil {
		err = t.exec("COMMIT")
	}
	if err != nil {
		s.failure.Store(&err)
	}
	if err == nil {
		if t.announce {
			s.changed.Notify()
		}
		return
	}
	_ = t.exec("ROLLBACK") // SQLite may have done so itself
	for _, w := range group {
		w.err = err
	}
}

// apply runs one write under a savepoint. Its own error is the transaction's.
func (t *tx) apply(w *write) error {
	if err := t.exec("SAVEPOINT write"); err != nil {
		return err
	}
	if w.err = w.apply(t); w.err != nil {
		if t.exec("ROLLBACK TO write") != nil {
			return w.err
		}
	}
	return t.exec("RELEASE write")
}

// explain gives SQLite's own failures their place and their remedy.
func (s *Store) explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return fmt.Errorf("cannot write the journal in %s: %w (%w); free some space, and nothing stored is lost", s.dir, ErrFull, err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("cannot write the journal in %s: another program holds it locked (%w)", s.dir, err)
	default:
		return fmt.Errorf("cannot write the journal in %s: %w", s.dir, err)
	}
}
