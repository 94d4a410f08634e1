package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// Request is a message to an agent.
type Request struct {
	// Agent is an agent's name or an instance's id. Empty means the default or only agent.
	Agent   string
	Message string
	// ConversationID continues that conversation, or starts it. Empty starts one.
	// Every request of a conversation has the same Agent and Owner.
	ConversationID string
	// Owner is the end user whom the conversation belongs to.
	Owner string
	// Context is given to the plugins, and the model cannot change it.
	Context map[string]any
}

// Result is how a run ended, or that it waits.
type Result struct {
	RunID          string
	ConversationID string
	Output         string
	// ApprovalID is set when the run waits for that approval, and has no output yet.
	ApprovalID string
}

// ErrCancelled is the error of a run that was stopped.
var ErrCancelled = errors.New("the run was cancelled")

// ErrClosed is the error of a call that [Host.Close] came before or cut short. If the
// result has a RunID, that run goes on when the journal is next opened.
var ErrClosed = errors.New("the host is closed")

// Run starts a run, and returns when it is over or waits for approval. A run that
// fails returns its ids with the error. Cancelling the context cancels the run.
func (h *Host) Run(ctx context.Context, req Request) (Result, error) {
	if !h.enter() {
		return Result{}, ErrClosed
	}
	defer h.calls.Done()
	runContext, err := encodeContext(req.Context)
	if err != nil {
		return Result{}, err
	}
	instance, err := h.service.Instance(ctx, req.Agent)
	if err != nil {
		return Result{}, err
	}
	r, err := h.service.Start(ctx, instance, run.Request{
		ConversationID: req.ConversationID, Owner: req.Owner,
		Setup: run.Setup{Content: api.Text(req.Message), Context: runContext},
	})
	if err != nil {
		return Result{}, err
	}
	return h.await(ctx, r)
}

// Decision settles an approval.
type Decision struct {
	Allow bool
	// Reason is told to the model with a denial.
	Reason string
	// By is recorded as who decided.
	By string
}

// Decide allows or denies one call, and returns as [Host.Run] does.
func (h *Host) Decide(ctx context.Context, approvalID string, d Decision) (Result, error) {
	if !h.enter() {
		return Result{}, ErrClosed
	}
	defer h.calls.Done()
	decision := run.Decision{Verdict: run.Deny, Reason: d.Reason, By: d.By}
	if d.Allow {
		decision.Verdict = run.AllowOnce
	}
	approval, err := h.service.Decide(ctx, approvalID, decision)
	if err != nil {
		return Result{}, fmt.Errorf("approval %s: %w", approvalID, err)
	}
	return h.await(ctx, run.Run{ID: approval.RunID, ConversationID: approval.ConversationID})
}

func (h *Host) await(ctx context.Context, r run.Run) (Result, error) {
	result, journal := Result{RunID: r.ID, ConversationID: r.ConversationID}, h.service.Store
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	defer context.AfterFunc(h.stopped, stopWaiting)()
	for awaitNews := h.service.NewsOf(r.ID); ; {
		stopped := h.stopped.Err() != nil
		pending, err := journal.Approvals(ctx, store.ApprovalQuery{RunID: r.ID, Status: run.ApprovalPending, Limit: 1})
		if err == nil {
			r, err = journal.Run(ctx, r.ID)
		}
		switch r = h.service.Engine.Current(r); {
		case err != nil:
			return result, err
		case r.Status == run.Failed:
			return result, errors.New(r.Error)
		case r.Status == run.Cancelled:
			return result, ErrCancelled
		case r.Status == run.Completed:
			result.Output = r.Output
			return result, nil
		case len(pending) > 0:
			result.ApprovalID = pending[0].ID
			return result, nil
		case stopped:
			return result, ErrClosed
		}
		if awaitNews(waiting); ctx.Err() != nil {
			return result, errors.Join(context.Cause(ctx), h.service.Engine.Cancel(context.WithoutCancel(ctx), r.ID))
		}
	}
}

func encodeContext(values map[string]any) (json.RawMessage, error) {
	if values == nil {
		return nil, nil
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, fmt.Errorf("the context is not JSON: %w", err)
	}
	return encoded, nil
}
