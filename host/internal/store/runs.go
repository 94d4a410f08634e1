package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
)

const (
	runColumns = `r.id, r.conversation_id, r.instance_id, r.agent, r.owner, r.status, r.one_shot, r.steered_from, r.parent_id, r.root_id,
		r.lease_until, r.checkpoint, r.created_at, r.started_at, r.finished_at, t.message, t.output, t.error`
	fromRuns  = ` FROM runs r JOIN run_texts t ON t.run_id = r.id`
	selectRun = `SELECT ` + runColumns + fromRuns
)

func (s *statements) scanRun(row scanner) (run.Run, error) {
	var (
		r          run.Run
		leaseUntil time.Time
	)
	err := row.Scan(&r.ID, &r.ConversationID, &r.InstanceID, &r.Agent, &r.Owner, &r.Status, &r.OneShot, &r.SteeredFrom, &r.ParentRunID, &r.RootRunID,
		stamp{&leaseUntil}, decoded{&r.Checkpoint}, stamp{&r.CreatedAt}, stamp{&r.StartedAt}, stamp{&r.FinishedAt}, &r.Message, &r.Output, &r.Error)
	r.Turns, r.Usage, r.Cost = r.Checkpoint.Turns, r.Checkpoint.Usage, r.Checkpoint.Spent.KnownCost()
	r.Orphaned = r.Status == run.Running && leaseUntil.Before(s.clock()) || r.Status == run.Queued && r.OneShot && !r.StartedAt.IsZero()
	return r, err
}

// Run implements [run.Runs].
func (s *Store) Run(_ context.Context, id string) (run.Run, error) {
	return s.read.scanRun(s.read.row(selectRun+` WHERE r.id = $1`, id))
}

// Setup returns what a run was submitted with.
func (s *Store) Setup(_ context.Context, id string) (run.Setup, error) {
	var setup run.Setup
	err := s.read.row(`SELECT setup FROM run_texts WHERE run_id = $1`, id).Scan(decoded{&setup})
	return setup, err
}

// RunQuery selects runs. Fields that are empty select everything.
type RunQuery struct {
	IDPrefix, ConversationID, InstanceID, Agent, Owner string
	Status                                             run.Status
	Unfinished                                         bool
	// IDSuffix has no index, so it reads every run.
	IDSuffix string
	// Search is a text that the id, agent, message, output or error holds.
	Search string
	// Brief cuts the message and the output short.
	Brief bool
	// ParentRunID selects the subagents of a run. Else they are left out, unless an id or a conversation is given.
	ParentRunID string
	// Before is the id of the last run of the previous page.
	Before string
	Limit  int
}

// Runs lists runs, newest first.
func (s *Store) Runs(_ context.Context, q RunQuery) ([]run.Run, error) {
	var f filter
	f.equal("r.conversation_id", q.ConversationID)
	f.equal("r.owner", q.Owner)
	f.equal("r.status", string(q.Status))
	if q.ParentRunID != "" {
		f.equal("r.parent_id", q.ParentRunID)
	} else if q.IDPrefix+q.IDSuffix+q.ConversationID == "" {
		f.conditions = append(f.conditions, "r.root_id = r.id")
	}
	if q.Unfinished {
		f.conditions = append(f.conditions, "r.finished_at = 0")
	}
	if q.IDPrefix != "" {
		f.add("r.id >= ? AND r.id < ? || '~'", q.IDPrefix)
	}
	if q.IDSuffix != "" {
		f.add("instr(r.id || ' ', ? || ' ') > 0", q.IDSuffix)
	}
	f.equalBroadly("r.instance_id", q.InstanceID)
	f.equalBroadly("r.agent", q.Agent)
	f.searchRuns(q.Search)
	if q.Before != "" {
		f.add("r.number < (SELECT number FROM runs WHERE id = ?)", q.Before)
	}
	query := selectRun + f.where() + ` ORDER BY r.number DESC LIMIT ` + f.arg(q.Limit)
	if q.Brief {
		query = strings.Replace(query, "t.message, t.output", "substr(t.message, 1, 2000), substr(t.output, 1, 2000)", 1)
	}
	return list(s.read, s.read.scanRun, query, f.args...)
}

