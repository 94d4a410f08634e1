package store

import (
	"context"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
)

// History implements [run.Runs].
func (s *Store) History(_ context.Context, conversationID string) ([]loop.Message, error) {
	return list(s.read, func(row scanner) (loop.Message, error) {
		var m loop.Message
		err := row.Scan(decoded{&m})
		return m, err
	}, `SELECT body FROM messages WHERE conversation_id = $1 ORDER BY position`, conversationID)
}

// Message is a stored message, with its place in the conversation.
type Message struct {
	Position  int64     `json:"position"`
	RunID     string    `json:"runId"`
	CreatedAt time.Time `json:"createdAt"`
	loop.Message
}

// Messages lists up to limit messages, from the one next to a position: onwards
// from after it, or if backwards, back from before it. Large ones end a page early.
func (s *Store) Messages(_ context.Context, conversationID string, position int64, backwards bool, limit int) ([]Message, error) {
	order := `position > $2 ORDER BY position`
	if backwards {
		order = `position < $2 ORDER BY position DESC`
	}
	size := 0
	return list(s.read, func(row scanner) (m Message, err error) {
		if size > maxPageBytes {
			return m, errEnough
		}
		var length int
		err = row.Scan(&m.Position, &m.RunID, stamp{&m.CreatedAt}, &length, decoded{&m.Message})
		size += length
		return m, err
	}, `SELECT position, run_id, created_at, octet_length(body), body FROM messages WHERE conversation_id = $1 AND `+order+` LIMIT $3`, conversationID, position, limit)
}

// encodeMessages does the encoding before the write, off the one writer's goroutine.
func encodeMessages(messages []loop.Message) []string {
	bodies := make([]string, len(messages))
	for i, m := range messages {
		bodies[i] = string(event.Marshal(m))
	}
	return bodies
}

func (t *tx) addMessages(conversationID, runID string, bodies []string) error {
	for _, body := range bodies {
		if err := t.exec(`
			INSERT INTO messages (conversation_id, position, run_id, created_at, body)
			VALUES ($1, (SELECT COALESCE(MAX(position), 0) + 1 FROM messages WHERE conversation_id = $1), $2, $3, $4)`,
			conversationID, runID, micros(t.now), body); err != nil {
			return err
		}
	}
	return nil
}
