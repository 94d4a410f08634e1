package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// channel carries every message between nodes.
	channel = "foundry"
	// topicEvents has the id of a store that has committed events.
	topicEvents = "events"
	// pollInterval is how soon an event is noticed whose message was lost.
	pollInterval = 500 * time.Millisecond
	// selectClock is the database's time, as it is stored.
	selectClock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`
)

// watchPostgres is the polling behind the messages. It also tells whether the database can be reached.
func (s *Store) watchPostgres() {
	var seen int64
	for s.pause(pollInterval) {
		head, err := s.postgres.poll(s.life)
		if err != nil {
			err = s.postgres.explain(err)
			s.failure.Store(&err)
			continue
		}
		if s.failure.Load() != nil && s.update(s.life, func(*tx) error { return nil }) == nil {
			s.failure.Store(nil)
		}
		if head != seen {
			seen = head
			s.changed.Notify()
		}
	}
}

// poll reads the newest event's sequence, and sets the clock.
func (p *postgres) poll(ctx context.Context) (head int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var now time.Time
	asked := time.Now()
	err = p.ask(ctx, func(row scanner) error { return row.Scan(&head, stamp{&now}) }, `SELECT head, `+selectClock+` FROM event_counter WHERE one`)
	if err == nil {
		// The clock was read at some time between the question and the answer. A skew that fits that stays.
		p.skew.Store(min(max(p.skew.Load(), int64(time.Until(now))), int64(now.Sub(asked))))
	}
	return head, err
}

// subscribe makes a connection that hears the nodes' messages.
func (p *postgres) subscribe(ctx context.Context) (*pgconn.PgConn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	config := p.pool.Config().ConnConfig.Config
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) {
		topic, payload, _ := strings.Cut(unescapeText(n.Payload), " ")
		p.hear(message{topic, payload})
	}
	conn, err := pgconn.ConnectConfig(ctx, &config)
	if err != nil {
		return nil, outage{err}
	}
	if err := conn.Exec(ctx, `LISTEN `+channel).Close(); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

// hear takes a message from a node, which may be this one.
func (s *Store) hear(m message) {
	if m.topic != topicEvents {
		s.listeners.tell(m)
	} else if m.payload != s.postgres.id {
		s.changed.Notify()
	}
}

// listen keeps a connection subscribed until the store is closed.
func (s *Store) listen(conn *pgconn.PgConn) {
	for {
		if conn != nil {
			for s.await(conn) == nil {
				continue
			}
			hangUp(conn)
		}
		if !s.pause(pollInterval) {
			return
		}
		conn, _ = s.postgres.subscribe(s.life) // the poll reports an outage
	}
}

// await waits for a message. After a silence it checks that the connection is alive.
func (s *Store) await(conn *pgconn.PgConn) error {
	silence, cancel := context.WithTimeout(s.life, connectTimeout)
	defer cancel()
	if err := conn.WaitForNotification(silence); err == nil || silence.Err() == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.life, connectTimeout)
	defer cancel()
	return conn.Ping(ctx)
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}
