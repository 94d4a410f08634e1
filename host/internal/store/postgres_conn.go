package store

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// pipeline sends statements on one connection, as many as it can in each round trip.
// After a failure it sends no more.
type pipeline struct {
	ctx  context.Context
	conn *pgx.Conn
	// held is the statements that wait to be sent, and waiting is their number.
	held    *pgconn.Batch
	waiting int
	// changes counts the statements that have changed rows, or may yet.
	changes int
	failure error
}

var binaryFormat = []int16{pgtype.BinaryFormatCode}

func (p *pipeline) exec(query string, args ...any) error {
	p.changes++
	return p.hold(query, args...)
}

func (p *pipeline) count(query string, args ...any) (int64, error) {
	_ = p.hold(query, args...) // send has its error
	return p.send(nil)
}

func (p *pipeline) each(take func(scanner) error, query string, args ...any) error {
	_ = p.hold(query, args...) // send has its error
	_, err := p.send(take)
	return err
}

// hold adds a statement to the next round trip.
func (p *pipeline) hold(query string, args ...any) error {
	if p.failure != nil {
		return p.failure
	}
	types, values, err := encodeArguments(p.conn.TypeMap(), args)
	if err != nil {
		return p.fail(err)
	}
	name, err := p.prepare(query, types)
	if err != nil {
		return p.fail(err)
	}
	if p.held == nil {
		p.held = new(pgconn.Batch)
	}
	p.held.ExecPrepared(name, values, binaryFormat, binaryFormat)
	p.waiting++
	return nil
}

// prepare names a statement, once on each connection. Its parameters have the types of the
// arguments, as in SQLite, and not those that PostgreSQL would guess.
func (p *pipeline) prepare(query string, types []uint32) (string, error) {
	prepared := p.conn.PgConn().CustomData()
	if name, ok := prepared[query].(string); ok {
		return name, nil
	}
	ctx, cancel := context.WithTimeout(p.ctx, answerTimeout)
	defer cancel()
	name := "store_" + strconv.Itoa(len(prepared))
	if _, err := p.conn.PgConn().Prepare(ctx, name, translate(query), types); err != nil {
		return "", err
	}
	prepared[query] = name
	return name, nil
}

// send makes the round trip. It hands the rows of the last statement to take, and
// returns how many that changed.
func (p *pipeline) send(take func(scanner) error) (changed int64, err error) {
	if p.failure != nil || p.waiting == 0 {
		return 0, p.failure
	}
	ctx, cancel := context.WithTimeout(p.ctx, answerTimeout)
	defer cancel()
	results, waiting := p.conn.PgConn().ExecBatch(ctx, p.held), p.waiting
	p.held, p.waiting = nil, 0
	var tag pgconn.CommandTag
	for results.NextResult() {
		rows := results.ResultReader()
		for waiting--; waiting == 0 && take != nil && err == nil && rows.NextRow(); {
			err = take(pgRow{rows})
		}
		tag, _ = rows.Close() // results has its error
	}
	if failure := results.Close(); failure != nil {
		return 0, p.fail(failure)
	}
	if !tag.Select() && tag.RowsAffected() > 0 {
		p.changes++
	}
	return tag.RowsAffected(), err
}

func (p *pipeline) fail(err error) error {
	// After a failover the connection may lead to a standby.
	if codeOf(err) == codeReadOnly {
		hangUp(p.conn.PgConn())
	}
	if p.conn.IsClosed() || pgconn.Timeout(err) {
		err = outage{err}
	}
	p.failure = cmp.Or(p.failure, err)
	return p.failure
}

// ask runs one query, outside any transaction.
func (p *postgres) ask(ctx context.Context, take func(scanner) error, query string, args ...any) error {
	conn, err := p.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return (&pipeline{ctx: ctx, conn: conn.Conn()}).each(take, query, args...)
}

// pgReader runs queries on any connection, and waits out an outage.
type pgReader struct{ *Store }

func (pgReader) exec(string, ...any) error           { panic("store: a write outside update") }
func (pgReader) count(string, ...any) (int64, error) { panic("store: a write outside update") }

func (r pgReader) each(take func(scanner) error, query string, args ...any) error {
	deadline, begun := time.Now().Add(patience), false
	for tries := 0; ; tries++ {
		err := r.postgres.ask(context.Background(), func(row scanner) error {
			begun = true
			return take(row)
		}, query, args...)
		if err == nil || begun || !passing(err) || time.Now().After(deadline) || !r.pause(backoff(tries)) {
			return r.postgres.explain(err)
		}
	}
}
