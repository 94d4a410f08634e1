package store

import (
	"context"
	"errors"

	"foundry/host/internal/event"
	"foundry/host/internal/guidance"
	"foundry/host/internal/run"
)

// claimable holds for a row of runs that a worker may take at the time $1.
const claimable = `
	runs.status IN ('queued', 'running') AND runs.lease_until < $1 AND (runs.parent_id = '' OR runs.stop = 1)
	AND (runs.stop = 1 OR NOT EXISTS (
		SELECT 1 FROM runs ahead
		WHERE ahead.conversation_id = runs.conversation_id AND ahead.finished_at = 0 
		AND (ahead.place, ahead.number) < (runs.place, runs.number)))`

// Claimable implements [run.Runs].
func (s *Store) Claimable(_ context.Context, limit int) ([]string, error) {
	// Without the +, SQLite would plan the query again for each limit.
	return list(s.read, scanValue[string],
		`SELECT id FROM runs WHERE `+claimable+` AND (one_shot = 0 OR stop = 1) ORDER BY number LIMIT +$2`, micros(s.Now()), limit)
}

// Claim implements [run.Runs].
func (s *Store) Claim(ctx context.Context, id string) (c run.Claim, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		c, err = t.claim(id, claimable)
		return err
	}, ofRun(id))
	c.Failure = s.condemned(id)
	return c, err
}

// ClaimChild implements [run.Runs]. A worker that had the child is shut out by the
// epoch, so its lease need not have lapsed.
func (s *Store) ClaimChild(ctx context.Context, parent run.Lease, id string) (c run.Claim, err error) {
	err = s.update(ctx, func(t *tx) error {
		_, err := scanValue[int](t.row(`SELECT 1 FROM runs WHERE id = $1 AND epoch = $2 AND +status = 'running'`, parent.RunID, parent.Epoch))
		if errors.Is(err, run.ErrNotFound) {
			return run.ErrLeaseLost
		}
		if err == nil {
			c, err = t.claim(id, `runs.status IN ('queued', 'running') AND $1 > 0`)
		}
		return err
	}, ofRun(id))
	c.Failure = s.condemned(id)
	return c, err
}

// claim leases a run if a condition holds, in which $1 is the time.
func (t *tx) claim(id, condition string) (run.Claim, error) {
	c, asks := run.Claim{Lease: run.Lease{RunID: id}}, false
	err := t.row(`
		UPDATE runs SET status = 'running', epoch = epoch + 1, lease_until = $3 WHERE `+condition+` AND id = $2
		RETURNING epoch, stop, checkpoint, EXISTS (SELECT 1 FROM approvals WHERE asker_id = $2 AND approvals.status = 'pending')`,
		micros(t.now), id, t.leaseEnd()).Scan(&c.Lease.Epoch, &c.Stop, decoded{&c.Checkpoint}, &asks)
	if errors.Is(err, run.ErrNotFound) {
		return c, run.ErrNotClaimable
	}
	if err == nil && asks {
		err = t.cancelRequests(id)
	}
	if err != nil {
		return c, err
	}
	c.Run, err = t.scanRun(wider{
		t.row(`SELECT `+runColumns+`, t.setup, t.assembly, c.compaction`+fromRuns+` JOIN conversations c ON c.id = r.conversation_id WHERE r.id = $1`, id),
		[]any{decoded{&c.Setup}, decoded{&c.Assembly}, decoded{&c.Compaction}},
	})
	return c, err
}

// fromLeased finds the run $1 while the epoch $2 has it.
const fromLeased = ` FROM runs WHERE id = $1 AND epoch = $2 AND +status = 'running'`

// standsAlone holds for the run $1 if its end cancels no approval, wakes no parent and is delivered
// to nobody. That is so for most, and asking at once saves three round trips.
const standsAlone = `parent_id = ''
	AND NOT EXISTS (SELECT 1 FROM approvals WHERE asker_id = $1 AND approvals.status = 'pending')
	AND NOT EXISTS (SELECT 1 FROM recipients WHERE run_id = $1)`

// Commit implements [run.Runs].
func (s *Store) Commit(ctx context.Context, lease run.Lease, c *run.Change) (stop bool, err error) {
	var checkpoint any
	if c.Checkpoint != nil {
		checkpoint = string(event.Marshal(c.Checkpoint))
	}
	messages := encodeMessages(c.Messages)
	query := `SELECT stop, conversation_id, FALSE` + fromLeased
	if c.Settle != nil && c.Settle.Status.Final() && c.Approval == nil {
		query = `SELECT stop, conversation_id, ` + standsAlone + fromLeased
	}
	err = s.send(ctx, &write{locks: locksOfChange(lease.RunID, c), patience: commitPatience, apply: func(t *tx) error {
		var (
			conversationID string
			alone          bool
		)
		// The lock on the run keeps this and the update together. RETURNING would cost SQLite a temporary table.
		err := t.row(query, lease.RunID, lease.Epoch).Scan(&stop, &conversationID, &alone)
		if errors.Is(err, run.ErrNotFound) {
			return run.ErrLeaseLost
		}
		if err != nil {
			return err
		}
		if err := t.exec(`
			UPDATE runs SET lease_until = $2, checkpoint = COALESCE($3, checkpoint),
				started_at = CASE WHEN started_at = 0 AND $4 > 0 THEN $5 ELSE started_at END
			WHERE id = $1`, lease.RunID, t.leaseEnd(), checkpoint, len(messages), micros(t.now)); err != nil {
			return err
		}
		if err := t.addMessages(conversationID, lease.RunID, messages); err != nil {
			return err
		}
		if c.Compaction != nil {
			if err := t.exec(`UPDATE conversations SET compaction = $2 WHERE id = $1`, conversationID, string(event.Marshal(c.Compaction))); err != nil {
				return err
			}
		}
		return t.applyChange(lease.RunID, c, stop, alone)
	}})
	if err == nil && c.Settle != nil && c.Settle.Status == run.Failed {
		s.pardon(lease.RunID)
	}
	return stop, err
}

