package store

import (
	"context"
	"errors"

	"foundry/host/internal/run"
)

// Record returns the body that has this hash.
func (s *Store) Record(_ context.Context, hash string) ([]byte, error) {
	return scanValue[[]byte](s.read.row(`SELECT body FROM records WHERE hash = $1`, hash))
}

// Records lists a run's records in the order that they were made, without their bodies.
func (s *Store) Records(_ context.Context, runID string) ([]run.Record, error) {
	return list(s.read, func(row scanner) (run.Record, error) {
		var r run.Record
		err := row.Scan(&r.Kind, &r.Hash)
		return r, err
	}, `SELECT kind, hash FROM run_records WHERE run_id = $1 ORDER BY number`, runID)
}

const smallRecord = 16 << 10

func (t *tx) addRecords(runID string, records []run.Record) error {
	for _, r := range records {
		// Looking first saves handing the database megabytes of a module that it has.
		err := run.ErrNotFound
		if len(r.Body) > smallRecord {
			_, err = scanValue[int](t.row(`SELECT 1 FROM records WHERE hash = $1`, r.Hash))
		}
		if errors.Is(err, run.ErrNotFound) {
			err = t.exec(`INSERT INTO records (hash, body) VALUES ($1, COALESCE($2, x'')) ON CONFLICT DO NOTHING`, r.Hash, r.Body)
		}
		if err != nil {
			return err
		}
		if err := t.exec(`INSERT INTO run_records (run_id, kind, hash) VALUES ($1, $2, $3)`, runID, r.Kind, r.Hash); err != nil {
			return err
		}
	}
	return nil
}
