package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"foundry/host/internal/run"
)

// Health is how the store stands.
type Health struct {
	Database string `json:"database"`
	// Error is set while commits fail.
	Error string `json:"error,omitempty"`
	// Bytes is the space in use, without that which deletions have freed for reuse. On PostgreSQL it is an estimate.
	Bytes        int64 `json:"bytes"`
	LastSequence int64 `json:"lastSequence"`
	Queued       int   `json:"queued"`
	Running      int   `json:"running"`
	Waiting      int   `json:"waiting"`
}

// Failing returns why commits fail, if they do.
func (s *Store) Failing() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Health reads how the store stands.
func (s *Store) Health(ctx context.Context) (h Health, err error) {
	h.Database = s.read.name
	if err := s.Failing(); err != nil {
		h.Error = err.Error()
	}
	if h.Bytes, err = s.usedBytes(); err != nil {
		return h, err
	}
	if h.LastSequence, err = s.Head(ctx); err != nil {
		return h, err
	}
	err = s.read.row(`
		SELECT COUNT(*) FILTER (WHERE status = 'queued'), COUNT(*) FILTER (WHERE status = 'running'), COUNT(*) FILTER (WHERE status = 'waiting')
		FROM runs WHERE status IN ('queued', 'running', 'waiting')`).Scan(&h.Queued, &h.Running, &h.Waiting)
	return h, err
}

func (s *Store) usedBytes() (int64, error) {
	return scanValue[int64](s.read.row(s.read.size))
}

// exceeds reports whether the store holds more than maxBytes.
func (s *Store) exceeds(maxBytes int64) (bool, error) {
	if maxBytes == 0 {
		return false, nil
	}
	used, err := s.usedBytes()
	return used > maxBytes, err
}

// selectIdle finds the conversation that has been idle longest, if that is since before $1.
const selectIdle = `
	SELECT id FROM conversations WHERE updated_at < $1 AND +parent_id = ''
	AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation_id = conversations.id AND (finished_at = 0 OR finished_at >= $1))
	AND NOT EXISTS (SELECT 1 FROM schedules WHERE conversation_id = conversations.id AND next_at > 0)
	AND NOT EXISTS (SELECT 1 FROM runs r JOIN deliveries d ON d.run_id = r.id WHERE r.conversation_id = conversations.id AND d.status = 'pending')
	ORDER BY updated_at LIMIT 1`

// Prune deletes the conversations that have been idle longest, until none has been
// for maxAge and the store is within maxBytes. Zero is no bound. A conversation
// with a run that is not over, a schedule to come or a pending delivery is kept.
func (s *Store) Prune(ctx context.Context, maxAge time.Duration, maxBytes int64) (deleted int, err error) {
	for {
		over, err := s.exceeds(maxBytes)
		if err != nil {
			return deleted, err
		}
		var idleSince time.Time
		switch {
		case over:
			idleSince = s.Now().Add(-minIdle)
		case maxAge > 0:
			idleSince = s.Now().Add(-maxAge)
		}
		// Runs are held up only if there is something to delete, and then for one conversation.
		if _, err = scanValue[string](s.read.row(selectIdle, micros(idleSince))); err == nil {
			err = s.update(ctx, func(t *tx) error {
				id, err := scanValue[string](t.row(selectIdle, micros(idleSince)))
				if err != nil {
					return err
				}
				return t.deleteConversation(id)
			}, everything)
		}
		if errors.Is(err, run.ErrNotFound) {
			break
		}
		if err != nil {
			return deleted, err
		}
		deleted++
	}
	if deleted > 0 {
		s.emptyLog()
	}
	return deleted, nil
}

// minIdle gives a client the time to read a run's result, however full the store is.
const minIdle = 5 * time.Second

// emptyLog moves the write-ahead log into the file and truncates it, since it holds
// copies of what has been deleted. If a reader is in the way, a later checkpoint
// overwrites them.
func (s *Store) emptyLog() {
	if s.sqlite != nil {
		_, _ = s.sqlite.writeDB.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	}
}

// Backup writes a consistent copy of the journal to a new file, while it is in use.
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.postgres != nil {
		return fmt.Errorf("the journal is in %s; back it up with pg_dump --format custom", s.postgres.place)
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already; choose a new name, since a backup overwrites nothing", path)
	}
	if err != nil {
		return err
	}
	_, err = s.sqlite.writeDB.ExecContext(ctx, `VACUUM INTO $1`, path)
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path)
		return fmt.Errorf("cannot write the backup %s: %w", path, err)
	}
	return nil
}
