package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/terminal"
)

func (c *cli) runsCommand() *cobra.Command {
	var q store.RunQuery
	cmd := &cobra.Command{
		Use:               "runs",
		Short:             "List stored runs, newest first",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return c.runs(cmd.Context(), q) },
	}
	cmd.Flags().StringVar(&q.ConversationID, "conversation", "", "list the conversation with this `ID`")
	cmd.Flags().StringVar(&q.Agent, "agent", "", "list the agent with this `NAME`")
	cmd.Flags().StringVar((*string)(&q.Status), "status", "", "list the runs with this `STATUS`")
	cmd.Flags().StringVar(&q.Before, "before", "", "list the runs before this `RUN`")
	cmd.Flags().IntVarP(&q.Limit, "limit", "n", 20, "list at most `N` runs")
	return cmd
}

func (c *cli) runs(ctx context.Context, q store.RunQuery) error {
	switch {
	case q.Limit < 1 || q.Limit > 10_000:
		return errors.New("--limit is from 1 to 10000; use --before for the next page")
	case q.Status != "" && !slices.Contains(run.Statuses, q.Status):
		return fmt.Errorf("--status is one of %s", strings.Trim(fmt.Sprint(run.Statuses), "[]"))
	}
	var runs []run.Run
	a, err := c.journal(ctx)
	if err == nil {
		defer a.Close()
		runs, err = c.findRuns(ctx, a, q)
	}
	switch {
	case err != nil && !errors.Is(err, errNoJournal):
		return err
	case c.json:
		for _, r := range runs {
			c.printJSON(r)
		}
		return nil
	case len(runs) == 0:
		c.note("No runs.")
		return nil
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tSTATUS\tSTARTED\tAGENT\tCONVERSATION\tMESSAGE")
	for _, r := range runs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.ID, status(r), r.CreatedAt.Local().Format(time.DateTime), r.Agent, r.ConversationID, terminal.Line(r.Message, 40))
	}
	return table.Flush()
}

func (c *cli) findRuns(ctx context.Context, a *app.App, q store.RunQuery) ([]run.Run, error) {
	if q.Brief = !c.json; q.Before != "" {
		before, err := findRun(ctx, a, q.Before)
		if err != nil {
			return nil, err
		}
		q.Before = before.ID
	}
	return a.Store.Runs(ctx, q)
}

func status(r run.Run) string {
	return string(r.Status) + label(r.Orphaned && r.Status == run.Running, " (interrupted)") + label(r.Orphaned && r.Status == run.Queued, " (needs resume)")
}

// findRun finds a run by its id, by the start or the end of it, or as "last".
func findRun(ctx context.Context, a *app.App, id string) (run.Run, error) {
	q := store.RunQuery{IDPrefix: "run_" + strings.TrimPrefix(id, "run_"), Limit: 2}
	if id == "last" {
		q = store.RunQuery{Limit: 1}
	}
	runs, err := a.Store.Runs(ctx, q)
	if err == nil && len(runs) == 0 && id != "last" {
		runs, err = a.Store.Runs(ctx, store.RunQuery{IDSuffix: id, Limit: 2})
	}
	switch {
	case err != nil:
		return run.Run{}, err
	case len(runs) == 0 || id == "":
		return run.Run{}, fmt.Errorf("there is no run %.80q in %s; foundry runs lists them", id, a.Store.Place())
	case len(runs) > 1:
		return run.Run{}, fmt.Errorf("several runs match %q; give more of the id, or its last few characters", id)
	default:
		return runs[0], nil
	}
}
