package store

import (
	"context"
	"encoding/json"
	"slices"
)

const selectRunRecord = selectBody + ` WHERE r.run_id = $1 AND r.kind = $2`

// RunRecord returns the body of a record, if it is of this run and of this kind.
func (s *Store) RunRecord(_ context.Context, runID, kind, hash string) ([]byte, error) {
	return scanValue[[]byte](s.read.row(selectRunRecord+` AND r.hash = $3 LIMIT 1`, runID, kind, hash))
}

// CallRecords returns, in order, the bodies of a run's records of one kind that
// hold a call with one of these ids. It reads them all, so ask for many at once.
func (s *Store) CallRecords(_ context.Context, runID, kind string, callIDs []string) ([][]byte, error) {
	found := 0
	return list(s.read, func(row scanner) (body []byte, err error) {
		if found == 100*len(callIDs) {
			return nil, errEnough
		}
		if err := row.Scan(&body); err != nil {
			return nil, err
		}
		var record struct {
			Call struct{ Run struct{ CallID string } }
		}
		if json.Unmarshal(body, &record) != nil || !slices.Contains(callIDs, record.Call.Run.CallID) {
			return nil, errSkip
		}
		found++
		return body, nil
	}, selectRunRecord+` ORDER BY r.number`, runID, kind)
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
	found := 0
	shots, err := list(s.read, func(row scanner) (shot Screenshot, err error) {
		if found == limit {
			return shot, errEnough
		}
		var data struct{ CallID, Image string }
		if err := row.Scan(&shot.Sequence, &shot.RunID, decoded{&data}); err != nil {
			return shot, err
		}
		if shot.CallID, shot.Image = data.CallID, data.Image; shot.Image == "" {
			return shot, errSkip
		}
		found++
		return shot, nil
	}, `SELECT e.sequence, e.run_id, e.data FROM runs r CROSS JOIN events e ON e.run_id = r.id
		WHERE r.conversation_id = $1 AND e.category = 'operation' AND instr(e.data, '"image":') > 0
		ORDER BY e.sequence DESC`, conversationID)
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
