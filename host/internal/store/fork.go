package store

import (
	"context"
	"encoding/json"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// RunsOf lists the ids of a conversation's runs, oldest first.
func (s *Store) RunsOf(_ context.Context, conversationID string) ([]string, error) {
	return list(s.read, scanValue[string], `SELECT id FROM runs WHERE conversation_id = $1 ORDER BY place, number`, conversationID)
}

// MessagesThrough counts a conversation's messages up to the last of a run, and is zero if that has none.
func (s *Store) MessagesThrough(_ context.Context, r run.Run) (int, error) {
	return scanValue[int](s.read.row(`SELECT COALESCE(MAX(position), 0) FROM messages WHERE conversation_id = $1 AND run_id = $2`, r.ConversationID, r.ID))
}

// Branch is a new conversation that starts with what another had, but for the messages.
type Branch struct {
	ID, From string
	// Rewound are the keys of state, by plugin and key, that get another value than they have now. Nil is none.
	Rewound map[[2]string]json.RawMessage
	// Entries is how much of the guidance is copied.
	Entries int
}

// CreateBranch stores the conversation, with its state, its guidance, and its calls that are in doubt.
func (s *Store) CreateBranch(ctx context.Context, b Branch) error {
	return s.update(ctx, func(t *tx) error {
		if _, err := scanValue[string](t.row(`
			INSERT INTO conversations (`+conversationColumns+`) SELECT $1, instance_id, agent, owner, '', $3, $3 FROM conversations WHERE id = $2 RETURNING id`,
			b.ID, b.From, micros(t.now))); err != nil {
			return err
		}
		for _, statement := range []string{
			`INSERT INTO doubts (conversation_id, digest) SELECT $1, digest FROM doubts WHERE conversation_id = $2`,
			`INSERT INTO spaces (scope, scope_id, plugin, version, keys, bytes)
			 SELECT scope, $1, plugin, version, keys, bytes FROM spaces WHERE scope = 'conversation' AND scope_id = $2`,
			`INSERT INTO state (space, key, version, bytes, value)
			 SELECT fresh.number, key, state.version, state.bytes, value FROM spaces fresh, spaces old, state
			 WHERE fresh.scope = 'conversation' AND fresh.scope_id = $1 AND old.scope = 'conversation' AND old.scope_id = $2
			 AND old.plugin = fresh.plugin AND state.space = old.number`,
		} {
			if err := t.exec(statement, b.ID, b.From); err != nil {
				return err
			}
		}
		for key, value := range b.Rewound {
			if err := t.writeState(&run.StateWrite{Space: run.Space{Plugin: key[0], Scope: api.ScopeConversation, ID: b.ID}, Key: key[1], Value: value}); err != nil {
				return err
			}
		}
		// An entry names the conversation in which its hooks are called.
		naming := func(id string) string { return `"conversationId":` + string(event.Marshal(id)) }
		return t.exec(`
			INSERT INTO guidance (scope, scope_id, plugin, position, conversation_id, entry)
			SELECT scope, $1, plugin, position, $1, replace(entry, $4, $5) FROM guidance WHERE conversation_id = $2 AND position <= $3`,
			b.ID, b.From, b.Entries, naming(b.From), naming(b.ID))
	}, ofConversation(b.ID), ofConversation(b.From))
}

// ShareRecords makes a run keep blobs that another run stored.
func (s *Store) ShareRecords(ctx context.Context, runID string, hashes []string) error {
	return s.update(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO run_records (run_id, kind, hash) SELECT $1, $2, hash FROM records WHERE hash IN (SELECT value FROM json_each($3))`,
			runID, run.RecordBlob, set[string](hashes))
	}, ofRun(runID))
}
