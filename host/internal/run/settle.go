package run

import (
	"context"
	"errors"
	"maps"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
)

// isDropped reports whether an error leaves a run to another worker, as a crash would. An
// outage does: unlike a full disk it says nothing of the run, and the write may have happened.
func isDropped(err error) bool { return errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrUnavailable) }

// settle leaves the run as the loop's end calls for.
func (w *worker) settle(ctx context.Context, answer string, cause error) error {
	if wait, ok := errors.AsType[*suspension](cause); ok {
		return w.journal.commit(ctx, wait.change(w.checkpoint()))
	}
	// A subagent whose parent has lost its lease is left for the parent's new worker.
	if errors.Is(cause, errHandOver) || isDropped(cause) {
		return w.journal.commit(ctx, Change{Settle: &Settlement{Status: Queued}, Checkpoint: w.checkpoint()})
	}
	return w.finish(ctx, answer, cause)
}

// failFromStore ends a run after a write has failed, as on a full disk. The
// worker's picture is then ahead of the store's, so it goes by the store's.
func (w *worker) failFromStore(ctx context.Context, cause error, persist func() bool) error {
	// A client that is told of the failure may send its message again, so the run must not come back.
	if !w.Run.OneShot && w.store.Condemn(w.Run.ID) == nil {
		w.Engine.mu.Lock()
		w.unsaved[w.Run.ID] = cause
		w.Engine.mu.Unlock()
	}
	defer func() {
		w.Engine.mu.Lock()
		delete(w.unsaved, w.Run.ID)
		w.Engine.mu.Unlock()
	}()
	for {
		var err error
		w.broken, w.staged, w.Checkpoint = nil, nil, w.durable
		w.Checkpoint.Delegated = maps.Clone(w.durable.Delegated)
		if w.history, err = w.store.History(ctx, w.Run.ConversationID); err == nil {
			err = w.finish(ctx, "", cause)
		}
		if err == nil || isDropped(err) || !persist() {
			return err
		}
	}
}

// finish gives every open call a result, and ends the run.
func (w *worker) finish(ctx context.Context, answer string, cause error) error {
	children, err := w.endChildren(ctx)
	if err != nil {
		return err
	}
	change := Change{Settle: &Settlement{}}
	// The open calls of a run that never started belong to the run ahead of it.
	if !w.Run.StartedAt.IsZero() {
		for _, call := range loop.OpenCalls(w.history) {
			if child, ok := children[call.ID]; ok {
				change.Messages = append(change.Messages, w.collect(call, child).Message(call.ID))
			} else {
				m := w.abandon(call).Message(call.ID)
				change.Messages, change.Doubts = append(change.Messages, m), append(change.Doubts, doubtsOf(call, m)...)
			}
		}
	}
	c := w.Checkpoint
	outcome := event.Outcome{Turns: c.Turns, Usage: c.Usage, Cost: c.Spent.KnownCost(), DurationMS: event.Millis(time.Since(w.Run.CreatedAt))}
	switch {
	case cause == nil:
		change.Settle.Status, change.Settle.Output, outcome.Output = Completed, answer, &answer
	case errors.Is(cause, errStopped) || errors.Is(cause, context.Canceled):
		change.Settle.Status = Cancelled
	default:
		change.Settle.Status, change.Settle.Error = Failed, cause.Error()
		outcome.Error, outcome.Stack = cause.Error(), StackOf(cause)
	}
	w.stage("run."+string(change.Settle.Status), outcome)
	change.Events, change.Checkpoint = w.takeStaged(), &Checkpoint{Turns: c.Turns, Usage: c.Usage, Spent: c.Spent}
	return w.journal.commit(ctx, change)
}
