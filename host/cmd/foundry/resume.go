package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
	"foundry/host/internal/wait"
)

func (c *cli) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Go on with a run that was killed",
		Long: "Go on with a run that was killed, on the modules and with the flags that it began with.\n" +
			"No finished call is repeated.",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeRuns,
		RunE:              c.onStored(c.resume),
	}
	cmd.Flags().BoolVar(&c.yes, "yes", false, "approve every tool call")
	cmd.Flags().StringVar(&c.launch.Model, "model", "", "go on with the model `PROVIDER/NAME`, or a key under [models]")
	return cmd
}

func (c *cli) resume(ctx context.Context, a *app.App, id string) error {
	r, err := findRun(ctx, a, id)
	if err == nil {
		r, err = awaitLapse(ctx, a, r)
	}
	switch {
	case err != nil:
		return err
	case r.ParentRunID != "":
		return fmt.Errorf("run %s is a subagent's; use foundry resume %s", r.ID, r.RootRunID)
	case r.Status.Final():
		return fmt.Errorf("run %s is %s already; to say more, use foundry run --conversation %s", r.ID, r.Status, r.ConversationID)
	case r.Status == run.Waiting:
		return &exit{exitWaiting, fmt.Errorf("run %s waits for approval; use foundry approve %[1]s or foundry deny %[1]s", r.ID)}
	case r.Status == run.Running && !r.Orphaned:
		return fmt.Errorf("run %s is still running in another process; wait for it, or use foundry cancel %[1]s", r.ID)
	}
	return c.takeUp(ctx, a, r, func() error { return nil })
}

// awaitLapse gives the lease of a worker that has just died the time to run out.
func awaitLapse(ctx context.Context, a *app.App, r run.Run) (_ run.Run, err error) {
	const interval = 50 * time.Millisecond
	for left := a.Store.LeaseTime() + interval; r.Status == run.Running && !r.Orphaned && left > 0 && err == nil; left -= interval {
		if !wait.For(ctx, interval) {
			return r, context.Cause(ctx)
		}
		r, err = a.Store.Run(ctx, r.ID)
	}
	return r, err
}

// takeUp goes on with a stored run in this process. It calls ready once the run's
// plugins and model are known to work, so that a missing key changes nothing.
func (c *cli) takeUp(ctx context.Context, journal *app.App, r run.Run, ready func() error) error {
	setup, err := journal.Store.Setup(ctx, r.ID)
	if err != nil {
		return err
	}
	project, err := c.projectOf(journal, setup)
	if err != nil {
		return err
	}
	a, err := app.Open(ctx, project)
	if err != nil {
		return err
	}
	defer a.Close()
	agent, err := a.Agent(ctx, r, setup)
	if err == nil && setup.Call == nil {
		err = a.CheckModel(agent)
	}
	if err != nil {
		return fmt.Errorf("%w; the run is unchanged, so mend that and try again, or use foundry cancel %s", err, r.ID)
	}
	opts := viewOptions{direct: setup.Call != nil, structured: len(agent.Definition.OutputSchema) > 0}
	if opts.after, err = a.Store.Head(ctx); err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	a.Engine.Subscribe(agent)
	return c.attend(ctx, a, r, opts)
}
