package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

const selectApproval = `
	SELECT id, run_id, COALESCE(NULLIF(asker_id, run_id), ''), conversation_id, call_id, kind, tool, plugin, plugin_id, build, why, can_always, status, version,
	       decision, standing, reason, decided_by, created_at, expires_at, decided_at, input
	FROM approvals`

func scanApproval(row scanner) (run.Approval, error) {
	var a run.Approval
	err := row.Scan(&a.ID, &a.RunID, &a.SubagentRunID, &a.ConversationID, &a.CallID, &a.Kind, &a.Tool, &a.Plugin, &a.PluginID, &a.Build, &a.Why,
		&a.CanAllowAlways, &a.Status, &a.Version, &a.Decision, &a.Standing, &a.Reason, &a.DecidedBy,
		stamp{&a.CreatedAt}, stamp{&a.ExpiresAt}, stamp{&a.DecidedAt}, decoded{&a.Input})
	return a, err
}

// Approval implements [run.Approvals].
func (s *Store) Approval(_ context.Context, id string) (run.Approval, error) {
	return scanApproval(s.read.row(selectApproval+` WHERE id = $1`, id))
}

// CallApproval implements [run.Approvals].
func (s *Store) CallApproval(_ context.Context, runID, callID string) (run.Approval, error) {
	return scanApproval(s.read.row(selectApproval+` WHERE run_id = $1 AND call_id = $2 AND kind = $3`, runID, callID, run.ApproveCall))
}

// PendingApproval implements [run.Approvals].
func (s *Store) PendingApproval(_ context.Context, runID string) (run.Approval, error) {
	return scanApproval(s.read.row(selectApproval+` WHERE run_id = $1 AND +status = 'pending' ORDER BY number LIMIT 1`, runID))
}

// ApprovalQuery selects approvals. Fields that are empty select everything.
type ApprovalQuery struct {
	RunID, ConversationID, Owner string
	Status                       run.ApprovalStatus
	// Standing selects the decisions to allow always that are in force.
	Standing bool
	// After is the id of the last approval of the previous page.
	After string
	Limit int
}

// Approvals lists approvals, oldest first.
func (s *Store) Approvals(_ context.Context, q ApprovalQuery) ([]run.Approval, error) {
	var f filter
	f.equal("run_id", q.RunID)
	f.equal("conversation_id", q.ConversationID)
	f.equalBroadly("status", string(q.Status))
	f.equal("(SELECT owner FROM runs WHERE runs.id = run_id)", q.Owner)
	if q.Standing {
		f.conditions = append(f.conditions, "standing = 1")
	}
	if q.After != "" {
		f.add("number > (SELECT number FROM approvals WHERE id = ?)", q.After)
	}
	query := selectApproval + f.where() + ` ORDER BY number LIMIT ` + f.arg(q.Limit)
	return list(s.read, scanApproval, query, f.args...)
}

// AlwaysAllowed implements [run.Approvals].
func (s *Store) AlwaysAllowed(_ context.Context, a run.Approval) (bool, error) {
	return scanValue[bool](s.read.row(`
		SELECT EXISTS (SELECT 1 FROM approvals WHERE standing = 1 AND conversation_id = $1 AND tool = $2 AND plugin_id = $3 AND build = $4)`,
		a.ConversationID, a.Tool, a.PluginID, a.Build))
}

// Revoke ends the standing of a decision to allow always.
func (s *Store) Revoke(ctx context.Context, id, by string) error {
	asked, err := s.Approval(ctx, id)
	if err != nil {
		return err
	}
	return s.update(ctx, func(t *tx) error {
		a, err := scanApproval(t.row(selectApproval+` WHERE id = $1 AND standing = 1`, id))
		if err != nil {
			return err
		}
		if err := t.exec(`UPDATE approvals SET standing = 0, version = version + 1 WHERE id = $1`, id); err != nil {
			return err
		}
		a.DecidedBy = by
		return t.tell(a, event.ApprovalRevoked)
	}, ofRun(asked.RunID))
}

// tell adds an event about an approval.
func (t *tx) tell(a run.Approval, eventType string) error {
	draft := a.Event(eventType)
	if t.redact != nil {
		draft.Data = t.redact(draft.Data)
	}
	return t.addEvents(a.RunID, false, draft)
}

func (t *tx) addApproval(a *run.Approval) error {
	if a == nil {
		return nil
	}
	return t.exec(`
		INSERT INTO approvals (id, run_id, conversation_id, call_id, kind, tool, plugin, plugin_id, build, why, can_always,
		                       status, version, created_at, expires_at, input, asker_id)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)`,
		a.ID, a.RunID, a.ConversationID, a.CallID, a.Kind, a.Tool, a.Plugin, a.PluginID, a.Build, a.Why, flag(a.CanAllowAlways),
		a.Status, a.Version, micros(a.CreatedAt), micros(a.ExpiresAt), string(a.Input), cmp.Or(a.SubagentRunID, a.RunID))
}

