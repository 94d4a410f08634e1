package store

import (
	"fmt"
	"os"
	"path/filepath"
)

// markPath is the empty file that says a run has failed. It takes no block, so it
// can be made on a disk too full for the journal to say so.
func (s *Store) markPath(runID string) string { return filepath.Join(s.sqlite.dir, "failed-"+runID) }

// Condemn implements [run.Runs]. On PostgreSQL it does nothing, since the next worker may be
// on another machine. The run then goes on from what is stored, as after a crash.
func (s *Store) Condemn(runID string) error {
	if s.sqlite == nil {
		return nil
	}
	return os.WriteFile(s.markPath(runID), nil, 0o600)
}

// pardon removes the mark, of which there seldom is one.
func (s *Store) pardon(runID string) {
	if s.sqlite != nil {
		_ = os.Remove(s.markPath(runID))
	}
}

// condemned returns the failure of a run that has the mark.
func (s *Store) condemned(runID string) error {
	if s.sqlite == nil {
		return nil
	}
	if _, err := os.Stat(s.markPath(runID)); err != nil {
		return nil //nolint:nilerr // no mark, no failure
	}
	return fmt.Errorf("the run failed while the journal could not be written, since %w", ErrFull)
}
