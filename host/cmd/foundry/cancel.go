package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
)

func (c *cli) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel RUN",
		Short:             "Stop a run, wherever it is running",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeRuns,
		RunE:              c.onStored(c.cancel),
	}
}

func (c *cli) cancel(ctx context.Context, a *app.App, id string) error {
	r, err := findRun(ctx, a, id)
	// A live worker stops at its next heartbeat. The run of a dead one is ended
	// here, once its lease has lapsed.
	for err == nil && !r.Status.Final() {
		if err = a.Engine.Cancel(ctx, r.ID); err == nil {
			r, err = a.Store.Run(ctx, r.ID)
		}
		if !r.Status.Final() {
			time.Sleep(100 * time.Millisecond)
			err = cmp.Or(err, context.Cause(ctx))
		}
	}
	switch {
	case err != nil:
		return err
	case c.json:
		c.printJSON(r)
	default:
		fmt.Fprintf(c.stdout, "Run %s is %s.\n", r.ID, r.Status)
	}
	return nil
}
