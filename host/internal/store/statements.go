package store

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// connection runs statements on one of the databases. They are written for SQLite, and
// [translate] has the little that PostgreSQL spells otherwise.
type connection interface {
	// exec may hold a statement back until another is sent, which then gets its error.
	exec(query string, args ...any) error
	// count runs a statement and returns how many rows it changed.
	count(query string, args ...any) (int64, error)
	// each hands over the rows of a query until take returns an error, and returns that.
	each(take func(scanner) error, query string, args ...any) error
}

// statements is a connection, with what differs between the databases.
type statements struct {
	connection
	*dialect
	// clock is the database's, by which leases lapse.
	clock func() time.Time
}

// row is the first row of a query, which runs when it is scanned.
type row struct {
	on    connection
	query string
	args  []any
}

func (s *statements) row(query string, args ...any) row { return row{s.connection, query, args} }

// Scan returns run.ErrNotFound if there is no row.
func (r row) Scan(dest ...any) error {
	scanned := run.ErrNotFound
	err := r.on.each(func(first scanner) error {
		scanned = first.Scan(dest...)
		return errEnough
	}, r.query, r.args...)
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return scanned
}

type scanner interface{ Scan(dest ...any) error }

// wider is a row with more columns than its scan function knows of.
type wider struct {
	scanner
	more []any
}

func (w wider) Scan(dest ...any) error { return w.scanner.Scan(append(dest, w.more...)...) }

var (
	// errEnough is returned by a scan function to end a listing early, without its row.
	errEnough = errors.New("enough rows")
	// errSkip is returned by a scan function to leave its row out.
	errSkip = errors.New("not this row")
)

// list scans every row of a query. The result is never nil.
func list[T any](s *statements, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	items := []T{}
	err := s.each(func(row scanner) error {
		item, err := scan(row)
		if err == nil {
			items = append(items, item)
		} else if errors.Is(err, errSkip) {
			return nil
		}
		return err
	}, query, args...)
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}
	return items, nil
}

// set is the argument of IN (SELECT value FROM json_each($1)).
type set[T string | int64] []T

func (s set[T]) Value() (driver.Value, error) { return string(event.Marshal(s)), nil }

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

// equalBroadly is equal for a value that most rows may have. Its index is used only
// if no value has been asked for yet.
func (f *filter) equalBroadly(column, value string) {
	if len(f.args) > 0 {
		column = "+" + column
	}
	f.equal(column, value)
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