// Decide implements [run.Approvals].
func (s *Store) Decide(ctx context.Context, id string, d run.Decision) (a run.Approval, err error) {
	asked, err := s.Approval(ctx, id)
	if err != nil {
		return a, err
	}
	// These are writes of their own, since a refused decision is rolled back.
	if err := s.ExpireApprovals(ctx); err != nil {
		return a, err
	}
	if err := s.update(ctx, func(t *tx) error {
		return t.resolveAll(run.ApprovalCancelled, ` WHERE id = $1 AND status = 'pending' AND kind <> $2
			AND (SELECT lease_until FROM runs WHERE runs.id = asker_id) < $3`, id, run.ApproveCall, micros(t.now))
	}, ofRun(asked.RunID)); err != nil {
		return a, err
	}
	err = s.update(ctx, func(t *tx) error {
		if a, err = scanApproval(t.row(selectApproval+` WHERE id = $1`, id)); err != nil {
			return err
		}
		status := run.ApprovalAllowed
		switch {
		case d.Verdict != run.AllowOnce && d.Verdict != run.AllowAlways && d.Verdict != run.Deny:
			return run.Invalidf("the decision is allow_once, allow_always or deny, not %.40q", d.Verdict)
		case a.Status != run.ApprovalPending:
			return &run.ConflictError{Message: fmt.Sprintf("approval %s is already %s", a.ID, a.Status)}
		case d.ExpectedVersion != nil && *d.ExpectedVersion != a.Version:
			return &run.ConflictError{Message: fmt.Sprintf("approval %s is at version %d, not %d; read it again", a.ID, a.Version, *d.ExpectedVersion)}
		case d.Verdict == run.AllowAlways && !a.CanAllowAlways:
			return run.Invalidf("approval %s cannot be given for always; allow it once, or deny it", a.ID)
		case d.Verdict == run.Deny:
			status = run.ApprovalDenied
		}
		a.Decision, a.Reason, a.DecidedBy = d.Verdict, d.Reason, d.By
		if err := t.resolve(&a, status); err != nil || d.Verdict != run.AllowAlways {
			return err
		}
		return t.allowLike(a)
	}, ofRun(asked.RunID))
	return a, err
}

// allowLike allows the calls of other subagents that wait, and that a new decision to allow always covers.
func (t *tx) allowLike(a run.Approval) error {
	like, err := list(t.statements, scanApproval, selectApproval+`
		WHERE run_id = $1 AND +status = 'pending' AND can_always = 1 AND tool = $2 AND plugin_id = $3 AND build = $4`,
		a.RunID, a.Tool, a.PluginID, a.Build)
	for i := 0; i < len(like) && err == nil; i++ {
		like[i].Decision, like[i].DecidedBy = run.AllowOnce, a.DecidedBy
		err = t.resolve(&like[i], run.ApprovalAllowed)
	}
	return err
}

// resolve settles a pending approval, tells of it, and wakes its run.
func (t *tx) resolve(a *run.Approval, status run.ApprovalStatus) error {
	a.Status, a.Version, a.DecidedAt = status, a.Version+1, t.now.UTC().Truncate(time.Microsecond)
	if err := t.exec(`
		UPDATE approvals SET status = $2, version = $3, decision = $4, standing = $5, reason = $6, decided_by = $7, decided_at = $8
		WHERE id = $1`,
		a.ID, a.Status, a.Version, a.Decision, flag(a.Decision == run.AllowAlways), a.Reason, a.DecidedBy, micros(t.now)); err != nil {
		return err
	}
	a.Standing = a.Decision == run.AllowAlways
	if err := t.tell(*a, event.ApprovalResolved); err != nil {
		return err
	}
	return t.wake(cmp.Or(a.SubagentRunID, a.RunID))
}

func (t *tx) resolveAll(status run.ApprovalStatus, where string, args ...any) error {
	pending, err := list(t.statements, scanApproval, selectApproval+where, args...)
	for i := 0; i < len(pending) && err == nil; i++ {
		err = t.resolve(&pending[i], status)
	}
	return err
}

func (t *tx) cancelApprovals(runID string) error {
	return t.resolveAll(run.ApprovalCancelled, ` WHERE asker_id = $1 AND status = 'pending'`, runID)
}

// cancelRequests cancels what was asked from inside a call, which ends with its worker.
func (t *tx) cancelRequests(runID string) error {
	return t.resolveAll(run.ApprovalCancelled, ` WHERE asker_id = $1 AND status = 'pending' AND kind <> $2`, runID, run.ApproveCall)
}

// ExpireApprovals implements [run.Approvals].
func (s *Store) ExpireApprovals(ctx context.Context) error {
	const due = ` INDEXED BY approvals_expiring WHERE status = 'pending' AND expires_at > 0 AND expires_at <= $1`
	for {
		runs, err := list(s.read, scanValue[string], `SELECT run_id FROM approvals`+due+` LIMIT $2`, micros(s.Now()), maxGroup)
		if err != nil || len(runs) == 0 {
			return err
		}
		locks := make([]lock, len(runs))
		for i, id := range runs {
			locks[i] = ofRun(id)
		}
		err = s.update(ctx, func(t *tx) error {
			return t.resolveAll(run.ApprovalExpired, due+` AND run_id IN (SELECT value FROM json_each($2))`, micros(t.now), set[string](runs))
		}, locks...)
		if err != nil || len(runs) < maxGroup {
			return err
		}
	}
}
