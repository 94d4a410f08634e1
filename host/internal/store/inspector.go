package store

import (
	"context"
	"slices"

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

// Screenshot is an image that a script took during a tool call.
type Screenshot struct {
	Sequence int64  `json:"sequence" doc:"That of its operation's last event."`
	RunID    string `json:"runId"`
	CallID   string `json:"callId"`
	Image    string `json:"image" doc:"The hash of its record."`
}

// Screenshots returns the latest of a conversation's screenshots, the oldest first.
func (s *Store) Screenshots(_ context.Context, conversationID string, limit int) ([]Screenshot, error) {
	shots, err := list(s.read, func(row scanner) (shot Screenshot, err error) {
		err = row.Scan(&shot.Sequence, &shot.RunID, &shot.CallID, &shot.Image)
		return shot, err
	}, `SELECT e.sequence, e.run_id, COALESCE(json_extract(e.data, '$.callId'), ''), json_extract(e.data, '$.image')
		FROM runs r CROSS JOIN events e ON e.run_id = r.id
		WHERE r.conversation_id = $1 AND e.category = 'operation' AND json_extract(e.data, '$.image') IS NOT NULL
		ORDER BY e.sequence DESC LIMIT $2`, conversationID, limit)
	slices.Reverse(shots)
	return shots, err
}

// searchRuns keeps the runs whose id, agent, message, output or error holds a text,
// whatever the case of its ASCII letters.
func (f *filter) searchRuns(text string) {
	if text != "" {
		f.add(`instr(lower(r.id || ' ' || r.agent || ' ' || t.message || ' ' || t.output || ' ' || t.error), lower(?)) > 0`, text)
	}
}
