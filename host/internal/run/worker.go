package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// worker takes one claimed run as far as it will go. It is the loop's
// Transcript and Toolbox.
type worker struct {
	*Engine
	Claim
	approver Approver
	journal  *journal
	agent    *Agent
	sessions map[*Plugin]Session
	history  []loop.Message
	// staged commits with the next message, so that no event tells of a message
	// that a crash then loses.
	staged      []event.Draft
	interrupted bool

	mu sync.Mutex
	// broken is the first write that failed. Nothing after it is written, since
	// the history would have a hole.
	broken error
	// durable is the last checkpoint that was written.
	durable Checkpoint
}

// work runs a claim. While not even its failure can be stored, it tries again for
// as long as persist, which waits, says so.
func (e *Engine) work(parent context.Context, claim Claim, approver Approver, persist func() bool) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	e.mu.Lock()
	e.workers[claim.Run.ID] = stop
	e.mu.Unlock()

	w := &worker{Engine: e, Claim: claim, approver: approver, sessions: map[*Plugin]Session{}, durable: claim.Checkpoint}
	w.journal = &journal{
		redact: e.redact, failed: stop,
		write: func(ctx context.Context, c *Change) error { return w.write(ctx, c, stop) },
	}
	endHeartbeat := every(e.store.LeaseTime()/4, func() { _ = w.write(context.Background(), &Change{}, stop) })
	answer, err := w.proceed(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	for _, session := range w.sessions {
		session.Close()
	}
	endHeartbeat()
	// Once settled the run may be claimed again, by a worker that registers itself here.
	e.mu.Lock()
	delete(e.workers, claim.Run.ID)
	e.mu.Unlock()
	err = w.settle(context.WithoutCancel(ctx), answer, err)
	if err == nil || errors.Is(err, ErrLeaseLost) {
		return err
	}
	return w.failFromStore(context.WithoutCancel(ctx), err, persist)
}

// every calls f at intervals until the returned function, which waits for it, is called.
func every(interval time.Duration, f func()) (end func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				f()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

func (w *worker) write(ctx context.Context, c *Change, stop context.CancelCauseFunc) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken != nil {
		return w.broken
	}
	asked, err := w.store.Commit(ctx, w.Lease, c)
	if err != nil {
		w.broken = err
		stop(err)
		return err
	}
	if c.Checkpoint != nil {
		w.durable = *c.Checkpoint
	}
	if asked {
		stop(errStopped)
	}
	return nil
}

func (w *worker) proceed(ctx context.Context) (answer string, err error) {
	defer func() {
		// One run's bug must not end the others, nor end the process again at each recovery.
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	if w.history, err = w.store.History(context.WithoutCancel(ctx), w.Run.ConversationID); err != nil {
		return "", err
	}
	if w.Stop {
		return "", errStopped
	}
	if w.Run.StartedAt.IsZero() {
		w.Run.StartedAt = time.Now()
		said := append(slices.Clip(w.Setup.Earlier), loop.Message{Role: loop.RoleUser, Content: w.Setup.Content})
		w.history = append(w.history, said...)
		w.journal.add(Change{Messages: said, Events: []event.Draft{event.New(event.RunStarted, event.Run{Message: w.Run.Message})}})
	} else {
		w.journal.note(event.New(event.RunResumed, event.Run{}))
	}
	if w.agent, err = w.catalog.Agent(ctx, w.Run, w.Setup); err != nil {
		return "", err
	}
	l, err := w.newLoop(ctx)
	if err != nil {
		return "", err
	}
	reply, err := l.Run(ctx)
	return reply.Text(), err
}

// Messages implements [loop.Transcript].
func (w *worker) Messages() []loop.Message { return w.history }

// Append implements [loop.Transcript]. Only a result is waited for: a reply is
// followed at once by the commit of its first call, or of the run's end.
func (w *worker) Append(ctx context.Context, m loop.Message) error {
	if m.Role == loop.RoleTool {
		m.Interrupted, w.interrupted = w.interrupted, false
		w.Checkpoint.OpenCall, w.Checkpoint.Effects = "", nil
	}
	w.history = append(w.history, m)
	change := Change{Events: w.staged, Messages: []loop.Message{m}, Checkpoint: w.checkpoint()}
	w.staged = nil
	if m.Role == loop.RoleTool {
		return w.journal.commit(ctx, change)
	}
	w.journal.add(change)
	return nil
}

func (w *worker) stage(eventType string, data any) {
	w.staged = append(w.staged, event.New(eventType, data))
}

// checkpoint returns a copy, which the journal may write while the worker goes on.
func (w *worker) checkpoint() *Checkpoint {
	c := w.Checkpoint
	c.Effects = slices.Clone(c.Effects)
	return &c
}

// settle leaves the run as the loop's end calls for.
func (w *worker) settle(ctx context.Context, answer string, cause error) error {
	if wait, ok := errors.AsType[*suspension](cause); ok {
		return w.journal.commit(ctx, wait.change())
	}
	if errors.Is(cause, errHandOver) {
		return w.journal.commit(ctx, Change{Settle: &Settlement{Status: Queued}})
	}
	return w.finish(ctx, answer, cause)
}

// failFromStore ends a run after a write has failed, as on a full disk. The
// worker's picture is then ahead of the store's, so it goes by the store's.
func (w *worker) failFromStore(ctx context.Context, cause error, persist func() bool) error {
	w.Engine.mu.Lock()
	w.unsaved[w.Run.ID] = cause
	w.Engine.mu.Unlock()
	defer func() {
		w.Engine.mu.Lock()
		delete(w.unsaved, w.Run.ID)
		w.Engine.mu.Unlock()
	}()
	for {
		var err error
		w.broken, w.staged, w.Checkpoint = nil, nil, w.durable
		if w.history, err = w.store.History(ctx, w.Run.ConversationID); err == nil {
			err = w.finish(ctx, "", cause)
		}
		if err == nil || errors.Is(err, ErrLeaseLost) || !persist() {
			return err
		}
	}
}

// finish gives every open call a result, and ends the run.
func (w *worker) finish(ctx context.Context, answer string, cause error) error {
	change := Change{Settle: &Settlement{}}
	// The open calls of a run that never started belong to the run ahead of it.
	if !w.Run.StartedAt.IsZero() {
		for _, call := range loop.OpenCalls(w.history) {
			m := w.abandon(call).Message(call.ID)
			m.Interrupted, w.interrupted = w.interrupted, false
			change.Messages = append(change.Messages, m)
		}
	}
	outcome := event.Outcome{Turns: w.Checkpoint.Turns, Usage: w.Checkpoint.Usage, DurationMS: event.Millis(time.Since(w.Run.CreatedAt))}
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
	change.Events, change.Checkpoint = w.staged, &Checkpoint{Turns: outcome.Turns, Usage: outcome.Usage}
	return w.journal.commit(ctx, change)
}

// invoke calls a part of a plugin, on the run's own session with it.
func (w *worker) invoke(ctx context.Context, call api.Call, host *callHost) ([]byte, error) {
	session := w.sessions[host.plugin]
	if session == nil {
		session = host.plugin.Open()
		w.sessions[host.plugin] = session
	}
	call.Run = api.Run{
		ID: w.Run.ID, ConversationID: w.Run.ConversationID, InstanceID: w.Run.InstanceID,
		Agent: w.Run.Agent, Owner: w.Run.Owner, CallID: host.callID,
		InstanceContext: w.Setup.InstanceContext, Context: w.Setup.Context,
	}
	host.states, host.journal, host.run = w.store, w.journal, call.Run
	return session.Call(ctx, call, host)
}
