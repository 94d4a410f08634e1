package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// maxSideBySide bounds the subagents of one run that work at once.
const maxSideBySide = 8

var subagentSchema = json.RawMessage(`{"type":"object","properties":{"message":{"type":"string","pattern":"\\S",` +
	`"description":"the task, with all that is needed to do it, since this agent sees nothing else"}},"required":["message"],"additionalProperties":false}`)

// tree is what a run shares with the runs above it.
type tree struct {
	approver Approver
	// asking is held while the approver is asked.
	asking *sync.Mutex
	ledger *ledger
	depth  int
	// rootConversation is where a decision to allow always applies.
	rootConversation string
	// policies are those of the runs above, which delegating must not get round.
	policies []policy
}

// delegate answers a call of a subagent. The subagent is a run of its own, which
// this worker drives, so a crash or a wait costs nothing that it has done. Calls of
// subagents that follow directly, and need no approval, run beside it.
func (w *worker) delegate(ctx context.Context, call loop.Call) (loop.Result, error) {
	open := loop.OpenCalls(w.history)
	open = open[slices.IndexFunc(open, func(c loop.Call) bool { return c.ID == call.ID }):]
	var children []string
	for i, next := range open[:min(len(open), maxSideBySide)] {
		if i > 0 && !w.mayRunBeside(ctx, next) {
			break
		}
		id, err := w.spawn(ctx, next)
		if _, invalid := errors.AsType[*InvalidError](err); invalid && i == 0 {
			return w.fail(call, event.Tool{Reason: event.ReasonError, Error: err.Error()}), nil
		} else if invalid {
			break
		} else if err != nil {
			return loop.Result{}, err
		}
		children = append(children, id)
	}
	for {
		if err := w.drive(ctx, children); err != nil {
			return loop.Result{}, err
		}
		child, err := w.store.Run(ctx, children[0])
		if err != nil {
			return loop.Result{}, err
		}
		if child.Status.Final() {
			return w.collect(call, child), nil
		}
		approval, err := w.store.PendingApproval(ctx, w.Run.RootRunID)
		if err == nil {
			return loop.Result{}, &suspension{approval: approval, stored: true}
		}
		if !errors.Is(err, ErrNotFound) { // else it has just been decided
			return loop.Result{}, err
		}
	}
}

func (w *worker) mayRunBeside(ctx context.Context, call loop.Call) bool {
	if w.Checkpoint.Delegated[call.ID] != "" {
		return true
	}
	tool, problem := w.validate(call)
	if problem != "" || !tool.subagent {
		return false
	}
	ruling := w.consultPolicies(ctx, tool, call)
	return ruling.Decision == api.Allow && ctx.Err() == nil
}

// spawn returns the run that answers a call, which it makes unless an earlier worker has.
func (w *worker) spawn(ctx context.Context, call loop.Call) (string, error) {
	id := w.Checkpoint.Delegated[call.ID]
	if id != "" {
		if _, err := w.store.Run(ctx, id); !errors.Is(err, ErrNotFound) {
			return id, err
		}
	}
	agent, err := w.catalog.Subagent(ctx, w.agent, call.Name)
	if err != nil {
		return "", Invalidf("the subagent %s cannot be loaded: %v", call.Name, err)
	}
	var in struct{ Message string }
	_ = json.Unmarshal(call.Input, &in) // the schema has passed it
	req := Request{
		InstanceID: w.Run.InstanceID, Owner: w.Run.Owner, OneShot: w.Run.OneShot, parent: &w.Run,
		Setup: Setup{Content: api.Text(in.Message), Context: w.Setup.Context, InstanceContext: w.Setup.InstanceContext},
	}
	if err := req.Check(); err != nil {
		return "", err
	}
	if req.id = id; id == "" {
		req.id = ids.Timed("run")
		if w.Checkpoint.Delegated == nil {
			w.Checkpoint.Delegated = map[string]string{}
		}
		w.Checkpoint.Delegated[call.ID] = req.id
		w.witness(RecordSubagent, SubagentRecord{call.ID, req.id})
		started := event.New(event.ToolStarted, event.Tool{CallID: call.ID, Tool: call.Name, Input: call.Input, SubagentRunID: req.id})
		if err := w.journal.commit(ctx, Change{Events: []event.Draft{started}, Checkpoint: w.checkpoint()}); err != nil {
			return "", err
		}
	}
	_, err = w.Submit(context.WithoutCancel(ctx), agent, req)
	return req.id, err
}

// drive works on subagents side by side until each is over or waits. One whose
// approval is decided meanwhile goes on at once.
func (w *worker) drive(ctx context.Context, children []string) (err error) {
	type outcome struct {
		id  string
		err error
	}
	below := w.tree
	below.depth, below.policies = below.depth+1, w.policies()
	done, busy := make(chan outcome), map[string]bool{}
	for {
		var changed <-chan struct{}
		wake := w.store.Changed()
		for _, id := range children {
			if busy[id] || err != nil || ctx.Err() != nil {
				continue
			}
			var child Run
			if child, err = w.store.Run(ctx, id); child.Status == Waiting {
				changed = wake
			} else if err == nil && !child.Status.Final() {
				busy[id] = true
				go func() { done <- outcome{id, w.workOnChild(ctx, id, below)} }()
			}
		}
		if len(busy) == 0 {
			return cmp.Or(context.Cause(ctx), err)
		}
		select {
		case o := <-done:
			delete(busy, o.id)
			err = cmp.Or(err, o.err)
		case <-changed:
		}
	}
}

func (w *worker) workOnChild(ctx context.Context, id string, t tree) error {
	claim, err := w.store.ClaimChild(context.WithoutCancel(ctx), w.Lease, id)
	if errors.Is(err, ErrNotClaimable) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.work(ctx, claim, t, giveUp)
}

// collect turns a subagent's end into the call's result, and its spending into this run's.
func (w *worker) collect(call loop.Call, child Run) loop.Result {
	w.absorb(call.ID, child)
	data := event.Tool{SubagentRunID: child.ID, DurationMS: event.Millis(max(time.Microsecond, child.FinishedAt.Sub(child.CreatedAt)))}
	switch child.Status {
	case Completed:
		return w.succeed(call, data, w.fit(loop.Result{Content: api.Text(child.Output)}))
	case Cancelled:
		data.Reason, data.Error = event.ReasonInterrupted, "The subagent was stopped before it finished. It may have done part of the task."
	default:
		data.Reason, data.Error = event.ReasonError, fmt.Sprintf("The subagent failed, and may have done part of the task: %s", child.Error)
	}
	return w.fail(call, data)
}

func (w *worker) absorb(callID string, child Run) {
	c := &w.Checkpoint
	c.Usage, c.Spent = c.Usage.Plus(child.Usage), c.Spent.plus(child.Checkpoint.Spent)
	delete(c.Delegated, callID)
}

// endChildren stops the subagents that are left as a run ends, and returns their runs by call.
func (w *worker) endChildren(ctx context.Context) (map[string]Run, error) {
	children := map[string]Run{}
	for callID, id := range maps.Clone(w.Checkpoint.Delegated) {
		err := w.store.RequestStop(ctx, id)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err == nil {
			err = w.workOnChild(ctx, id, tree{})
		}
		if err == nil {
			children[callID], err = w.store.Run(ctx, id)
		}
		if err != nil {
			return nil, err
		}
	}
	return children, nil
}
