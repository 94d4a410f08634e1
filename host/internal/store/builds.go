package store

import (
	"context"
	"errors"

	"foundry/host/internal/run"
)

// Publish makes a module the current build of a plugin, for the nodes that lack its source.
func (s *Store) Publish(ctx context.Context, plugin string, module run.Record) error {
	if hash, err := s.PublishedHash(ctx, plugin); hash == module.Hash || err != nil && !errors.Is(err, run.ErrNotFound) {
		return err
	}
	return s.update(ctx, func(t *tx) error {
		return t.exec(`
			INSERT INTO builds (plugin, hash, body) VALUES ($1, $2, $3)
			ON CONFLICT (plugin) DO UPDATE SET hash = excluded.hash, body = excluded.body`, plugin, module.Hash, module.Body)
	})
}

// PublishedHash returns the hash of a plugin's current build.
func (s *Store) PublishedHash(_ context.Context, plugin string) (string, error) {
	return scanValue[string](s.read.row(`SELECT hash FROM builds WHERE plugin = $1`, plugin))
}

// Published returns the module of a plugin's current build.
func (s *Store) Published(_ context.Context, plugin string) ([]byte, error) {
	return scanValue[[]byte](s.read.row(`SELECT body FROM builds WHERE plugin = $1`, plugin))
}
