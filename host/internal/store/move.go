package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// ErrCannotMove is wrapped by the errors of a move that was refused before anything was copied.
var ErrCannotMove = errors.New("cannot move the journal")

// Moved is what [Move] has copied.
type Moved struct {
	// To names the database, without its password.
	To           string           `json:"to"`
	Rows         map[string]int64 `json:"rows"`
	LastSequence int64            `json:"lastSequence"`
}

// Move copies the journal in a data folder into a PostgreSQL database that holds none, in one
// transaction, and reads it all back before it commits. Nothing else can open the folder's
// journal meanwhile, and it stays as it was. Progress hears of each table that is done.
func Move(ctx context.Context, dir, url string, progress func(table string, rows int64)) (Moved, error) {
	from, err := openSource(ctx, dir)
	if err != nil {
		return Moved{}, fmt.Errorf("%w in %s: %w", ErrCannotMove, dir, err)
	}
	defer from.close()
	to, err := OpenPostgres(ctx, url)
	if err != nil {
		return Moved{}, fmt.Errorf("%w: %w", ErrCannotMove, err)
	}
	defer to.Close()
	tx, err := to.Pool().Begin(ctx)
	if err != nil {
		return Moved{}, fmt.Errorf("%w to %s: %w", ErrCannotMove, to.Place(), err)
	}
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }() // after a commit it does nothing
	if err := reserve(ctx, tx, from.tables); err != nil {
		return Moved{}, fmt.Errorf("%w to %s: %w", ErrCannotMove, to.Place(), err)
	}

	moved := Moved{To: to.Place(), Rows: map[string]int64{}, LastSequence: from.sequences["events"]}
	for _, t := range from.tables {
		if moved.Rows[t.name], err = moveTable(ctx, from, tx, t); err != nil {
			return Moved{}, fmt.Errorf("cannot copy the table %s, so nothing was moved: %w", t.name, err)
		}
		progress(t.name, moved.Rows[t.name])
	}
	if _, err := tx.Exec(ctx, `UPDATE event_counter SET head = $1`, moved.LastSequence); err != nil {
		return Moved{}, fmt.Errorf("cannot set the counter of events, so nothing was moved: %w", err)
	}
	if err := tx.Commit(context.WithoutCancel(ctx)); err != nil {
		return Moved{}, fmt.Errorf("the commit in %s was not confirmed: %w; try again, and if the database then holds data, it has the whole journal", moved.To, err)
	}
	return moved, nil
}

// reserve keeps every other writer out of the target, and makes sure that it is empty.
func reserve(ctx context.Context, tx pgx.Tx, tables []movedTable) error {
	const unhurried = `SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0`
	if _, err := tx.Exec(ctx, unhurried); err != nil {
		return err
	}
	holdings := [][2]string{{"event_counter", "head > 0"}}
	for _, t := range tables {
		holdings = append(holdings, [2]string{t.name, "TRUE"})
	}
	for _, h := range holdings {
		var holds bool
		_, err := tx.Exec(ctx, `LOCK TABLE `+quoted(h[0])+` IN EXCLUSIVE MODE`)
		if err == nil {
			err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+quoted(h[0])+` WHERE `+h[1]+`)`).Scan(&holds)
		}
		switch {
		case codeOf(err) == codeLockTimeout || codeOf(err) == codeDeadlock:
			return errors.New("something else is writing there; stop it, or make a new database with createdb")
		case err != nil:
			return err
		case holds:
			return fmt.Errorf("it holds data already, in the table %s; make a new database with createdb, and start no server on it before the move", h[0])
		}
	}
	return nil
}

func moveTable(ctx context.Context, from *moveSource, tx pgx.Tx, t movedTable) (int64, error) {
	sent, err := copyTable(ctx, from, tx, t)
	if err != nil {
		return 0, err
	}
	stored, err := sumTable(ctx, tx, t)
	if err != nil {
		return 0, err
	}
	if stored != sent {
		return 0, fmt.Errorf("the %d rows that were read back are not the %d that were sent", stored.rows, sent.rows)
	}
	if err := restartIdentities(ctx, tx, t, from.sequences[t.name]); err != nil {
		return 0, err
	}
	_, err = tx.Exec(ctx, `ANALYZE `+quoted(t.name))
	return sent.rows, err
}

// restartIdentities makes a table go on counting where SQLite would have, which may be past rows that are deleted.
func restartIdentities(ctx context.Context, tx pgx.Tx, t movedTable, counted int64) error {
	rows, _ := tx.Query(ctx, `SELECT attname::text FROM pg_attribute WHERE attrelid = $1::text::regclass AND attidentity <> ''`, quoted(t.name)) // CollectRows reports it
	columns, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for i := 0; i < len(columns) && err == nil; i++ {
		var highest int64
		if err = tx.QueryRow(ctx, `SELECT COALESCE(MAX(`+quoted(columns[i])+`), 0) FROM `+quoted(t.name)).Scan(&highest); err == nil {
			_, err = tx.Exec(ctx, fmt.Sprintf(`ALTER TABLE %s ALTER COLUMN %s RESTART WITH %d`, quoted(t.name), quoted(columns[i]), max(highest, counted)+1))
		}
	}
	return err
}

// quoted returns a name as both databases take it.
func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }
