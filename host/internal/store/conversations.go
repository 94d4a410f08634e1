package store

import (
	"context"
	"fmt"
	"time"
)

// Conversation is a history with one instance of an agent.
type Conversation struct {
	ID         string    `json:"id"`
	InstanceID string    `json:"instanceId"`
	Agent      string    `json:"agent"`
	Owner      string    `json:"owner,omitempty"`
	Title      string    `json:"title"`
	CreatedAt  time.Time `json:"createdAt"`
	UpdatedAt  time.Time `json:"updatedAt"`
}

// Cursor returns the Before of the page that follows this conversation.
func (c Conversation) Cursor() string { return fmt.Sprintf("%d.%s", micros(c.UpdatedAt), c.ID) }

const conversationColumns = `id, instance_id, agent, owner, title, created_at, updated_at`

func scanConversation(row scanner) (Conversation, error) {
	var c Conversation
	err := row.Scan(&c.ID, &c.InstanceID, &c.Agent, &c.Owner, &c.Title, stamp{&c.CreatedAt}, stamp{&c.UpdatedAt})
	return c, err
}

// Conversation returns the conversation with this id.
func (s *Store) Conversation(_ context.Context, id string) (Conversation, error) {
	return scanConversation(s.read.row(`SELECT `+conversationColumns+` FROM conversations WHERE id = $1`, id))
}

// ConversationQuery selects conversations. Fields that are empty select everything.
type ConversationQuery struct {
	InstanceID, Agent, Owner string
	Before                   string
	Limit                    int
}

// Conversations lists conversations other than subagents', the last used first.
func (s *Store) Conversations(_ context.Context, q ConversationQuery) ([]Conversation, error) {
	f := filter{conditions: []string{"+parent_id = ''"}}
	f.equal("instance_id", q.InstanceID)
	f.equal("owner", q.Owner)
	f.equalBroadly("agent", q.Agent)
	if err := f.before("updated_at", q.Before); err != nil {
		return nil, err
	}
	query := `SELECT ` + conversationColumns + ` FROM conversations` + f.where() + ` ORDER BY updated_at DESC, id DESC LIMIT ` + f.arg(q.Limit)
	return list(s.read, scanConversation, query, f.args...)
}

// CreateConversation stores an empty conversation. Without a title it gets that of its first message.
func (s *Store) CreateConversation(ctx context.Context, c Conversation) (stored Conversation, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		stored, err = scanConversation(t.row(`INSERT INTO conversations (`+conversationColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $6) RETURNING `+conversationColumns,
			c.ID, c.InstanceID, c.Agent, c.Owner, c.Title, micros(t.now)))
		return err
	}, ofConversation(c.ID))
	return stored, err
}

// RenameConversation sets a conversation's title.
func (s *Store) RenameConversation(ctx context.Context, id, title string) (c Conversation, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		c, err = scanConversation(t.row(`UPDATE conversations SET title = $2 WHERE id = $1 RETURNING `+conversationColumns, id, title))
		return err
	}, ofConversation(id))
	return c, err
}

// DeleteConversation erases a conversation with its runs, events, records and state,
// on SQLite also from the bytes of the file. A worker that has one of its runs loses its lease.
func (s *Store) DeleteConversation(ctx context.Context, id string) error {
	if err := s.update(ctx, func(t *tx) error { return t.deleteConversation(id) }, everything); err != nil {
		return err
	}
	s.emptyLog()
	return nil
}

func (t *tx) deleteConversation(id string) error {
	children, err := list(t.statements, scanValue[string], `SELECT id FROM conversations WHERE parent_id = $1 AND parent_id <> ''`, id)
	for i := 0; i < len(children) && err == nil; i++ {
		err = t.deleteConversation(children[i])
	}
	if err != nil {
		return err
	}
	for _, statement := range []string{
		// As a join, PostgreSQL would read every use of a module that all runs share.
		`DELETE FROM records
		 WHERE hash IN (SELECT hash FROM run_records JOIN runs ON runs.id = run_id WHERE conversation_id = $1 AND run_records.body IS NULL)
		 AND (SELECT 1 FROM run_records other
			WHERE other.hash = records.hash AND other.body IS NULL AND (SELECT conversation_id FROM runs WHERE id = other.run_id) <> $1 LIMIT 1) IS NULL`,
		`DELETE FROM spaces WHERE scope = 'conversation' AND scope_id = $1`,
		`DELETE FROM conversations WHERE id = $1`,
	} {
		if err := t.exec(statement, id); err != nil {
			return err
		}
	}
	return nil
}
