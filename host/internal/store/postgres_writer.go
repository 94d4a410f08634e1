package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// pgWriter commits one group at a time to PostgreSQL.
//
// Each transaction stores its serial under the writer's id. When the answer to a COMMIT is lost,
// that receipt says whether it happened. A transaction's own id would not: a server that has
// crashed may give it out again.
type pgWriter struct {
	store  *Store
	id     string
	serial int64
}

// pgGroup is a transaction, with what it saves for its last round trip.
type pgGroup struct {
	*pipeline
	events  eventRows
	touched touched
}

// The first keys of the advisory locks. The second is 0, or the hash of a name.
const (
	lockSpace    = "1181707620"
	lockSpaceAll = "1181707621"
)

const (
	shareAll = `SELECT pg_advisory_xact_lock_shared(` + lockSpaceAll + `, 0)`
	takeAll  = `SELECT pg_advisory_xact_lock(` + lockSpaceAll + `, 0)`
	// takeLocks takes them in order, so that no two groups wait for each other.
	takeLocks = `
		SELECT pg_advisory_xact_lock(` + lockSpace + `, key) FROM (
			SELECT hashtext(name) AS key FROM unnest($1) name
			UNION SELECT (SELECT hashtext(root.conversation_id) FROM runs JOIN runs root ON root.id = runs.root_id WHERE runs.id = run) FROM unnest($2) run
			ORDER BY key) keys`
	writeReceipt = `
		INSERT INTO commit_receipts (writer, serial, written_at) VALUES ($1, $2, ` + selectClock + `)
		ON CONFLICT (writer) DO UPDATE SET serial = $2, written_at = excluded.written_at RETURNING written_at`
	// readReceipt is a write, so that it waits for a transaction that is still ending.
	readReceipt = `
		INSERT INTO commit_receipts (writer, serial, written_at) VALUES ($1, 0, ` + selectClock + `)
		ON CONFLICT (writer) DO UPDATE SET written_at = excluded.written_at RETURNING serial`
	// insertEvents numbers them from the counter, whose row stays locked until the COMMIT that is
	// sent with it. So events appear in the order of their sequences, and without gaps.
	insertEvents = `
		WITH counter AS (UPDATE event_counter SET head = head + cardinality($1) WHERE one RETURNING head - cardinality($1) AS before)
		INSERT INTO events (sequence, id, run_id, time, type, category, aside, data)
		SELECT before + n, id, run_id, time, type, category, aside, data
		FROM counter, unnest($1, $2, $3, $4, $5, $6, $7) WITH ORDINALITY AS e (id, run_id, time, type, category, aside, data, n)`
)

// eventRows is the columns of the events that wait for their sequences.
type eventRows struct {
	id, runID, eventType, category, data set[string]
	time, aside                          set[int64]
}

func (r *eventRows) add(id, runID string, time int64, eventType, category string, aside int, data string) {
	r.id, r.runID, r.eventType, r.category = append(r.id, id), append(r.runID, runID), append(r.eventType, eventType), append(r.category, category)
	r.time, r.aside, r.data = append(r.time, time), append(r.aside, int64(aside)), append(r.data, data)
}

// inDoubt is the error of a COMMIT that was sent and not answered.
type inDoubt struct{ error }

func (d inDoubt) Unwrap() error { return d.error }

// commit finishes every write of a group, and tries for as long as their patience lasts.
func (w *pgWriter) commit(group []*write) {
	s := w.store
	for tries := 0; len(group) > 0; tries++ {
		err := w.attempt(group)
		if _, unanswered := errors.AsType[inDoubt](err); unanswered {
			committed, unknown := w.settle(group)
			if unknown != nil {
				w.fail(group, outage{unknown})
				return
			}
			if committed {
				err = nil
				s.changed.Notify()
			}
		}
		switch {
		case err == nil:
			for _, one := range group {
				one.finish(one.err)
			}
			return
		case passing(err):
			if codeOf(err) == codeLockTimeout {
				s.postgres.evictStalled(s.life)
			}
			open := s.pause(backoff(tries))
			group = slices.DeleteFunc(group, func(one *write) bool {
				late := !open || time.Now().After(one.deadline)
				if late {
					w.fail([]*write{one}, err)
				}
				return late
			})
		case len(group) > 1:
			// One of them is at fault. This is rare, and spares all the others a savepoint.
			for _, one := range group {
				w.commit([]*write{one})
			}
			return
		default:
			w.fail(group, err)
			return
		}
	}
}

