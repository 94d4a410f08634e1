package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"foundry/host/internal/guidance"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// The pause before a conversation's hooks are tried again doubles from the first to the last.
const (
	firstHookPause = 5 * time.Second
	lastHookPause  = time.Hour
)

// GuidanceEntries implements [guidance.Log].
func (s *Store) GuidanceEntries(_ context.Context, space guidance.Space, after int) ([]json.RawMessage, error) {
	return list(s.read, func(row scanner) (entry json.RawMessage, err error) {
		err = row.Scan(decoded{&entry})
		return entry, err
	}, `SELECT entry FROM guidance WHERE scope = $1 AND scope_id = $2 AND plugin = $3 AND position > $4 ORDER BY position`, space.Scope, space.ID, space.Plugin, after)
}

// HasConversation implements [guidance.Log].
func (s *Store) HasConversation(ctx context.Context, id string) (bool, error) {
	_, err := s.Conversation(ctx, id)
	if errors.Is(err, run.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// WriteGuidance makes a write that no worker makes. Its events are put with a run of its conversation.
func (s *Store) WriteGuidance(ctx context.Context, runID string, w *guidance.Write) error {
	return s.update(ctx, func(t *tx) error {
		if _, err := scanValue[int](t.row(`SELECT 1 FROM runs WHERE id = $1`, runID)); err != nil {
			return err
		}
		return t.writeKept(runID, w)
	}, locksOfChange(runID, &run.Change{Kept: w})...)
}

// writeKept makes the write of a [run.Keeper], if there is one.
func (t *tx) writeKept(runID string, kept any) error {
	w, ok := kept.(*guidance.Write)
	if !ok {
		return t.writeHolding(kept)
	}
	var conversation any
	if w.Space.Scope == api.ScopeConversation {
		conversation = w.Space.ID
	}
	for i, entry := range w.Entries {
		// Positions have no gaps, so if the first is free, so are the rest.
		added, err := t.count(`INSERT INTO guidance (scope, scope_id, plugin, position, conversation_id, entry) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			w.Space.Scope, w.Space.ID, w.Space.Plugin, w.After+1+i, conversation, string(entry))
		if w.Lost = added == 0; w.Lost || err != nil {
			return err
		}
	}
	statement := `DELETE FROM guidance_owed WHERE conversation_id = $1 AND plugin = $2`
	if w.Owed {
		statement = `INSERT INTO guidance_owed (conversation_id, plugin, wakes, due_at) VALUES ($1, $2, 0, 0) ON CONFLICT (conversation_id, plugin) DO NOTHING`
	}
	if w.Owed && w.Urgent {
		statement = `INSERT INTO guidance_owed (conversation_id, plugin, wakes, due_at) VALUES ($1, $2, 0, 0) ON CONFLICT (conversation_id, plugin) DO UPDATE SET wakes = 0, due_at = 0`
	}
	if err := t.exec(statement, w.Conversation, w.Space.Plugin); err != nil {
		return err
	}
	events := slices.Clone(w.Events)
	for i := 0; i < len(events) && t.redact != nil; i++ {
		events[i].Data = t.redact(events[i].Data)
	}
	return t.addEvents(runID, false, events...)
}

// OwedHooks is a conversation with hooks of a plugin to call.
type OwedHooks struct{ ConversationID, Plugin string }

// TakeOwedHooks returns conversations whose hooks are due, and that have no run to call them.
// It returns each to one process only, and again after a pause if the hooks are still owed.
func (s *Store) TakeOwedHooks(ctx context.Context) (taken []OwedHooks, err error) {
	type due struct {
		OwedHooks
		wakes, at int64
	}
	all, err := list(s.read, func(row scanner) (d due, err error) {
		err = row.Scan(&d.ConversationID, &d.Plugin, &d.wakes, &d.at)
		return d, err
	}, `SELECT conversation_id, plugin, wakes, due_at FROM guidance_owed owed WHERE due_at <= $1
		AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.conversation_id = owed.conversation_id AND finished_at = 0)
		ORDER BY due_at LIMIT 100`, micros(s.Now()))
	if err != nil || len(all) == 0 {
		return nil, err
	}
	locks := make([]lock, len(all))
	for i, d := range all {
		locks[i] = ofConversation(d.ConversationID)
	}
	err = s.update(ctx, func(t *tx) error {
		taken = nil
		for _, d := range all {
			next := t.now.Add(min(firstHookPause<<min(d.wakes, 20), lastHookPause))
			won, err := t.count(`UPDATE guidance_owed SET wakes = wakes + 1, due_at = $4 WHERE conversation_id = $1 AND plugin = $2 AND due_at = $3`,
				d.ConversationID, d.Plugin, d.at, micros(next))
			if err != nil {
				return err
			}
			if won > 0 {
				taken = append(taken, d.OwedHooks)
			}
		}
		return nil
	}, locks...)
	if err != nil {
		return nil, err
	}
	return taken, nil
}
