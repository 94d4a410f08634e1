package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
	"foundry/sdk/api"
)

func (c *cli) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show RUN",
		Short:             "Show a stored run, step by step",
		Long:              "Show a stored run, step by step. RUN is its id, the start or the end of that, or \"last\".\nWith --json, print its events, one to a line.",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeRuns,
		RunE:              c.onStored(c.showRun),
	}
}

func (c *cli) showRun(ctx context.Context, a *app.App, id string) error {
	r, err := findRun(ctx, a, id)
	if err != nil {
		return err
	}
	if !c.json {
		c.printSummary(r)
	}
	return event.CatchUp(ctx, a.Store, &event.Query{RunID: r.ID}, func(e api.Event) {
		if c.json && e.Type == "run."+string(r.Status) && r.Status.Final() {
			c.printJSON(withSummary(ctx, a, e))
		} else if c.json {
			c.printJSON(e)
		} else if title, body, shown := describeEvent(e); shown {
			fmt.Fprintf(c.stdout, "%8.3fs  %-18s %s\n", e.Timestamp.Sub(r.CreatedAt).Seconds(), e.Type, terminal.Line(title, 2000))
			if body != "" {
				fmt.Fprintln(c.stdout, terminal.Indent(body, "           | "))
			}
		}
	})
}

func (c *cli) printSummary(r run.Run) {
	fmt.Fprintf(c.stdout, "run           %s\nstatus        %s\nagent         %s\nconversation  %s\nstarted       %s\nturns         %d\n",
		r.ID, status(r), r.Agent, r.ConversationID, r.CreatedAt.Local().Format(time.DateTime), r.Turns)
	if r.Usage == nil {
		fmt.Fprint(c.stdout, "tokens        not reported\n")
	} else {
		fmt.Fprintf(c.stdout, "tokens        %d in, %d out\n", r.Usage.InputTokens, r.Usage.OutputTokens)
	}
	if r.Cost != nil {
		fmt.Fprintf(c.stdout, "cost          %.4g\n", *r.Cost)
	}
	fmt.Fprintln(c.stdout)
}

// describeEvent returns an event's line, and the text that goes under it.
func describeEvent(e api.Event) (title, body string, shown bool) {
	switch e.Type {
	case event.RunQueued, event.ModelStarted, event.ModelDelta:
		return "", "", false
	case event.RunStarted:
		return "", data[event.Run](e).Message, true
	case event.RunAssembled:
		a := data[event.Assembled](e)
		return fmt.Sprintf("%s, tools %v", a.Model, a.Tools), "", true
	case event.RunCompleted, event.RunFailed, event.RunCancelled:
		o := data[event.Outcome](e)
		return "", o.Error + label(o.Stack != "", "\n"+o.Stack), true
	case event.ModelCompleted:
		m := data[event.Model](e)
		return fmt.Sprintf("turn %d, %.0f ms", m.Turn, m.DurationMS), m.Text, true
	case event.ToolStarted, event.ToolCompleted, event.ToolFailed:
		t := data[event.Tool](e)
		if body = t.Error + label(t.Stack != "", "\n"+t.Stack); t.Output != nil {
			body = clipLines(*t.Output, 20)
		}
		return t.Tool + " " + label(t.SubagentRunID != "", t.SubagentRunID+" ") + string(t.Input) + label(t.DurationMS > 0, fmt.Sprintf("%.0f ms", t.DurationMS)), body, true
	case event.OperationStarted, event.OperationCompleted, event.OperationFailed:
		return describeOperation(data[event.Operation](e))
	case event.LogWritten:
		l := data[event.LogLine](e)
		return l.Plugin + " " + l.Level, l.Message, true
	case event.GrantDenied:
		return "", data[event.Denial](e).Message, true
	default:
		return string(e.Data), "", true
	}
}

// describeOperation is describeEvent for a step of a script.
func describeOperation(o event.Operation) (title, body string, shown bool) {
	title = o.Name + " " + string(o.Input) + label(o.DurationMS > 0, fmt.Sprintf("%.0f ms", o.DurationMS))
	return title, o.Error + o.Output, true
}