// Submit implements [run.Runs].
func (s *Store) Submit(ctx context.Context, sub run.Submission) (run.Run, error) {
	var r run.Run
	err := s.update(ctx, func(t *tx) error {
		id, err := t.earlierRun(sub)
		if errors.Is(err, run.ErrNotFound) {
			id, err = sub.Run.ID, t.submit(sub)
		}
		if err != nil {
			return err
		}
		r, err = t.scanRun(t.row(selectRun+` WHERE r.id = $1`, id))
		return err
	}, locksOf(sub)...)
	return r, err
}

// locksOf covers a submission's conversation, and whatever may make it a repeat.
func locksOf(sub run.Submission) []lock {
	locks := []lock{ofConversation(sub.Run.ConversationID)}
	if sub.Run.ParentRunID != "" {
		locks = append(locks, ofRun(sub.Run.ParentRunID))
	}
	if sub.IdempotencyKey != "" {
		locks = append(locks, named("key", sub.Run.Owner, sub.IdempotencyKey))
	}
	switch trigger := sub.Trigger.(type) {
	case schedule.Step:
		locks = append(locks, ofSchedule(trigger.ID))
	case event.Receipt:
		locks = append(locks, named("receipt", trigger.Name, trigger.EventID))
		if trigger.Digest != "" {
			locks = append(locks, named("receipt", trigger.Name, trigger.Digest))
		}
	}
	return locks
}

// earlierRun finds the run that the same request made before.
func (t *tx) earlierRun(sub run.Submission) (id string, err error) {
	if receipt, ok := sub.Trigger.(event.Receipt); ok {
		return receivedRun(t.statements, receipt)
	}
	if sub.IdempotencyKey == "" {
		return "", run.ErrNotFound
	}
	var digest string
	err = t.row(`SELECT id, digest FROM runs WHERE owner = $1 AND idempotency_key = $2 AND idempotency_key <> ''`,
		sub.Run.Owner, sub.IdempotencyKey).Scan(&id, &digest)
	if err == nil && digest != sub.Digest {
		err = &run.ConflictError{Message: "this idempotency key was used for a different request; use a new key"}
	}
	return id, err
}

func (t *tx) submit(sub run.Submission) error {
	r := sub.Run
	if err := t.admit(sub); err != nil {
		return err
	}
	titling := r
	if sub.Setup.Errand {
		titling.Message = ""
	}
	if err := t.joinConversation(titling, sub.ParentConversationID); err != nil {
		return err
	}
	if r.SteeredFrom != "" {
		if err := t.requestStop(r.SteeredFrom); err != nil {
			return err
		}
	}
	if err := t.exec(`
		INSERT INTO runs (id, conversation_id, instance_id, agent, owner, status, one_shot, steered_from, created_at, idempotency_key, digest, parent_id, root_id, place)
		VALUES ($1, $2, $3, $4, $5, 'queued', $6, $7, $8, $9, $10, $11, $12, COALESCE(
			(SELECT place FROM runs WHERE id = $7 AND finished_at = 0),
			(SELECT MAX(number) + 1 FROM runs), 1))`,
		r.ID, r.ConversationID, r.InstanceID, r.Agent, r.Owner, flag(r.OneShot), r.SteeredFrom, micros(r.CreatedAt), sub.IdempotencyKey, sub.Digest,
		r.ParentRunID, cmp.Or(r.RootRunID, r.ID)); err != nil {
		return err
	}
	if err := t.exec(`INSERT INTO run_texts (run_id, context, instance_context, message, setup) VALUES ($1, $2, $3, $4, $5)`,
		r.ID, string(sub.Setup.Context), string(sub.Setup.InstanceContext), r.Message, string(event.Marshal(sub.Setup))); err != nil {
		return err
	}
	if err := t.subscribe(r.ID, sub.Subscriptions); err != nil {
		return err
	}
	if err := t.addRecords(r.ID, sub.Modules); err != nil {
		return err
	}
	if err := t.addEvents(r.ID, false, sub.Event); err != nil {
		return err
	}
	t.touch(touchedRun, r.ID)
	return t.addTrigger(sub)
}

