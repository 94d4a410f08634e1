package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

func (c *cli) approveCommand() *cobra.Command {
	var always bool
	cmd := c.decisionCommand("approve", "Approve the call that a run waits for, and go on", func() run.Decision {
		if always {
			return run.Decision{Verdict: run.AllowAlways}
		}
		return run.Decision{Verdict: run.AllowOnce}
	})
	cmd.Flags().BoolVar(&always, "always", false, "also approve later calls of this tool, on this build, in this conversation")
	return cmd
}

func (c *cli) denyCommand() *cobra.Command {
	d := run.Decision{Verdict: run.Deny}
	cmd := c.decisionCommand("deny", "Deny the call that a run waits for, and go on", func() run.Decision { return d })
	cmd.Flags().StringVar(&d.Reason, "reason", "", "tell the model why, in this `TEXT`")
	return cmd
}

func (c *cli) decisionCommand(name, short string, decision func() run.Decision) *cobra.Command {
	cmd := &cobra.Command{
		Use:               name + " APPROVAL|RUN",
		Short:             short,
		Long:              short + ".\nA run of the command line goes on here, and one of a server goes on there.",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeRuns,
		RunE:              c.onStored(func(ctx context.Context, a *app.App, id string) error { return c.decide(ctx, a, id, decision()) }),
	}
	cmd.Flags().BoolVar(&c.yes, "yes", false, "approve every later call of the run")
	return cmd
}

func (c *cli) decide(ctx context.Context, a *app.App, id string, d run.Decision) error {
	approval, err := findApproval(ctx, a, id)
	if err != nil {
		return err
	}
	r, err := a.Store.Run(ctx, approval.RunID)
	if err != nil {
		return err
	}
	d.By, d.ExpectedVersion = c.user(), &approval.Version
	decide := func() (err error) {
		approval, err = a.Decide(ctx, approval.ID, d)
		return err
	}
	if r.OneShot && (r.Status == run.Waiting || r.Orphaned) {
		return c.takeUp(ctx, a, r, decide)
	}
	if err := decide(); err != nil {
		return err
	}
	if c.json {
		c.printJSON(approval)
	} else {
		c.note("Approval %s is %s. Run %s goes on where it was started.", approval.ID, approval.Status, r.ID)
	}
	return nil
}

// findApproval finds an approval by its id, or the pending one of a run.
func findApproval(ctx context.Context, a *app.App, id string) (run.Approval, error) {
	if strings.HasPrefix(id, "apr_") {
		approval, err := a.Store.Approval(ctx, id)
		if errors.Is(err, run.ErrNotFound) {
			err = fmt.Errorf("there is no approval %.80q in %s; foundry runs --status waiting lists the runs that wait", id, a.Store.Place())
		}
		return approval, err
	}
	r, err := findRun(ctx, a, id)
	if err != nil {
		return run.Approval{}, err
	}
	pending, err := a.Store.Approvals(ctx, store.ApprovalQuery{RunID: r.RootRunID, Status: run.ApprovalPending, Limit: 1})
	if err != nil {
		return run.Approval{}, err
	}
	if len(pending) == 0 {
		return run.Approval{}, fmt.Errorf("run %s is %s, and waits for no approval", r.ID, r.Status)
	}
	return pending[0], nil
}
