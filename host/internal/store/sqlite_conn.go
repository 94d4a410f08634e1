package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// sqliteConn runs queries on a connection or a pool, preparing each once.
//
// It does not pass cancellation on. Queries are short, and the driver interrupts
// a cancelled one in a way that can hit the connection's next statement.
type sqliteConn struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	prepared sync.Map
}

func (c *sqliteConn) statements() *statements { return &statements{c, sqliteDialect, time.Now} }

func (c *sqliteConn) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := c.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := c.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	first, raced := c.prepared.LoadOrStore(query, stmt)
	if raced {
		_ = stmt.Close()
	}
	return first.(*sql.Stmt), nil
}

func (c *sqliteConn) close() {
	for _, stmt := range c.prepared.Range {
		_ = stmt.(*sql.Stmt).Close()
	}
}

func (c *sqliteConn) exec(query string, args ...any) error {
	_, err := c.count(query, args...)
	return err
}

func (c *sqliteConn) count(query string, args ...any) (int64, error) {
	stmt, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c *sqliteConn) each(take func(scanner) error, query string, args ...any) error {
	stmt, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = take(rows)
	}
	// A statement that writes may fail only as it is closed.
	if closing := rows.Close(); closing != nil {
		return closing
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

// errUntidy means that a write failed halfway, and has no savepoint to go back to.
var errUntidy = errors.New("a write failed halfway")

// commitSQLite uses savepoints only for a second try. They copy every page that a
// write touches, and writes seldom fail once they have changed something.
func (s *Store) commitSQLite(conn *sqliteConn, group []*write) {
	t, err := s.transact(conn, group, (*tx).unguarded)
	if errors.Is(err, errUntidy) {
		_ = t.exec("ROLLBACK") // SQLite may have done so itself
		t, err = s.transact(conn, group, (*tx).underSavepoint)
	}
	if err != nil {
		failure := s.sqlite.explain(err)
		s.failure.Store(&failure)
		_ = t.exec("ROLLBACK") // SQLite may have done so itself
	} else {
		if t.announce {
			s.changed.Notify()
		}
		for _, m := range t.messages {
			s.listeners.tell(m)
		}
	}
	for _, w := range group {
		if err != nil {
			w.err = err
		}
		w.finish(s.sqlite.explain(w.err))
	}
}

func (s *Store) transact(conn *sqliteConn, group []*write, apply func(*tx, *write) error) (*tx, error) {
	t := s.newTx(conn.statements())
	err := t.exec("BEGIN IMMEDIATE")
	t.now = time.Now()
	for _, w := range group {
		if err == nil {
			err = apply(t, w)
		}
	}
	if err == nil {
		err = t.exec("COMMIT")
	}
	return t, err
}

// unguarded runs one write, which may be refused as long as it has changed nothing.
func (t *tx) unguarded(w *write) error {
	changes := func() (int64, error) { return scanValue[int64](t.row(`SELECT total_changes()`)) }
	before, err := changes()
	if err != nil {
		return err
	}
	told := len(t.messages)
	if w.err = w.apply(t); w.err == nil {
		return nil
	}
	t.messages = t.messages[:told]
	_, broke := errors.AsType[*sqlite.Error](w.err)
	if after, err := changes(); broke || err != nil || after != before {
		return errUntidy
	}
	return nil
}

// underSavepoint runs one write. Its own error is the transaction's.
func (t *tx) underSavepoint(w *write) error {
	if err := t.exec("SAVEPOINT write"); err != nil {
		return err
	}
	told := len(t.messages)
	if w.err = w.apply(t); w.err != nil {
		t.messages = t.messages[:told]
		if t.exec("ROLLBACK TO write") != nil {
			return w.err
		}
	}
	return t.exec("RELEASE write")
}

// explain gives SQLite's own failures their place and their remedy.
func (f *sqliteFile) explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return fmt.Errorf("cannot write the journal in %s: %w (%w); free some space, and nothing stored is lost", f.dir, ErrFull, err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("cannot write the journal in %s: another program holds it locked (%w)", f.dir, err)
	default:
		return fmt.Errorf("cannot write the journal in %s: %w", f.dir, err)
	}
}
