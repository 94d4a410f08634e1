package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"foundry/host/internal/run"
)

// Token is a credential, of which only the hash is kept.
type Token struct {
	ID, Hash, Kind, Name string
	// Parent is the id of the token that minted this one, if a stored one did.
	Parent string
	// Caller says what its bearer may do.
	Caller               json.RawMessage
	CreatedAt, ExpiresAt time.Time
}

// TokenNamed is the kind of token whose name is unique.
const TokenNamed = "named"

const (
	tokenColumns = `id, hash, kind, name, COALESCE(parent, ''), caller, created_at, expires_at`
	unexpired    = ` (expires_at = 0 OR expires_at > $1) `
)

func scanToken(row scanner) (Token, error) {
	var t Token
	err := row.Scan(&t.ID, &t.Hash, &t.Kind, &t.Name, &t.Parent, decoded{&t.Caller}, stamp{&t.CreatedAt}, stamp{&t.ExpiresAt})
	return t, err
}

// AddToken stores a token, and drops those that have expired.
func (s *Store) AddToken(ctx context.Context, token Token) error {
	return s.update(ctx, func(t *tx) error {
		if err := t.exec(`DELETE FROM tokens WHERE expires_at BETWEEN 1 AND $1`, micros(t.now)); err != nil {
			return err
		}
		added, err := t.count(`
			INSERT INTO tokens (id, hash, kind, name, parent, caller, created_at, expires_at)
			VALUES ($1, $2, $3, $4, NULLIF($5, ''), $6, $7, $8) ON CONFLICT DO NOTHING`,
			token.ID, token.Hash, token.Kind, token.Name, token.Parent, string(token.Caller), micros(token.CreatedAt), micros(token.ExpiresAt))
		if err == nil && added == 0 {
			return &run.ConflictError{Message: fmt.Sprintf("there is a token named %q already; revoke it, or choose another name", token.Name)}
		}
		return err
	}, named("tokens"))
}

// Token returns the unexpired token that has this hash, or this id.
func (s *Store) Token(_ context.Context, hashOrID string) (Token, error) {
	return scanToken(s.read.row(`SELECT `+tokenColumns+` FROM tokens WHERE`+unexpired+`AND (hash = $2 OR id = $2)`, micros(s.Now()), hashOrID))
}

// NamedTokens lists the unexpired named tokens, from the one after a name.
func (s *Store) NamedTokens(_ context.Context, after string, limit int) ([]Token, error) {
	return list(s.read, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE`+unexpired+`AND kind = 'named' AND name > $2 ORDER BY name LIMIT $3`,
		micros(s.Now()), after, limit)
}

// DeleteToken revokes the token that has this id or name, and those that it minted.
func (s *Store) DeleteToken(ctx context.Context, idOrName string) error {
	return s.update(ctx, func(t *tx) error {
		_, err := scanValue[string](t.row(`DELETE FROM tokens WHERE id = $1 AND kind <> 'root' OR kind = 'named' AND name = $1 RETURNING id`, idOrName))
		return err
	}, named("tokens"))
}
