package store

import (
	"context"
	"errors"

	"foundry/host/internal/run"
)

// shared reports whether a record is stored once for all runs, and found by its hash. The
// rest lie with their run, since an index of hashes costs a commit one page for each.
func shared(r run.Record) bool {
	return r.Kind == run.RecordModule || r.Kind == run.RecordBlob || r.Kind == run.RecordImage
}

// Record returns the module, blob or image that has this hash.
func (s *Store) Record(_ context.Context, hash string) ([]byte, error) {
	return scanValue[[]byte](s.read.row(`SELECT body FROM records WHERE hash = $1`, hash))
}

// Records lists a run's records in the order that they were made, without their bodies.
func (s *Store) Records(_ context.Context, runID string) ([]run.Record, error) {
	return list(s.read, func(row scanner) (run.Record, error) {
		var r run.Record
		err := row.Scan(&r.Number, &r.Kind, &r.Hash)
		return r, err
	}, `SELECT number, kind, hash FROM run_records WHERE run_id = $1 ORDER BY number`, runID)
}

const selectBody = `SELECT COALESCE(r.body, (SELECT body FROM records WHERE hash = r.hash)) FROM run_records r`

// RecordBody returns the body of a record that [Store.Records] has listed.
func (s *Store) RecordBody(_ context.Context, r run.Record) ([]byte, error) {
	// SQLite may give the number of a record that has been deleted to another.
	return scanValue[[]byte](s.read.row(selectBody+` WHERE r.number = $1 AND r.hash = $2`, r.Number, r.Hash))
}

func (t *tx) addRecords(runID string, records []run.Record) (err error) {
	for i := 0; i < len(records) && err == nil; i++ {
		if r := records[i]; shared(r) {
			err = t.addShared(runID, r)
		} else {
			err = t.exec(`INSERT INTO run_records (run_id, kind, hash, body) VALUES ($1, $2, $3, COALESCE($4, x''))`, runID, r.Kind, r.Hash, r.Body)
		}
	}
	return err
}

const smallRecord = 16 << 10

func (t *tx) addShared(runID string, r run.Record) error {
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
	return t.exec(`INSERT INTO run_records (run_id, kind, hash) VALUES ($1, $2, $3)`, runID, r.Kind, r.Hash)
}