// locksOfChange covers a run, and the state and guidance that it shares with other conversations.
func locksOfChange(runID string, c *run.Change) []lock {
	locks := []lock{ofRun(runID)}
	if w := c.Write; w != nil {
		locks = append(locks, named("state", w.Space.Plugin, w.Space.ID))
	}
	if w, ok := c.Kept.(*guidance.Write); ok {
		locks = append(locks, named("guidance", w.Space.Plugin, w.Space.ID), ofConversation(w.Conversation))
	}
	return locks
}

func (t *tx) applyChange(runID string, c *run.Change, stop, alone bool) error {
	if c.Assembly != nil {
		if err := t.exec(`UPDATE run_texts SET assembly = $2 WHERE run_id = $1`, runID, string(event.Marshal(c.Assembly))); err != nil {
			return err
		}
	}
	if err := t.addRecords(runID, c.Records); err != nil {
		return err
	}
	if err := t.writeDoubts(runID, c.Doubts); err != nil {
		return err
	}
	if err := t.writeState(c.Write); err != nil {
		return err
	}
	if alone {
		t.unheard = runID
	} else if c.Settle != nil && c.Settle.Status.Final() {
		// This comes first, so that the run's last event is last.
		if err := t.cancelApprovals(runID); err != nil {
			return err
		}
	}
	if err := t.addApproval(c.Approval); err != nil {
		return err
	}
	if err := t.addEvents(runID, false, c.Events...); err != nil {
		return err
	}
	if c.Settle == nil {
		return t.writeKept(runID, c.Kept)
	}
	return t.settle(runID, *c.Settle, stop, alone)
}

func (t *tx) settle(runID string, s run.Settlement, stop, alone bool) error {
	if s.Status.Final() {
		if err := t.exec(`UPDATE runs SET status = $2, lease_until = 0, finished_at = $3 WHERE id = $1`, runID, s.Status, micros(t.now)); err != nil {
			return err
		}
		if err := t.exec(`UPDATE run_texts SET output = $2, error = $3 WHERE run_id = $1`, runID, s.Output, s.Error); err != nil {
			return err
		}
		if t.touch(touchedEnd, runID); alone {
			return nil
		}
		return t.wake(runID)
	}
	if err := t.exec(`UPDATE runs SET status = $2, lease_until = 0 WHERE id = $1`, runID, s.Status); err != nil {
		return err
	}
	if err := t.cancelRequests(runID); err != nil {
		return err
	}
	// A stop or a decision may have come while the worker was on its way here.
	if stop {
		if err := t.cancelApprovals(runID); err != nil {
			return err
		}
	}
	return t.wake(runID)
}

// wake queues a waiting run that can get on, and then each run above it that can. A
// run cannot while it has an approval pending, or subagents of which some wait and
// none is queued.
func (t *tx) wake(runID string) (err error) {
	for runID != "" && err == nil {
		t.touch(touchedRun, runID)
		err = t.exec(`
			UPDATE runs SET status = 'queued' WHERE id = $1 AND +status = 'waiting'
			AND NOT EXISTS (SELECT 1 FROM approvals WHERE asker_id = $1 AND status = 'pending')
			AND (stop = 1
				OR NOT EXISTS (SELECT 1 FROM runs child WHERE child.parent_id = $1 AND +child.status = 'waiting')
				OR EXISTS (SELECT 1 FROM runs child WHERE child.parent_id = $1 AND +child.status = 'queued'))`, runID)
		if err == nil {
			runID, err = scanValue[string](t.row(`SELECT parent_id FROM runs WHERE id = $1`, runID))
		}
	}
	return err
}

// RequestStop implements [run.Runs].
func (s *Store) RequestStop(ctx context.Context, id string) error {
	return s.update(ctx, func(t *tx) error { return t.requestStop(id) }, ofRun(id))
}

func (t *tx) requestStop(id string) error {
	if _, err := scanValue[string](t.row(`UPDATE runs SET stop = 1 WHERE id = $1 RETURNING id`, id)); err != nil {
		return err
	}
	t.broadcast(TopicStop, id)
	children, err := list(t.statements, scanValue[string], `SELECT id FROM runs WHERE parent_id = $1 AND finished_at = 0`, id)
	for i := 0; i < len(children) && err == nil; i++ {
		err = t.requestStop(children[i])
	}
	if err == nil {
		err = t.cancelApprovals(id)
	}
	if err != nil {
		return err
	}
	return t.wake(id)
}
