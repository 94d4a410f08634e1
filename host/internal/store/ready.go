package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"foundry/host/internal/schedule"
)

// ReadyKind is a kind of work.
type ReadyKind string

// The kinds of work, and what the ID and the Version of each are.
const (
	// ReadyRun has a run that is queued and can be claimed, and its epoch.
	ReadyRun ReadyKind = "run"
	// ReadySchedule has a schedule and its version.
	ReadySchedule ReadyKind = "schedule"
	// ReadyDelivery has the target of a delivery, and the delivery's epoch.
	ReadyDelivery ReadyKind = "delivery"
)

// Ready is work that a commit has made possible. The same may be told of twice.
type Ready struct {
	Kind    ReadyKind
	ID      string
	Version int64
	// At is when it is due, or zero.
	At time.Time
	// ConversationID is set for a run.
	ConversationID string
}

// ReadyHook hears of work inside the transaction that makes it ready, and its error undoes that.
// It must not end the transaction, nor use the store.
type ReadyHook func(ctx context.Context, tx pgx.Tx, ready []Ready) error

// OnReady sets the hook. On SQLite it is never called.
func (s *Store) OnReady(hook ReadyHook) {
	if s.postgres != nil {
		s.postgres.ready.Store(&hook)
	}
}

// touched lists, by kind, what a group may have made ready.
type touched [touchKinds]set[string]

const (
	touchedRun = iota
	// touchedEnd is a run that has ended, and so lets others start.
	touchedEnd
	touchedSchedule
	touchedDelivery
	touchKinds
)

func (t *tx) touch(kind int, id string) {
	if t.group != nil {
		t.group.touched[kind] = append(t.group.touched[kind], id)
	}
}

// selectReady takes the time, and then the lists of [touched].
const selectReady = `
	SELECT 'run', id, epoch, 0::bigint, conversation_id FROM runs
	WHERE id = ANY($2 || ARRAY(
		SELECT id FROM runs WHERE conversation_id = ANY(ARRAY(SELECT conversation_id FROM runs WHERE id = ANY($3))) AND finished_at = 0))
	AND +runs.status = 'queued' AND (one_shot = 0 OR stop = 1) AND ` + claimable + `
	UNION ALL
	SELECT 'schedule', id, version, GREATEST(next_at, retry_at), '' FROM schedules
	WHERE id = ANY($4 || ARRAY(SELECT id FROM schedules WHERE last_run_id = ANY($3) AND overlap = '` + schedule.OverlapWait + `'))
	AND next_at <> 0 AND paused = 0
	UNION ALL
	SELECT 'delivery', target, epoch, due_at, '' FROM deliveries WHERE id = ANY($5) AND +status = 'pending'`

func (t *tx) tellReady(hook ReadyHook) error {
	args, some := []any{micros(t.now)}, false
	for _, ids := range t.group.touched {
		args, some = append(args, ids), some || len(ids) > 0
	}
	if !some {
		return nil
	}
	ready, err := list(t.statements, func(row scanner) (r Ready, err error) {
		err = row.Scan(&r.Kind, &r.ID, &r.Version, stamp{&r.At}, &r.ConversationID)
		return r, err
	}, selectReady, args...)
	if err != nil || len(ready) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(t.group.ctx, answerTimeout)
	defer cancel()
	if err := hook(ctx, lentTx{t.group.conn}, ready); err != nil {
		return t.group.fail(err)
	}
	return nil
}

// lentTx is a group's transaction as pgx has one. pgx's own would cost a round trip to begin.
type lentTx struct{ conn *pgx.Conn }

var errLent = errors.New("the transaction is the store's to end")

func (lentTx) Commit(context.Context) error   { return errLent }
func (lentTx) Rollback(context.Context) error { return errLent }
func (lentTx) LargeObjects() pgx.LargeObjects { return pgx.LargeObjects{} }
func (t lentTx) Conn() *pgx.Conn              { return t.conn }

func (lentTx) Begin(context.Context) (pgx.Tx, error) {
	return nil, errors.New("a group's transaction has no savepoints")
}

func (t lentTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	return t.conn.CopyFrom(ctx, table, columns, rows)
}

func (t lentTx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	return t.conn.SendBatch(ctx, b)
}

func (t lentTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	return t.conn.Prepare(ctx, name, sql)
}

func (t lentTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return t.conn.Exec(ctx, sql, args...)
}

func (t lentTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return t.conn.Query(ctx, sql, args...)
}

func (t lentTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return t.conn.QueryRow(ctx, sql, args...)
}
