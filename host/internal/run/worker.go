package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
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
	// store takes the place of the engine's.
	store  Store
	tree   tree
	models []Model
	// claimed is when this worker took the run.
	claimed  time.Time
	journal  *journal
	agent    *Agent
	sessions map[*Plugin]Session
	// calling counts the calls that each plugin is in.
	calling map[*Plugin]int
	keeper  Keeper
	history []loop.Message
	// replied is set once the model has answered this worker, after which no open call is an earlier worker's.
	replied bool
	// staged commits with the next message, so that no event tells of a message
	// that a crash then loses.
	staged []event.Draft
	// stop ends the work, with a cause.
	stop context.CancelCauseFunc
	// renewed is how long after the claim the last write that succeeded was begun.
	renewed atomic.Int64

	mu sync.Mutex
	// broken is the first write that failed. Nothing after it is written, since
	// the history would have a hole.
	broken error
	// durable is the last checkpoint that was written.
	durable Checkpoint
}

// work runs a claim. While not even its failure can be stored, it tries again for
// as long as persist, which waits, says so.
func (e *Engine) work(parent context.Context, claim Claim, t tree, persist func() bool) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	e.mu.Lock()
	e.workers[claim.Run.ID] = stop
	e.mu.Unlock()

	w := &worker{Engine: e, Claim: claim, tree: t, claimed: time.Now(), stop: stop, sessions: map[*Plugin]Session{}, calling: map[*Plugin]int{}}
	w.durable, w.tree.rootConversation = *w.checkpoint(), cmp.Or(t.rootConversation, claim.Run.ConversationID)
	w.store = patient{e.store, ctx, stop}
	w.renewed.Store(-int64(claim.waited))
	w.journal = &journal{redact: e.redact, failed: stop, write: w.write}
	endHeartbeat := every(e.store.LeaseTime()/4, func() { w.beat(claim.Checkpoint.Active) })
	answer, err := w.proceed(ctx)
	// A worker that could not read the history cannot end the run, even one that is to be stopped.
	if !errors.Is(err, ErrUnavailable) {
		err = causeOf(ctx, err)
	}
	w.witnessEnd(ctx, err)
	for _, session := range w.sessions {
		session.Close()
	}
	endHeartbeat()
	// Once settled the run may be claimed again, by a worker that registers itself here.
	e.mu.Lock()
	delete(e.workers, claim.Run.ID)
	e.mu.Unlock()
	err = w.settle(context.WithoutCancel(ctx), answer, err)
	if err == nil || isDropped(err) {
		return err
	}
	return w.failFromStore(context.WithoutCancel(ctx), err, persist)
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
	if w.Failure != nil {
		return "", w.Failure
	}
	if w.Stop {
		return "", errStopped
	}
	if w.agent, err = w.catalog.Agent(ctx, w.Run, w.Setup); err != nil {
		return "", err
	}
	if err := w.arrive(ctx); err != nil {
		return "", err
	}
	w.witnessStart()
	if w.Run.ParentRunID == "" {
		var release context.CancelFunc
		if ctx, release, err = w.openLedger(ctx); err != nil {
			return "", err
		}
		defer release()
		defer func() { err = causeOf(ctx, err) }()
	}
	if w.openKeeper(); w.Setup.Errand {
		w.journal.note(event.New(event.RunStarted, event.Run{Message: w.Run.Message}))
		return "", w.tend(ctx, false)
	}
	if !w.Run.StartedAt.IsZero() {
		w.journal.note(event.New(event.RunResumed, event.Run{}))
	} else if answer, err := w.open(ctx); err != nil {
		return "", err
	} else if answer != nil {
		return *answer, w.tend(ctx, false)
	}
	if err := w.tell(ctx); err != nil {
		return "", err
	}
	l, err := w.newLoop(ctx)
	if err == nil {
		err = w.tend(ctx, false)
	}
	if err != nil {
		return "", err
	}
	return w.answer(ctx, l)
}

// causeOf returns why the context ended in place of an error that came of that.
func causeOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Messages implements [loop.Transcript].
func (w *worker) Messages() []loop.Message { return w.history }

// Append implements [loop.Transcript]. Only a result is waited for: a reply is
// followed at once by the commit of its first call, or of the run's end.
func (w *worker) Append(ctx context.Context, m loop.Message) error {
	var doubts []Doubt
	if m.Role == loop.RoleTool {
		doubts = doubtsOf(loop.OpenCalls(w.history)[0], m) // calls are answered in order
		w.Checkpoint.OpenCall, w.Checkpoint.Effects = "", nil
	}
	w.history = append(w.history, m)
	change := Change{Events: w.takeStaged(), Messages: []loop.Message{m}, Checkpoint: w.checkpoint(), Doubts: doubts}
	if m.Role == loop.RoleTool {
		if err := w.journal.commit(ctx, change); err != nil {
			return err
		}
		if err := w.tell(ctx); err != nil {
			return err
		}
		return w.tend(ctx, false)
	}
	w.journal.add(change)
	return nil
}

func (w *worker) stage(eventType string, data any) {
	w.staged = append(w.staged, event.New(eventType, data))
}

func (w *worker) takeStaged() []event.Draft {
	staged := w.staged
	w.staged = nil
	return staged
}

// checkpoint returns a copy, which the journal may write while the worker goes on.
func (w *worker) checkpoint() *Checkpoint {
	c := w.Checkpoint
	c.Effects, c.Repeats, c.Delegated = slices.Clone(c.Effects), slices.Clone(c.Repeats), maps.Clone(c.Delegated)
	c.Active += time.Since(w.claimed)
	return &c
}

// invoke calls a part of a plugin, on the run's own session with it.
func (w *worker) invoke(ctx context.Context, call api.Call, host *callHost) ([]byte, error) {
	if err := w.fence(ctx); err != nil {
		return nil, err
	}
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
	host.states, host.journal, host.run, host.keeper, host.fence = w.store, w.journal, call.Run, w.keeper, w.fence
	w.calling[host.plugin]++
	defer func() { w.calling[host.plugin]-- }()
	output, err := session.Call(ctx, call, host)
	if errors.Is(err, ErrUnavailable) {
		w.stop(err) // it is not the plugin's failure, nor the model's to hear of
	}
	w.witnessCall(host.plugin, call, output, err)
	return output, err
}
