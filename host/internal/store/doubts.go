package store

import (
	"context"

	"foundry/host/internal/run"
)

// rootConversation is the conversation of the root of the run $1.
const rootConversation = `(SELECT root.conversation_id FROM runs JOIN runs root ON root.id = runs.root_id WHERE runs.id = $1)`

// InDoubt implements [run.Runs].
func (s *Store) InDoubt(_ context.Context, runID, digest string) (bool, error) {
	return scanValue[bool](s.read.row(`SELECT EXISTS (SELECT 1 FROM doubts WHERE conversation_id = `+rootConversation+` AND digest = $2)`, runID, digest))
}

func (t *tx) writeDoubts(runID string, doubts []run.Doubt) error {
	for _, d := range doubts {
		statement := `INSERT INTO doubts (conversation_id, digest) VALUES (` + rootConversation + `, $2) ON CONFLICT DO NOTHING`
		if d.Lifted {
			statement = `DELETE FROM doubts WHERE conversation_id = ` + rootConversation + ` AND digest = $2`
		}
		if err := t.exec(statement, runID, d.Digest); err != nil {
			return err
		}
	}
	return nil
}