func (w *pgWriter) fail(group []*write, cause error) {
	err := w.store.postgres.explain(cause)
	if passing(cause) || errors.Is(err, ErrFull) {
		w.store.failure.Store(&err)
	}
	for _, one := range group {
		one.finish(err)
	}
}

// attempt runs a group as one transaction. A write that is refused before it has changed
// anything keeps its error and leaves the rest alone. Any other error undoes them all.
func (w *pgWriter) attempt(group []*write) error {
	s := w.store
	conn, err := s.postgres.acquire(s.life)
	if err != nil {
		return err
	}
	defer conn.Release() // which closes one that is still in a transaction
	g := &pgGroup{pipeline: &pipeline{ctx: context.Background(), conn: conn.Conn()}}
	t := s.newTx(&statements{g, postgresDialect, s.postgres.now})
	t.group = g
	if err = w.begin(t, group); err == nil {
		err = t.applyAll(group)
	}
	if hook := s.postgres.ready.Load(); err == nil && hook != nil {
		err = t.tellReady(*hook)
	}
	if err == nil {
		err = w.end(t)
	}
	if err != nil && conn.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(s.life, connectTimeout)
		defer cancel()
		_ = conn.Conn().PgConn().Exec(ctx, `ROLLBACK`).Close()
	}
	return err
}

// begin takes the group's locks, and then the time, in one round trip.
func (w *pgWriter) begin(t *tx, group []*write) error {
	var names, runs set[string]
	all := shareAll
	for _, one := range group {
		for _, l := range one.locks {
			switch l.kind {
			case lockName:
				names = append(names, l.name)
			case lockRun:
				runs = append(runs, l.name)
			case lockAll:
				all = takeAll
			}
		}
	}
	w.serial++
	// A pipeline keeps its first error for the statement that is sent last.
	_ = t.exec(`BEGIN`)
	_ = t.exec(all)
	_ = t.exec(takeLocks, names, runs)
	return t.row(writeReceipt, w.id, w.serial).Scan(stamp{&t.now})
}

func (t *tx) applyAll(group []*write) error {
	progress := func() int { return t.group.changes + len(t.group.events.id) + len(t.messages) }
	for _, w := range group {
		before := progress()
		w.err = w.apply(t)
		if t.group.failure != nil || w.err != nil && progress() > before {
			return cmp.Or(t.group.failure, w.err)
		}
	}
	return nil
}

// end sends all that is left with the COMMIT, so that the counter is never held while the server waits for this node.
func (w *pgWriter) end(t *tx) error {
	s := w.store
	if t.announce {
		t.broadcast(topicEvents, s.postgres.id)
	}
	for _, m := range t.messages {
		_ = t.exec(`SELECT pg_notify('`+channel+`', $1)`, m.String())
	}
	if e := t.group.events; t.announce {
		_ = t.exec(insertEvents, e.id, e.runID, e.time, e.eventType, e.category, e.aside, e.data)
	}
	_, err := t.count(`COMMIT`)
	if isOutage(err) {
		return inDoubt{err}
	}
	if err == nil && t.announce {
		s.changed.Notify()
	}
	return err
}

// settle finds out whether the last attempt was committed.
func (w *pgWriter) settle(group []*write) (committed bool, err error) {
	s := w.store
	deadline := slices.MaxFunc(group, func(a, b *write) int { return a.deadline.Compare(b.deadline) }).deadline
	for tries := 0; ; tries++ {
		var serial int64
		err := s.postgres.ask(s.life, func(row scanner) error { return row.Scan(&serial) }, readReceipt, w.id)
		if err == nil || time.Now().After(deadline) || !s.pause(backoff(tries)) {
			return serial == w.serial, err
		}
		if codeOf(err) == codeLockTimeout {
			s.postgres.evictStalled(s.life)
		}
	}
}

// lockLate takes a lock in the middle of a write. So that it closes no circle, a write takes at most this one.
func (t *tx) lockLate(l lock) error {
	return t.group.hold(takeLocks, set[string]{l.name}, set[string]{})
}

// evictStalled ends the transactions of nodes that stopped in the middle of a round trip. The server
// does not count those as idle, so no timeout of its own would. Their writers try again.
func (p *postgres) evictStalled(ctx context.Context) {
	_ = p.ask(ctx, nil, `
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity a
		WHERE datname = current_database() AND wait_event IN ('ClientRead', 'ClientWrite') AND query_start < now() - interval '3 seconds'
		AND EXISTS (SELECT 1 FROM pg_locks l WHERE l.pid = a.pid AND locktype = 'advisory' AND classid = `+lockSpaceAll+` AND objid = 0 AND granted)`)
}
