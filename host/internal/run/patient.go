package run

import (
	"context"
	"errors"

	"foundry/host/internal/loop"
	"foundry/host/internal/wait"
	"foundry/sdk/api"
)

// patient is the store as a worker reads it. A read waits out an outage for as long as the
// worker lasts, which its heartbeat bounds. One that gives up ends the worker, so that the
// outage never becomes the result of a call.
type patient struct {
	Store
	life context.Context
	stop context.CancelCauseFunc
}

func outwait[T any](ctx context.Context, p patient, read func() (T, error)) (T, error) {
	for {
		value, err := read()
		if !errors.Is(err, ErrUnavailable) {
			return value, err
		}
		if !wait.For(p.life, sweepInterval) || ctx.Err() != nil {
			p.stop(err)
			return value, err
		}
	}
}

func (p patient) Run(ctx context.Context, id string) (Run, error) {
	return outwait(ctx, p, func() (Run, error) { return p.Store.Run(ctx, id) })
}

func (p patient) History(ctx context.Context, conversationID string) ([]loop.Message, error) {
	return outwait(ctx, p, func() ([]loop.Message, error) { return p.Store.History(ctx, conversationID) })
}

func (p patient) Record(ctx context.Context, hash string) ([]byte, error) {
	return outwait(ctx, p, func() ([]byte, error) { return p.Store.Record(ctx, hash) })
}

func (p patient) InDoubt(ctx context.Context, runID, digest string) (bool, error) {
	return outwait(ctx, p, func() (bool, error) { return p.Store.InDoubt(ctx, runID, digest) })
}

func (p patient) Approval(ctx context.Context, id string) (Approval, error) {
	return outwait(ctx, p, func() (Approval, error) { return p.Store.Approval(ctx, id) })
}

func (p patient) CallApproval(ctx context.Context, runID, callID string) (Approval, error) {
	return outwait(ctx, p, func() (Approval, error) { return p.Store.CallApproval(ctx, runID, callID) })
}

func (p patient) PendingApproval(ctx context.Context, runID string) (Approval, error) {
	return outwait(ctx, p, func() (Approval, error) { return p.Store.PendingApproval(ctx, runID) })
}

func (p patient) AlwaysAllowed(ctx context.Context, a Approval) (bool, error) {
	return outwait(ctx, p, func() (bool, error) { return p.Store.AlwaysAllowed(ctx, a) })
}

// ExpireApprovals is a write, but one that may be made twice.
func (p patient) ExpireApprovals(ctx context.Context) error {
	_, err := outwait(ctx, p, func() (any, error) { return nil, p.Store.ExpireApprovals(ctx) })
	return err
}

func (p patient) GetState(ctx context.Context, space Space, key string) (api.Entry, error) {
	return outwait(ctx, p, func() (api.Entry, error) { return p.Store.GetState(ctx, space, key) })
}

func (p patient) ListState(ctx context.Context, space Space, prefix, after string) (api.EntryPage, error) {
	return outwait(ctx, p, func() (api.EntryPage, error) { return p.Store.ListState(ctx, space, prefix, after) })
}
