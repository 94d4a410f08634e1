package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"foundry/host/internal/run"
)

// statements runs queries on a connection or a pool, preparing each once.
//
// It does not pass cancellation on. Queries are short, and the driver interrupts
// a cancelled one in a way that can hit the connection's next statement.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	prepared sync.Map
}

func (s *statements) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	first, raced := s.prepared.LoadOrStore(query, stmt)
	if raced {
		_ = stmt.Close()
	}
	return first.(*sql.Stmt), nil
}

func (s *statements) close() {
	for _, stmt := range s.prepared.Range {
		_ = stmt.(*sql.Stmt).Close()
	}
}

func (s *statements) exec(query string, args ...any) error {
	_, err := s.count(query, args...)
	return err
}

// count runs a statement and returns how many rows it changed.
func (s *statements) count(query string, args ...any) (int64, error) {
	stmt, err := s.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// row is the first row of a query. Scan returns run.ErrNotFound if there is none.
type row struct {
	*sql.Row
	err error
}

func (s *statements) row(query string, args ...any) row {
	stmt, err := s.prepare(query)
	if err != nil {
		return row{err: err}
	}
	return row{Row: stmt.QueryRow(args...)}
}

func (r row) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	err := r.Row.Scan(dest...)
	if errors.Is(err, sql.ErrNoRows) {
		return run.ErrNotFound
	}
	return err
}

type scanner interface{ Scan(dest ...any) error }

// errEnough is returned by a scan function to end a listing early, without its row.
var errEnough = errors.New("enough rows")

// list scans every row of a query. The result is never nil.
func list[T any](s *statements, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	stmt, err := s.prepare(query)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

func scanValue[T any](r scanner) (T, error) {
	var value T
	err := r.Scan(&value)
	return value, err
}

// decoded scans a column of JSON into the value that it points to.
type decoded struct{ into any }

func (d decoded) Scan(src any) error {
	text, _ := src.(string)
	if raw, ok := d.into.(*json.RawMessage); ok {
		if text != "" {
			*raw = json.RawMessage(text)
		}
		return nil
	}
	return json.Unmarshal([]byte(text), d.into)
}

// filter builds a WHERE clause. Conditions are constants of this package, and
// values always travel as arguments.
type filter struct {
	conditions []string
	args       []any
}

// arg adds an argument and returns its placeholder.
func (f *filter) arg(value any) string {
	f.args = append(f.args, value)
	return fmt.Sprintf("$%d", len(f.args))
}

// add adds a condition, in which ? stands for the value.
func (f *filter) add(condition string, value any) {
	f.conditions = append(f.conditions, strings.ReplaceAll(condition, "?", f.arg(value)))
}

// equal adds a condition unless the value is empty.
func (f *filter) equal(column, value string) {
	if value != "" {
		f.add(column+" = ?", value)
	}
}

// before keeps the rows that follow a cursor, TIME.ID, in a list by that column with the latest first.
func (f *filter) before(column, cursor string) error {
	if cursor == "" {
		return nil
	}
	when, id, _ := strings.Cut(cursor, ".")
	at, err := strconv.ParseInt(when, 10, 64)
	if err != nil {
		return run.Invalidf("the cursor is not one that this list gave")
	}
	f.add("("+column+", id) < (?, "+f.arg(id)+")", at)
	return nil
}

func (f *filter) where() string {
	if len(f.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(f.conditions, " AND ")
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
