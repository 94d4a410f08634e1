package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

type eventFlags struct {
	event.Query
	run, after string
	follow     bool
}

func (c *cli) eventsCommand() *cobra.Command {
	var flags eventFlags
	cmd := &cobra.Command{
		Use:               "events",
		Short:             "Print the journal's events as JSON, one to a line",
		Example:           "  foundry events --run last --category tool\n  foundry events --after latest --follow >> events.ndjson",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.onStored(func(ctx context.Context, a *app.App, _ string) error { return c.events(ctx, a, flags) })(cmd, []string{""})
		},
	}
	f := cmd.Flags()
	f.StringVar(&flags.run, "run", "", "print those of this `RUN` and its subagents")
	f.StringVar(&flags.ConversationID, "conversation", "", "print those of the conversation with this `ID`")
	f.StringSliceVar(&flags.Categories, "category", nil, "print those of this `CATEGORY`, such as run, model or tool")
	f.StringVar(&flags.after, "after", "0", "start after the event with this `SEQUENCE`, or \"latest\"")
	f.BoolVarP(&flags.follow, "follow", "f", false, "go on printing new events until Ctrl-C")
	return cmd
}

func (c *cli) events(ctx context.Context, a *app.App, flags eventFlags) (err error) {
	q := flags.Query
	if flags.run != "" {
		r, err := findRun(ctx, a, flags.run)
		if err != nil {
			return err
		}
		if q.RootRunID = r.ID; r.ParentRunID != "" {
			q.RootRunID, q.RunID = "", r.ID
		}
	}
	if q.ConversationID != "" && !flags.follow {
		if _, err := a.Store.Conversation(ctx, q.ConversationID); errors.Is(err, run.ErrNotFound) {
			return fmt.Errorf("there is no conversation %.80q in %s; foundry runs lists them", q.ConversationID, a.Store.Place())
		}
	}
	if flags.after == "latest" {
		q.After, err = a.Store.Head(ctx)
	} else if q.After, err = strconv.ParseInt(flags.after, 10, 64); err != nil || q.After < 0 {
		err = errors.New(`--after is the sequence of an event, or "latest"`)
	}
	// A cursor that is gone is an error here, since a log that began again would have doubles or a gap.
	for away := false; err == nil; {
		changed := a.Store.Changed()
		err = event.Drain(ctx, a.Store, &q, func(e api.Event) error {
			c.printJSON(e)
			return nil
		})
		if flags.follow && errors.Is(err, run.ErrUnavailable) {
			if !away {
				c.note("Waiting for the database, which cannot be reached.")
			}
			away, err = true, nil // the store has waited already
			continue
		}
		if away = false; err != nil || !flags.follow {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}