// admit refuses a run that may not queue.
func (t *tx) admit(sub run.Submission) error {
	if sub.Run.OneShot {
		ahead, err := t.scanRun(t.row(selectRun+` WHERE r.conversation_id = $1 AND r.finished_at = 0 ORDER BY r.number LIMIT 1`, sub.Run.ConversationID))
		if err == nil {
			return &run.BusyError{Run: ahead}
		}
		if !errors.Is(err, run.ErrNotFound) {
			return err
		}
	}
	if from := sub.Run.SteeredFrom; from != "" {
		earlier, err := scanValue[string](t.row(`SELECT id FROM runs WHERE conversation_id = $1 AND steered_from = $2`, sub.Run.ConversationID, from))
		if err == nil {
			return &run.ConflictError{Message: fmt.Sprintf("run %s has been steered already; steer run %s instead", from, earlier)}
		}
		if !errors.Is(err, run.ErrNotFound) {
			return err
		}
		// It replaces a run that is not over, so it adds nothing to the queue.
		if replaces, err := scanValue[bool](t.row(`SELECT finished_at = 0 FROM runs WHERE id = $1`, from)); replaces || err != nil {
			return err
		}
	}
	if sub.MaxQueued == 0 {
		return nil
	}
	own, all, err := t.countQueued(sub.Run.ConversationID)
	// Other nodes' runs count once they are committed. Only near the bound is that worth waiting for.
	if err == nil && t.group != nil && all < sub.MaxQueued && all+maxGroup >= sub.MaxQueued {
		if err = t.lockLate(named("queue")); err == nil {
			own, all, err = t.countQueued(sub.Run.ConversationID)
		}
	}
	if err == nil && (all >= sub.MaxQueued || own >= min(sub.MaxQueued, maxQueuedInConversation)) {
		return run.ErrQueueFull
	}
	return err
}

// countQueued counts the runs queued in a conversation, and in all. Runs behind one that waits
// could stay for ever, so they count against their own conversation only.
func (t *tx) countQueued(conversationID string) (own, all int, err error) {
	err = t.row(`
		SELECT COUNT(*) FILTER (WHERE conversation_id = $1),
		       COUNT(*) FILTER (WHERE NOT EXISTS (
				SELECT 1 FROM runs ahead
				WHERE ahead.conversation_id = runs.conversation_id AND ahead.finished_at = 0 AND +ahead.status = 'waiting'))
		FROM runs WHERE status = 'queued' AND one_shot = 0 AND root_id = id`, conversationID).Scan(&own, &all)
	return own, all, err
}

const maxQueuedInConversation = 100

// joinConversation makes the run's conversation, or checks that the run belongs in it.
func (t *tx) joinConversation(r run.Run, parentID string) error {
	var instance, owner, parent string
	err := t.row(`
		INSERT INTO conversations (id, instance_id, agent, owner, title, created_at, updated_at, parent_id) VALUES ($1, $2, $3, $4, $5, $6, $6, $7)
		ON CONFLICT (id) DO UPDATE SET updated_at = $6, title = CASE conversations.title WHEN '' THEN $5 ELSE conversations.title END
		RETURNING instance_id, owner, parent_id`,
		r.ConversationID, r.InstanceID, r.Agent, r.Owner, title(r.Message), micros(t.now), parentID).Scan(&instance, &owner, &parent)
	switch {
	case err != nil:
		return err
	case parent != parentID:
		return &run.ConflictError{Message: fmt.Sprintf("conversation %q is a subagent's; speak in conversation %q instead", r.ConversationID, parent)}
	case owner != r.Owner:
		return &run.ConflictError{Message: fmt.Sprintf("conversation %q has another owner; start a new conversation", r.ConversationID)}
	case instance != r.InstanceID:
		return &run.ConflictError{Message: fmt.Sprintf("conversation %q is with %q, not %q; use that agent, or start a new conversation", r.ConversationID, instance, r.InstanceID)}
	}
	return nil
}

// title is the start of a message, on one line.
func title(message string) string {
	const maxRunes = 80
	words := []rune(strings.Join(strings.Fields(message[:min(len(message), 16*maxRunes)]), " "))
	if len(words) > maxRunes {
		return string(words[:maxRunes-1]) + "…"
	}
	return string(words)
}
