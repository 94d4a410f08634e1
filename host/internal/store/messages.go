package store

import (
	"context"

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
