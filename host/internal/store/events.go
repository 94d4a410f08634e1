package store

import (
	"cmp"
	"context"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

const (
	defaultEventPage = 500
	// maxPageBytes ends a page early when its rows are large.
	maxPageBytes = 4 << 20
)

const eventColumns = `e.id, e.sequence, e.time, e.type, e.category, r.agent, r.conversation_id, e.run_id, e.data`

func eventFields(e *api.Event) []any {
	return []any{&e.ID, &e.Sequence, stamp{&e.Timestamp}, &e.Type, &e.Category, &e.Agent, &e.ConversationID, &e.RunID, decoded{&e.Data}}
}

// Head returns the sequence of the newest event, even if that has been deleted.
func (s *Store) Head(_ context.Context) (int64, error) {
	return scanValue[int64](s.read.row(s.read.head))
}

// Events implements [event.Log].
func (s *Store) Events(_ context.Context, q event.Query) (event.Page, error) {
	// Read first, so that the cursor cannot pass an event that the query did not see.
	var newest, oldest int64
	if err := s.read.row(`SELECT (`+s.read.head+`), COALESCE((SELECT MIN(sequence) FROM events), 0)`).Scan(&newest, &oldest); err != nil {
		return event.Page{}, err
	}
	if q.After > 0 && (q.After+1 < cmp.Or(oldest, newest+1) || q.After > newest) {
		return event.Page{}, event.ErrGone
	}
	if q.After == newest {
		return event.Page{Events: []api.Event{}, Next: newest}, nil
	}
	var f filter
	f.add("e.sequence > ?", q.After)
	f.add("e.sequence <= ?", newest)
	f.equal("e.run_id", q.RunID)
	if q.RootRunID != "" {
		f.add("e.run_id IN (SELECT id FROM runs WHERE root_id = ?)", q.RootRunID)
	}
	if q.ConversationID != "" {
		f.add("e.run_id IN (SELECT id FROM runs WHERE conversation_id = ?)", q.ConversationID)
	}
	f.equal("r.owner", q.Owner)
	if len(q.Categories) > 0 {
		f.add("e.category IN (SELECT value FROM json_each(?))", set[string](q.Categories))
	}
	// CROSS JOIN makes SQLite walk the events in order, and not all the runs of an owner.
	limit, size := cmp.Or(q.Limit, defaultEventPage), 0
	query := `SELECT ` + eventColumns + `, r.root_id, r.owner FROM events e CROSS JOIN runs r ON r.id = e.run_id` + f.where() + ` ORDER BY e.sequence LIMIT ` + f.arg(limit)
	var scopes []event.Scope
	events, err := list(s.read, func(row scanner) (e api.Event, err error) {
		if size > maxPageBytes {
			return e, errEnough
		}
		var scope event.Scope
		err = row.Scan(append(eventFields(&e), &scope.RootRunID, &scope.Owner)...)
		scopes, size = append(scopes, scope), size+len(e.Data)
		return e, err
	}, query, f.args...)
	if err != nil {
		return event.Page{}, err
	}
	more := len(events) == limit || size > maxPageBytes
	if more {
		newest = events[len(events)-1].Sequence
	}
	return event.Page{Events: events, Next: newest, More: more, Scopes: scopes}, nil
}

func (t *tx) addEvents(runID string, aside bool, drafts ...event.Draft) error {
	for _, e := range drafts {
		if t.group != nil {
			t.group.events.add(e.ID, cmp.Or(e.RunID, runID), micros(e.Time), e.Type, event.Category(e.Type), flag(aside), string(e.Data))
		} else if err := t.exec(`INSERT INTO events (id, run_id, time, type, category, aside, data) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			e.ID, cmp.Or(e.RunID, runID), micros(e.Time), e.Type, event.Category(e.Type), flag(aside), string(e.Data)); err != nil {
			return err
		}
		if err := t.enqueue(cmp.Or(e.RunID, runID), e); err != nil {
			return err
		}
		t.announce = true
	}
	return nil
}
