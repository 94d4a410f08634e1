package store

import (
	"context"

	"foundry/host/internal/event"
)

const selectRunRecord = `SELECT b.body FROM run_records r JOIN records b ON b.hash = r.hash WHERE r.run_id = $1 AND r.kind = $2`

// RunRecord returns the body of a record, if it is of this run and of this kind.
func (s *Store) RunRecord(_ context.Context, runID, kind, hash string) ([]byte, error) {
	return scanValue[[]byte](s.read.row(selectRunRecord+` AND r.hash = $3 LIMIT 1`, runID, kind, hash))
}

// CallRecords returns, in order, the bodies of a run's records of one kind that
// hold a call with one of these ids. It reads them all, so ask for many at once.
func (s *Store) CallRecords(_ context.Context, runID, kind string, callIDs []string) ([][]byte, error) {
	return list(s.read, scanValue[[]byte], selectRunRecord+`
		AND CASE r.kind WHEN $2 THEN json_extract(CAST(b.body AS TEXT), '$.call.run.callId') END IN (SELECT value FROM json_each($3))
		ORDER BY r.number LIMIT $4`, runID, kind, string(event.Marshal(callIDs)), 100*len(callIDs))
}

// searchRuns keeps the runs whose id, agent, message, output or error holds a text,
// whatever the case of its ASCII letters.
func (f *filter) searchRuns(text string) {
	if text != "" {
		f.add(`instr(lower(r.id || ' ' || r.agent || ' ' || t.message || ' ' || t.output || ' ' || t.error), lower(?)) > 0`, text)
	}
}
