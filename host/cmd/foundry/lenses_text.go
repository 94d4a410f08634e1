package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/lens"
)

func took(ms float64) string {
	switch {
	case ms == 0:
		return ""
	case ms < 10:
		return fmt.Sprintf("%.2g ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	default:
		return time.Duration(ms * float64(time.Millisecond)).Round(10 * time.Millisecond).String()
	}
}

func counted(n int, what string) string { return label(n > 0, fmt.Sprint(n, " ", what)) }

func countedBy(counts map[string]int) string {
	var parts []string
	for key, n := range config.Sorted(counts) {
		parts = append(parts, counted(n, key))
	}
	return listed(parts...)
}

func describeProgress(p lens.Progress) string {
	text := p.Owner + label(p.Model+p.Tool != "", " ("+p.Model+p.Tool+")")
	return listed(text, label(p.Attempt > 1, fmt.Sprint("attempt ", p.Attempt)), label(p.Orphaned, "since its worker is gone"),
		label(!p.Since.IsZero(), "since "+p.Since.Local().Format(time.DateTime)), label(!p.Until.IsZero(), "until "+p.Until.Local().Format(time.DateTime)))
}

func (c *cli) showOverview(ctx context.Context, l lens.Lenses, id string) error {
	o, err := l.Overview(ctx, lens.Viewer{}, id)
	if err != nil || c.printsJSON(o) {
		return err
	}
	n := o.Counts
	rows := [][]string{
		row("conversation", o.ConversationID), row("agent", o.Agent),
		row("recent runs", listed(fmt.Sprintf("%d: %d active, %d completed", n.Recent, n.Active, n.Completed),
			counted(n.Failed, "failed"), counted(n.Cancelled, "cancelled"))+label(o.Partial, " (there are older ones)")),
		row("waits for", describeProgress(o.Progress)),
	}
	if o.Latest != nil {
		rows = append(rows, row("latest run", o.Latest.RunID), nil, row("RUN", "STATUS", "STARTED", "AGENT", label(n.Subagents > 0, "CALLED BY")))
	}
	for _, r := range o.Runs {
		rows = append(rows, row(r.RunID, string(r.Status), r.CreatedAt.Local().Format(time.DateTime), r.Agent, r.ParentRunID))
	}
	c.table(rows...)
	return nil
}

func (c *cli) showCues(ctx context.Context, l lens.Lenses, id string) error {
	ledger, err := l.Cues(ctx, lens.Viewer{}, id)
	if err != nil || c.printsJSON(ledger) {
		return err
	}
	var rows [][]string
	for i, cue := range ledger.Cues {
		rows = append(rows, nil, row(cmp.Or(label(i == 0, "next"), "also"), cue.Actor+": "+cue.Action+label(cue.Blocked, " The run is blocked until then.")))
		if cue.Progress.RunID != "" {
			rows = append(rows, row("run", cue.Progress.RunID+" of "+cue.Agent), row("waits for", describeProgress(cue.Progress)))
		}
		rows = append(rows, row("evidence", strings.Join(cue.Evidence, " or ")))
		for _, control := range cue.Controls {
			rows = append(rows, row(control.Name, cmp.Or(label(control.Command != "", control.Command+c.journalFlags()), control.Route)))
		}
	}
	c.table(rows[1:]...)
	return nil
}

// showTrace prints every page: with --json, one to a line.
func (c *cli) showTrace(ctx context.Context, l lens.Lenses, id string) (err error) {
	var t lens.RunTrace
	rows := [][]string{row("#", "TURN", "TOOL", "OUTCOME", "TOOK", "NOTES")}
	for more := true; more; more = t.Next > 0 {
		if t, err = l.Trace(ctx, lens.Viewer{}, id, t.Next); err != nil {
			return err
		}
		c.printsJSON(t)
		for _, call := range t.Calls {
			notes := listed(label(call.Approval != "", "approval "+string(call.Approval)), label(call.Approval == "", call.Denial),
				counted(call.Refusals, "refused"), counted(call.Restarts, "restarted"), label(call.SubagentRunID != "", "subagent "+call.SubagentRunID))
			rows = append(rows, row(fmt.Sprint(call.Number), label(call.Turn > 0, fmt.Sprint(call.Turn)), label(call.ParentCallID != "", "  ")+call.Tool, call.Outcome, took(call.DurationMS), notes))
		}
	}
	if c.json {
		return nil
	}
	outcome := string(t.Status) + label(t.FailedIn != "", " in the "+t.FailedIn)
	if t.DurationMS != nil {
		outcome += " after " + took(*t.DurationMS)
	}
	c.table(row("run", t.RunID+" of "+t.Agent), row("outcome", outcome+label(t.FailedIn != "", "; foundry show has the error")),
		row("calls", fmt.Sprint(t.Total)+label(t.Partial, ", and earlier ones that are left out")))
	if t.Total > 0 {
		c.table(append([][]string{nil}, rows...)...)
	}
	return nil
}

func (c *cli) showSummary(ctx context.Context, l lens.Lenses, id string) error {
	s, err := l.Summary(ctx, lens.Viewer{}, id)
	if err != nil || c.printsJSON(s) {
		return err
	}
	span := func(name string, ms *float64) string {
		if ms == nil {
			return notMeasured(s, name)
		}
		return cmp.Or(took(*ms), "0 ms")
	}
	within := func(text string) string { return label(text != "", " ("+text+")") }
	r, denied := s.Receipt, 0
	for _, n := range r.Denied {
		denied += n
	}
	rows := [][]string{
		row("run", s.RunID+" of "+s.Agent+within(counted(s.Subagents, "subagent run(s) included"))),
		row("status", string(s.Status)+label(s.Partial, "; it is too long to be counted whole, so the counts are lower bounds")),
		row("took", span("totalMs", s.Latency.TotalMS)),
		row("  queued", span("queuedMs", s.Latency.QueuedMS)), row("  first token", span("firstTokenMs", s.Latency.FirstTokenMS)),
		row("  in models", span("modelMs", s.Latency.ModelMS)), row("  in tools", span("toolsMs", s.Latency.ToolsMS)),
		row("  in approvals", span("approvalsMs", s.Latency.ApprovalsMS)),
		row("tokens", tokensOf(s)), row("cost", costOf(s)),
		row("requests", fmt.Sprint(s.Requests.Total)+within(listed(s.Model, counted(s.Requests.Failed, "failed"), counted(s.Requests.Retries, "retried"), counted(s.Requests.Rejected, "rejected")))),
		row("calls", fmt.Sprint(s.Calls.Total)+within(countedBy(s.Calls.ByOutcome))),
	}
	for _, tool := range s.Calls.ByTool {
		rows = append(rows, row("  "+tool.Tool, fmt.Sprint(tool.Calls)+within(counted(tool.Failed, "failed"))))
	}
	c.table(append(rows, row("enforcement", fmt.Sprintf("%d allowed, %d denied%s, %d sent for approval, %d unclassified",
		r.Allowed, denied, within(countedBy(r.Denied)), r.SentForApproval, r.Unclassified)))...)
	return nil
}

func notMeasured(s lens.RunSummary, name string) string {
	return "not measured: " + s.NotMeasured[name]
}

func tokensOf(s lens.RunSummary) string {
	if s.Usage == nil {
		return notMeasured(s, "usage")
	}
	return fmt.Sprintf("%d in, %d out", s.Usage.InputTokens, s.Usage.OutputTokens)
}

func costOf(s lens.RunSummary) string {
	if s.Cost == nil {
		return notMeasured(s, "cost")
	}
	return fmt.Sprintf("%.4g", *s.Cost)
}
