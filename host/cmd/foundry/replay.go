package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/replay"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
)

func (c *cli) replayCommand() *cobra.Command {
	var replayer app.Replayer
	var steps bool
	cmd := &cobra.Command{
		Use:   "replay RUN|FILE [PLUGIN...]",
		Short: "Run a run's plugins again offline, and show what differs",
		Long: "Run the plugins' real code against the recorded model replies, host calls, files, clock and\n" +
			"randomness. It needs no key and no network, and writes nothing. It exits with 0 if all is the\n" +
			"same, and else with 1 and the first divergence as a diff.\n\n" +
			"A PLUGIN is another build of one of the run's. Write NAME=PLUGIN if it is not plain which.",
		Example:           "  foundry replay last\n  foundry replay tests/refund.json ./my-agent",
		Args:              arguments(1, 100),
		ValidArgsFunction: c.completeRunThenFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			replayer.Plugins = args[1:]
			return c.replay(ctx, &replayer, args[0], steps)
		},
	}
	cmd.Flags().BoolVar(&replayer.AsRecorded, "as-recorded", false, "leave out what foundry.toml now says of the agents")
	cmd.Flags().BoolVar(&steps, "steps", false, "only list the steps")
	return cmd
}

func (c *cli) completeRunThenFiles(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	runs, _ := c.completeRuns(cmd, args, start)
	return runs, cobra.ShellCompDirectiveDefault
}

func (c *cli) replay(ctx context.Context, replayer *app.Replayer, arg string, onlySteps bool) (err error) {
	var rec *replay.Recording
	var dir string
	if info, statErr := os.Stat(arg); statErr == nil && !info.IsDir() || strings.ContainsAny(arg, `./\`) {
		if rec, err = app.ReadRecording(arg); err != nil {
			return fmt.Errorf("cannot replay %s: %w", arg, err)
		}
		if replayer.Project, err = c.project(c.launch); err != nil {
			return err
		}
		dir, _ = filepath.Abs(filepath.Dir(arg)) // the project has read the working folder
		replayer.Stored = c.storedModule
	} else {
		a, err := c.journal(ctx)
		if err != nil {
			return err
		}
		defer a.Close()
		r, err := findRun(ctx, a, arg)
		if err == nil {
			rec, err = a.Recording(ctx, r)
		}
		if err != nil {
			return err
		}
		replayer.Project, replayer.Stored = a.Project, a.Store.Record
	}
	if onlySteps {
		c.printSteps(rec.Run.Headings())
		return nil
	}
	defer replayer.Close()
	result, err := replayer.Play(ctx, rec, dir)
	if err != nil {
		return fmt.Errorf("cannot replay %s: %w", arg, err)
	}
	c.printReplay(result)
	if !result.Same {
		return &exit{status: exitFailed}
	}
	return nil
}

// storedModule looks for a module in the journal, if there is one.
func (c *cli) storedModule(ctx context.Context, hash string) ([]byte, error) {
	a, err := c.journal(ctx)
	if err != nil {
		return nil, run.ErrNotFound
	}
	defer a.Close()
	return a.Store.Record(ctx, hash)
}

func (c *cli) printSteps(steps []replay.Heading) {
	for _, s := range steps {
		if c.json {
			c.printJSON(s)
		} else {
			fmt.Fprintf(c.stdout, "%4d  %s%s%s\n", s.Step, strings.Repeat("  ", s.Depth), terminal.Line(s.Title, 200), label(s.Turn > 0, fmt.Sprintf(" (turn %d)", s.Turn)))
		}
	}
}

func (c *cli) printReplay(r app.Replay) {
	if c.json {
		c.printJSON(r)
		return
	}
	for _, b := range r.Builds {
		if !b.Recorded {
			c.note("%s is replayed on another build than was recorded (%.12s).", b.Plugin, b.SHA256)
		}
	}
	if d := r.Divergence; d != nil {
		fmt.Fprintf(c.stdout, "The replay diverged: %s.\n\n%s", terminal.Line(d.Error(), 500), terminal.Text(d.Diff))
		return
	}
	fmt.Fprintf(c.stdout, "The replay is identical in all %d steps%s.\n", r.Steps, label(r.Answered > 0, fmt.Sprintf(", with %d of the calls answered from the record", r.Answered)))
}
