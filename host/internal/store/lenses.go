package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// The queries of this file name their index, so that none can come to depend on the size of the store.

// selectBareRun is selectRun without the texts.
const selectBareRun = `
	SELECT id, conversation_id, instance_id, agent, owner, status, one_shot, steered_from, parent_id, root_id,
	       lease_until, checkpoint, created_at, started_at, finished_at, '', '', ''
	FROM runs`

// BareRun returns a run without its message, output and error.
func (s *Store) BareRun(_ context.Context, id string) (run.Run, error) {
	return s.read.scanRun(s.read.row(selectBareRun+` WHERE id = $1`, id))
}

// UnfinishedRuns returns a conversation's bare runs that are not over, in the order of its queue.
func (s *Store) UnfinishedRuns(_ context.Context, conversationID string, limit int) ([]run.Run, error) {
	return list(s.read, s.read.scanRun, selectBareRun+` INDEXED BY runs_by_conversation
		WHERE conversation_id = $1 AND finished_at = 0 ORDER BY place, number LIMIT $2`, conversationID, limit)
}

// FinishedRuns returns a conversation's bare runs that are over, the last to finish first.
func (s *Store) FinishedRuns(_ context.Context, conversationID string, limit int) ([]run.Run, error) {
	return list(s.read, s.read.scanRun, selectBareRun+` INDEXED BY runs_by_conversation
		WHERE conversation_id = $1 AND finished_at > 0 ORDER BY finished_at DESC, number DESC LIMIT $2`, conversationID, limit)
}

// SubagentRuns returns the bare runs that a run has called, newest first.
func (s *Store) SubagentRuns(_ context.Context, runID string, limit int) ([]run.Run, error) {
	return list(s.read, s.read.scanRun, selectBareRun+` INDEXED BY runs_by_parent WHERE parent_id = $1 ORDER BY number DESC LIMIT $2`, runID, limit)
}

// Question is an approval without its texts.
type Question struct {
	ID, CallID, Kind, Tool string
	// AskerID is the run that waits for it.
	AskerID string
	Status  run.ApprovalStatus

	CreatedAt, ExpiresAt, DecidedAt time.Time
}

// Questions returns the latest approvals of a root run and its subagents, oldest first.
func (s *Store) Questions(_ context.Context, rootRunID string, limit int) ([]Question, error) {
	questions, err := list(s.read, func(row scanner) (q Question, err error) {
		err = row.Scan(&q.ID, &q.CallID, &q.Kind, &q.Tool, &q.AskerID, &q.Status, stamp{&q.CreatedAt}, stamp{&q.ExpiresAt}, stamp{&q.DecidedAt})
		return q, err
	}, `SELECT id, call_id, kind, tool, asker_id, status, created_at, expires_at, decided_at
		FROM approvals INDEXED BY approvals_by_call WHERE run_id = $1 ORDER BY number DESC LIMIT $2`, rootRunID, limit)
	slices.Reverse(questions)
	return questions, err
}

// isMilestone is the condition of the index milestones_by_run. A run may have any number of other events.
const isMilestone = `category IN ('run', 'model', 'tool', 'approval', 'grant', 'output') AND type <> 'model.delta' AND aside = 0`

var payloadFields = []string{"input", "output", "text", "message", "error", "stack"}

// eventData returns the column of an event's data, with or without its payloads, and what to scan it into.
func (s *Store) eventData(payloads bool) (column string, into func(*api.Event) any) {
	column, into = "e.data", func(e *api.Event) any { return decoded{&e.Data} }
	switch {
	case payloads:
	case s.read.readsJSON:
		column = `json_remove(e.data, '$.` + strings.Join(payloadFields, `', '$.`) + `')`
	default:
		into = func(e *api.Event) any { return without{&e.Data, payloadFields} }
	}
	return column, into
}

// Milestones hands over, in order, the latest of the events that begin, end or refuse a step
// of one run. They have only a type, a time and data. take must not use the store.
func (s *Store) Milestones(_ context.Context, runID string, limit int, payloads bool, take func(api.Event)) error {
	data, into := s.eventData(payloads)
	_, err := list(s.read, func(row scanner) (struct{}, error) {
		var e api.Event
		err := row.Scan(&e.Type, stamp{&e.Timestamp}, into(&e))
		if err == nil {
			take(e)
		}
		return struct{}{}, err
	}, `SELECT e.type, e.time, `+data+` FROM events e WHERE e.sequence IN (
			SELECT sequence FROM events INDEXED BY milestones_by_run WHERE run_id = $1 AND `+isMilestone+` ORDER BY sequence DESC LIMIT $2)
		ORDER BY e.sequence`, runID, limit)
	return err
}

// milestoneWindow is how many events one call of MilestonesAfter looks at.
const milestoneWindow = 2000

// MilestonesAfter returns the next milestones of all runs, without their payloads. The page
// may be empty though more follow: the reader has caught up when its cursor stays.
func (s *Store) MilestonesAfter(ctx context.Context, after int64) (page event.Page, err error) {
	newest, err := s.Head(ctx)
	if err != nil || newest <= after {
		return event.Page{Next: after}, err
	}
	page.Next = min(newest, after+milestoneWindow)
	data, into := s.eventData(false)
	page.Events, err = list(s.read, func(row scanner) (e api.Event, err error) {
		err = row.Scan(&e.Sequence, &e.Type, &e.RunID, &e.Agent, into(&e))
		return e, err
	}, `SELECT e.sequence, e.type, e.run_id, r.agent, `+data+` FROM events e CROSS JOIN runs r ON r.id = e.run_id
		WHERE e.sequence > $1 AND e.sequence <= $2 AND `+isMilestone+` ORDER BY e.sequence`, after, page.Next)
	return page, err
}

// Cursor returns how far a reader of the whole journal has got. A new one starts at the present.
func (s *Store) Cursor(ctx context.Context, reader string) (int64, error) {
	const query = `SELECT sequence FROM cursors WHERE subscriber = $1`
	sequence, err := scanValue[int64](s.read.row(query, reader))
	if !errors.Is(err, run.ErrNotFound) {
		return sequence, err
	}
	if err := s.update(ctx, func(t *tx) error { return t.addCursor(reader) }); err != nil {
		return 0, err
	}
	return scanValue[int64](s.read.row(query, reader))
}
