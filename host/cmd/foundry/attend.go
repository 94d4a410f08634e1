package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
)

// attend works on a run in this process, shows its events as they are committed,
// and returns its outcome as an exit status.
func (c *cli) attend(ctx context.Context, a *app.App, r run.Run, opts viewOptions) error {
	c.exportTraces(ctx, a)
	v := newView(c, a, r, opts)
	stopShowing := v.follow()
	var err error
	// A decision or a stop that comes just as the run settles leaves it queued.
	for r.Status = run.Queued; r.Status == run.Queued && err == nil; {
		if err = a.Engine.Execute(ctx, r.ID, c.approver(v, opts)); errors.Is(err, run.ErrNotClaimable) {
			r, err = a.Engine.Await(ctx, r.ID) // another process is ending it
		} else if err == nil {
			r, err = a.Store.Run(ctx, r.ID)
		}
	}
	if err == nil && !opts.chat {
		c.drain(context.WithoutCancel(ctx), a)
	}
	stopShowing()
	if err != nil {
		return &exit{exitFailed, fmt.Errorf("run %s: %w", r.ID, err)}
	}
	v.finish(r)
	switch r.Status {
	case run.Completed:
		return nil
	case run.Waiting:
		return &exit{status: exitWaiting}
	case run.Cancelled:
		return &exit{status: exitInterrupted}
	default:
		return &exit{status: exitFailed}
	}
}

func (c *cli) exportTraces(ctx context.Context, a *app.App) {
	a.ExportTraces(ctx, func(message string) { c.note("Warning: %s.", message) })
}

// drain gives the subscribers a bounded time to catch up.
func (c *cli) drain(ctx context.Context, a *app.App) {
	if behind := a.Drain(ctx); len(behind) > 0 {
		c.note("These subscribers are behind, and will get the rest when they next run: %s", strings.Join(behind, ", "))
	}
}
