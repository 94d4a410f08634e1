package store

import (
	"context"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
)

// addTrigger stores what started a run, and who is to hear of it.
func (t *tx) addTrigger(sub run.Submission) error {
	for target, types := range sub.Recipients {
		for _, eventType := range types {
			if err := t.exec(`INSERT INTO recipients (run_id, type, target) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, sub.Run.ID, eventType, target); err != nil {
				return err
			}
		}
	}
	switch trigger := sub.Trigger.(type) {
	case schedule.Step:
		return t.fire(trigger, sub.Run.ID)
	case event.Receipt:
		if err := t.exec(`INSERT INTO receipts (webhook, event_id, digest, run_id, created_at) VALUES ($1, $2, NULLIF($3, ''), $4, $5)`,
			trigger.Name, trigger.EventID, trigger.Digest, sub.Run.ID, micros(t.now)); err != nil {
			return err
		}
		return t.addEvents(sub.Run.ID, false, t.draft(event.WebhookReceived, trigger))
	}
	return nil
}

// draft makes an event of data that came from outside.
func (t *tx) draft(eventType string, data any) event.Draft {
	draft := event.New(eventType, data)
	if t.redact != nil {
		draft.Data = t.redact(draft.Data)
	}
	return draft
}

func receivedRun(on *statements, r event.Receipt) (string, error) {
	return scanValue[string](on.row(`
		SELECT run_id FROM receipts WHERE webhook = $1 AND event_id = $2
		UNION ALL SELECT run_id FROM receipts WHERE webhook = $1 AND digest = $3 LIMIT 1`, r.Name, r.EventID, r.Digest))
}

// ReceivedRun returns the run that a webhook started for an event.
func (s *Store) ReceivedRun(ctx context.Context, r event.Receipt) (run.Run, error) {
	id, err := receivedRun(s.read, r)
	if err != nil {
		return run.Run{}, err
	}
	return s.Run(ctx, id)
}

// Receipts sums up the runs of a webhook that are kept.
type Receipts struct {
	Runs      int64     `json:"runs"`
	LastAt    time.Time `json:"lastAt,omitzero"`
	LastRunID string    `json:"lastRunId,omitempty"`
}

// Receipts sums up what a webhook has started.
func (s *Store) Receipts(_ context.Context, webhook string) (r Receipts, err error) {
	err = s.read.row(`
		SELECT COUNT(*), MAX(created_at), COALESCE((SELECT run_id FROM receipts WHERE webhook = $1 ORDER BY created_at DESC LIMIT 1), '')
		FROM receipts WHERE webhook = $1`, webhook).Scan(&r.Runs, stamp{&r.LastAt}, &r.LastRunID)
	return r, err
}
