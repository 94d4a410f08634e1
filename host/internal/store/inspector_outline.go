package store

import (
	"context"
	"encoding/json"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// Outline is the events of a run, and of a root run's subagents, without their payloads: enough
// to count, nest and place them. The last five lists are columns, with an item for each event.
type Outline struct {
	// Next is the cursor to go on from.
	Next int64 `json:"next"`
	More bool  `json:"more,omitempty" doc:"Set when the limit cut the page."`

	Types []string    `json:"types"`
	Runs  []string    `json:"runs"`
	Ties  []EventTies `json:"ties"`

	Sequence []int64 `json:"sequence" doc:"Each is the difference from the one before, and the first from 0."`
	Micros   []int64 `json:"micros" doc:"Microseconds since 1970, as differences too."`
	Type     []int   `json:"type" doc:"An index of types."`
	Run      []int   `json:"run" doc:"An index of runs."`
	Tie      []int   `json:"tie" doc:"An index of ties."`
}

// EventTies are the ids in an event's data that tie it to other events, or to a screenshot.
type EventTies struct {
	CallID        string `json:"callId,omitempty"`
	SubagentRunID string `json:"subagentRunId,omitempty"`
	ApprovalID    string `json:"approvalId,omitempty"`
	OperationID   string `json:"operationId,omitempty"`
	ParentCallID  string `json:"parentCallId,omitempty"`
	Image         string `json:"image,omitempty"`
}

// selectTies passes over a plugin's own events, whose fields mean what the plugin likes.
func (d *dialect) selectTies() string {
	ties := `e.data`
	if d.readsJSON {
		ties = `json_extract(e.data, '$.callId', '$.subagentRunId', '$.approvalId', '$.operationId', '$.parentCallId', '$.image')`
	}
	return `CASE WHEN e.category IN ('run', 'model', 'plugin') THEN '[]' ELSE ` + ties + ` END`
}

// listTies makes of an event's data the list that SQLite does.
func listTies(data string) string {
	var t EventTies
	_ = json.Unmarshal([]byte(data), &t) // what is not a string is no id
	return string(event.Marshal([]string{t.CallID, t.SubagentRunID, t.ApprovalID, t.OperationID, t.ParentCallID, t.Image}))
}

// Outline returns up to limit events after a cursor. With a text, they are only those whose
// type or data holds it, whatever the case of its ASCII letters.
func (s *Store) Outline(ctx context.Context, runID string, after int64, text string, limit int) (out Outline, err error) {
	if out.Next, err = s.Head(ctx); err != nil {
		return out, err
	}
	var f filter
	f.add("e.run_id IN (SELECT id FROM runs WHERE root_id = ? OR id = ?)", runID)
	f.add("e.sequence > ?", after)
	f.add("e.sequence <= ?", out.Next)
	if text != "" {
		f.add(`instr(lower(e.type || ' ' || e.data), lower(?)) > 0`, text)
	}
	var types, runs, ties dictionary
	var sequence, micros int64
	out.Micros, out.Type, out.Run, out.Tie = []int64{}, []int{}, []int{}, []int{}
	out.Sequence, err = list(s.read, func(row scanner) (int64, error) {
		lastSequence, lastMicros := sequence, micros
		var eventType, run, tie string
		err := row.Scan(&sequence, &micros, &eventType, &run, &tie)
		if !s.read.readsJSON && tie != "[]" {
			tie = listTies(tie)
		}
		out.Micros = append(out.Micros, micros-lastMicros)
		out.Type, out.Run, out.Tie = append(out.Type, types.index(eventType)), append(out.Run, runs.index(run)), append(out.Tie, ties.index(tie))
		return sequence - lastSequence, err
	}, `SELECT e.sequence, e.time, e.type, e.run_id, `+s.read.selectTies()+` FROM events e`+f.where()+` ORDER BY e.sequence LIMIT `+f.arg(limit), f.args...)
	if out.More = len(out.Sequence) == limit; out.More {
		out.Next = sequence
	}
	out.Types, out.Runs = append([]string{}, types.words...), append([]string{}, runs.words...)
	out.Ties = make([]EventTies, len(ties.words))
	for i, tie := range ties.words {
		var ids [6]string
		_ = json.Unmarshal([]byte(tie), &ids) // what is not a string is no id
		out.Ties[i] = EventTies{ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]}
	}
	return out, err
}

// dictionary numbers words in the order in which they first come.
type dictionary struct {
	words   []string
	indexes map[string]int
}

func (d *dictionary) index(word string) int {
	i, ok := d.indexes[word]
	if !ok {
		if d.indexes == nil {
			d.indexes = map[string]int{}
		}
		i, d.words = len(d.words), append(d.words, word)
		d.indexes[word] = i
	}
	return i
}

// EventsAt returns, in order, the events with these sequences that are in a run's outline.
// If they are large it returns only the first of them.
func (s *Store) EventsAt(_ context.Context, runID string, sequences []int64) ([]api.Event, error) {
	var f filter
	f.add("e.sequence IN (SELECT value FROM json_each(?))", set[int64](sequences))
	f.add("(r.root_id = ? OR r.id = ?)", runID)
	size := 0
	return list(s.read, func(row scanner) (e api.Event, err error) {
		if size > maxPageBytes {
			return e, errEnough
		}
		err = row.Scan(eventFields(&e)...)
		size += len(e.Data)
		return e, err
	}, `SELECT `+eventColumns+` FROM events e CROSS JOIN runs r ON r.id = e.run_id`+f.where()+` ORDER BY e.sequence`, f.args...)
}
