package store

import (
	"context"
	"slices"

	"foundry/host/internal/run"
)

// The bits of the columns has and lost.
const (
	hasBrowser = 1 << iota
	hasSandbox
	hasFiles
)

func bitsOf(r run.Resources) (bits int64) {
	for bit, set := range map[int64]bool{hasBrowser: r.Browser, hasSandbox: r.Sandbox, hasFiles: r.Files} {
		if set {
			bits |= bit
		}
	}
	return bits
}

func resourcesOf(bits int64) run.Resources {
	return run.Resources{Browser: bits&hasBrowser != 0, Sandbox: bits&hasSandbox != 0, Files: bits&hasFiles != 0}
}

const holdingColumns = `conversation_id, root_id, node, process, folder, has, lost`

func scanHolding(row scanner) (h run.Holding, err error) {
	var has, lost int64
	err = row.Scan(&h.ConversationID, &h.RootID, &h.Node, &h.Process, &h.Folder, &has, &lost)
	h.Has, h.Lost = resourcesOf(has), resourcesOf(lost)
	return h, err
}

// Holdings returns those of a conversation and of its subagents.
func (s *Store) Holdings(_ context.Context, conversationID string) ([]run.Holding, error) {
	return list(s.read, scanHolding, `SELECT `+holdingColumns+` FROM holdings WHERE conversation_id = $1 OR root_id = $1`, conversationID)
}

// HeldIn lists the conversations whose holding is in a data folder.
func (s *Store) HeldIn(_ context.Context, folder string) ([]string, error) {
	return list(s.read, scanValue[string], `SELECT conversation_id FROM holdings WHERE folder = $1`, folder)
}

// AmendHolding stores what a conversation has, unless it has left the holding's process.
func (s *Store) AmendHolding(ctx context.Context, h run.Holding) error {
	return s.update(ctx, func(t *tx) error {
		return t.exec(`UPDATE holdings SET has = $3 WHERE conversation_id = $1 AND process = $2`, h.ConversationID, h.Process, bitsOf(h.Has))
	}, ofConversation(h.ConversationID))
}

// writeHolding makes a run's write, if it is about its conversation's resources.
func (t *tx) writeHolding(kept any) error {
	switch w := kept.(type) {
	case run.Holding:
		// A subagent's conversation may have been deleted since its holding was read.
		return t.exec(`
			INSERT INTO holdings (`+holdingColumns+`)
			SELECT id, $2, $3, $4, $5, CAST($6 AS BIGINT), CAST($7 AS BIGINT) FROM conversations WHERE id = $1
			ON CONFLICT (conversation_id) DO UPDATE SET
				node = excluded.node, process = excluded.process, folder = excluded.folder, has = excluded.has, lost = holdings.lost | excluded.lost`,
			w.ConversationID, w.RootID, w.Node, w.Process, w.Folder, bitsOf(w.Has), bitsOf(w.Lost))
	case run.Told:
		return t.exec(`UPDATE holdings SET lost = 0 WHERE conversation_id = $1`, w.ConversationID)
	}
	return nil
}

// Inherit makes a node the one to go to for the files that earlier nodes left in its data folder.
func (s *Store) Inherit(ctx context.Context, folder, node string) error {
	return s.update(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO folders (id, node) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET node = excluded.node`, folder, node)
	}, named("folder "+folder))
}

// Homes lists the nodes that a conversation's next run should go to, the best first: those
// that hold something for it or its subagents, and then those that have inherited its files.
func (s *Store) Homes(_ context.Context, conversationID string) ([]string, error) {
	pairs, err := list(s.read, scanPair, `
		SELECT h.node, COALESCE(f.node, '') FROM holdings h LEFT JOIN folders f ON f.id = h.folder AND h.has & $2 <> 0
		WHERE (h.conversation_id = $1 OR h.root_id = $1) AND h.has <> 0 ORDER BY h.conversation_id`, conversationID, int64(hasFiles))
	homes := make([]string, 2*len(pairs))
	for i, pair := range pairs {
		homes[i], homes[len(pairs)+i] = pair[0], pair[1]
	}
	return slices.DeleteFunc(homes, func(node string) bool { return node == "" }), err
}

func scanPair(row scanner) (pair [2]string, err error) {
	err = row.Scan(&pair[0], &pair[1])
	return pair, err
}
