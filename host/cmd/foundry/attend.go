package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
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

// approver returns who decides on approvals, or nil if the run must wait for foundry approve.
func (c *cli) approver(v *view, opts viewOptions) run.Approver {
	allow := func(by string) run.Approver {
		return func(context.Context, run.Approval) (run.Decision, error) {
			return run.Decision{Verdict: run.AllowOnce, By: by}, nil
		}
	}
	if c.interactive() == nil && !opts.direct && !c.yes {
		return nil
	}
	return func(ctx context.Context, a run.Approval) (d run.Decision, err error) {
		switch {
		case a.Kind == run.ApproveHandOff:
			return c.askHandOff(ctx, v, a)
		case c.yes:
			return allow(c.user()+" (--yes)")(ctx, a)
		case opts.direct && a.Kind == run.ApproveCall:
			return allow(c.user())(ctx, a) // the user typed this very call
		case c.interactive() == nil:
			return run.Decision{Verdict: run.Deny, Reason: "nobody can answer; run on a terminal, or with --yes", By: "foundry"}, nil
		}
		v.hold(func() { d, err = c.askApproval(ctx, a) })
		return d, err
	}
}

func (c *cli) askApproval(ctx context.Context, a run.Approval) (run.Decision, error) {
	c.printApproval(a.Tool, a.Plugin, a.Why, a.Input)
	question := "Allow? [y]es, [n]o: "
	if a.CanAllowAlways {
		question = "Allow? [y]es, [a]lways in this conversation, [n]o: "
	}
	for d := (run.Decision{By: c.user()}); ; {
		answer, err := c.interactive().Answer(ctx, question)
		switch answer = strings.ToLower(answer); {
		case err != nil:
			return d, context.Canceled
		case answer == "y" || answer == "yes":
			d.Verdict = run.AllowOnce
		case (answer == "a" || answer == "always") && a.CanAllowAlways:
			d.Verdict = run.AllowAlways
		case answer == "n" || answer == "no":
			d.Verdict = run.Deny
			if d.Reason, err = c.interactive().Answer(ctx, "Tell the model why (or press Enter): "); err != nil {
				return d, context.Canceled
			}
		default:
			continue
		}
		return d, nil
	}
}

// printApproval shows the whole input, since that is what is approved.
func (c *cli) printApproval(tool, plugin, why string, input []byte) {
	fmt.Fprintln(c.stderr, c.paint(yellow, terminal.Text(fmt.Sprintf("? %s%s needs approval. %s", tool, label(plugin != "", " (plugin "+plugin+")"), why))))
	fmt.Fprintln(c.stderr, terminal.Indent(pretty(input), "    "))
}

func (c *cli) user() string {
	return "cli:" + cmp.Or(c.getenv("USER"), c.getenv("USERNAME"), "user")
}
