package store

import (
	"context"
	"errors"
	"fmt"

	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Limits on one plugin's state in one scope.
const (
	maxSpaceKeys  = 10_000
	maxSpaceBytes = 64 << 20
	statePage     = 100
)

const fromSpace = ` FROM state JOIN spaces ON spaces.number = state.space WHERE scope = $1 AND scope_id = $2 AND plugin = $3`

// GetState implements [run.States].
func (s *Store) GetState(_ context.Context, space run.Space, key string) (api.Entry, error) {
	entry := api.Entry{Key: key}
	err := s.read.row(`SELECT state.version, value`+fromSpace+` AND key = $4`, space.Scope, space.ID, space.Plugin, key).
		Scan(&entry.Version, decoded{&entry.Value})
	if errors.Is(err, run.ErrNotFound) {
		err = nil
	}
	return entry, err
}

// ListState implements [run.States].
func (s *Store) ListState(_ context.Context, space run.Space, prefix, after string) (api.EntryPage, error) {
	var (
		page        api.EntryPage
		last        string
		count, size int
		err         error
	)
	page.Entries, err = list(s.read, func(row scanner) (e api.Entry, err error) {
		if count == statePage || size > maxPageBytes {
			page.Next = last
			return e, errEnough
		}
		err = row.Scan(&e.Key, &e.Version, decoded{&e.Value})
		last, count, size = e.Key, count+1, size+len(e.Value)
		return e, err
	}, `SELECT key, state.version, value`+fromSpace+` AND key > $4 AND key >= $5 AND substr(key, 1, length($5)) = $5 ORDER BY key LIMIT $6`,
		space.Scope, space.ID, space.Plugin, after, prefix, statePage+1)
	return page, err
}

func (t *tx) writeState(w *run.StateWrite) error {
	if w == nil {
		return nil
	}
	w.Refusal = nil
	var space, keys, bytes, version, oldBytes int64
	if err := t.row(`
		INSERT INTO spaces (scope, scope_id, plugin, version) VALUES ($1, $2, $3, 1)
		ON CONFLICT (scope, scope_id, plugin) DO UPDATE SET version = spaces.version + 1
		RETURNING number, version, keys, bytes`,
		w.Space.Scope, w.Space.ID, w.Space.Plugin).Scan(&space, &w.Version, &keys, &bytes); err != nil {
		return err
	}
	switch err := t.row(`SELECT version, bytes FROM state WHERE space = $1 AND key = $2`, space, w.Key).Scan(&version, &oldBytes); {
	case err == nil:
		keys, bytes = keys-1, bytes-oldBytes
	case !errors.Is(err, run.ErrNotFound):
		return err
	}
	size := int64(len(w.Key) + len(w.Value))
	if w.Value != nil {
		keys, bytes = keys+1, bytes+size
	}
	var err error
	switch {
	case w.IfVersion != nil && *w.IfVersion != version:
		w.Refusal = &api.Error{Code: api.CodeConflict, Message: fmt.Sprintf("the key is at version %d, not %d; read it again", version, *w.IfVersion)}
		return nil
	case keys > maxSpaceKeys || bytes > maxSpaceBytes:
		w.Refusal = &api.Error{Code: api.CodeLimit, Message: fmt.Sprintf("a scope holds at most %d keys and %d MiB; delete some", maxSpaceKeys, maxSpaceBytes>>20)}
		return nil
	case w.Value == nil:
		err = t.exec(`DELETE FROM state WHERE space = $1 AND key = $2`, space, w.Key)
	default:
		err = t.exec(`
			INSERT INTO state (space, key, version, bytes, value) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (space, key) DO UPDATE SET version = $3, bytes = $4, value = $5`,
			space, w.Key, w.Version, size, string(w.Value))
	}
	if err != nil {
		return err
	}
	return t.exec(`UPDATE spaces SET keys = $2, bytes = $3 WHERE number = $1`, space, keys, bytes)
}
