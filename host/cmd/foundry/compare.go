package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/lens"
)

func (c *cli) compareCommand() *cobra.Command {
	var criteria lens.Criteria
	cmd := &cobra.Command{
		Use:   "compare LEFT RIGHT",
		Short: "Compare two runs in quality, cost and latency, and diff their steps",
		Long: "Compare two runs in quality, cost and latency, and diff their steps. A run that fails an invariant\n" +
			"cannot win, and a figure that was not measured names no winner. The flags add invariants.",
		Example: "  foundry compare k4fxq last --calls refund --avoids close_account --says \"refunded\"",
		Args:    arguments(2, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return c.completeRuns(cmd, args[min(1, len(args)):], typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.onStored(func(ctx context.Context, a *app.App, _ string) error { return c.compare(ctx, a, args, criteria) })(cmd, args)
		},
	}
	f := cmd.Flags()
	f.StringArrayVar(&criteria.Calls, "calls", nil, "require that a call of this `TOOL` completed")
	f.StringArrayVar(&criteria.Avoids, "avoids", nil, "require that this `TOOL` was never called")
	f.StringArrayVar(&criteria.Says, "says", nil, "require that the answer holds this `TEXT`")
	f.Func("scores", "judge quality by your own scores, as `LEFT,RIGHT`; the higher wins", func(text string) error {
		left, right, _ := strings.Cut(text, ",")
		l, leftErr := strconv.ParseFloat(strings.TrimSpace(left), 64)
		r, rightErr := strconv.ParseFloat(strings.TrimSpace(right), 64)
		if criteria.LeftScore, criteria.RightScore = &l, &r; leftErr != nil || rightErr != nil {
			return errors.New("give two numbers, such as 0.7,0.9")
		}
		return nil
	})
	return cmd
}

func (c *cli) compare(ctx context.Context, a *app.App, args []string, criteria lens.Criteria) error {
	var ids [2]string
	for i, arg := range args {
		r, err := findRun(ctx, a, arg)
		if err != nil {
			return err
		}
		ids[i] = r.ID
	}
	result, err := a.Lenses().Compare(ctx, lens.Viewer{}, ids[0], ids[1], criteria)
	if err != nil || c.printsJSON(result) {
		return err
	}
	left, right := result.Left.Summary, result.Right.Summary
	both := func(name string, cell func(lens.RunSummary) string) []string {
		return row(name, cell(left), cell(right), "")
	}
	rows := [][]string{
		row("", "LEFT", "RIGHT", "WINNER"),
		both("run", func(s lens.RunSummary) string { return s.RunID }),
		both("agent", func(s lens.RunSummary) string { return s.Agent }),
		both("model", func(s lens.RunSummary) string { return s.Model }),
		both("calls", func(s lens.RunSummary) string { return fmt.Sprint(s.Calls.Total) }),
		both("tokens", func(s lens.RunSummary) string { return cmp.Or(label(s.Usage == nil, "not measured"), tokensOf(s)) }),
	}
	verdict := map[bool]string{true: "yes", false: "NO"}
	for i, invariant := range result.Left.Invariants {
		rows = append(rows, row(invariant.Name, verdict[invariant.Holds], verdict[result.Right.Invariants[i].Holds], ""))
	}
	rows = append(rows, contestRow("quality ("+result.Quality.Measure+")", result.Quality), contestRow("cost", result.Cost), contestRow("latency", result.Latency))
	rows = append(rows, nil, row("", "LEFT", "RIGHT", "DIFFERS IN"))
	marks := map[string]string{"changed": "~", "left": "-", "right": "+"}
	for _, step := range result.Steps.Rows {
		rows = append(rows, row(marks[step.Change], describeStep(step.Left), describeStep(step.Right), strings.Join(step.Differs, ", ")))
	}
	c.table(rows...)
	if result.Steps.Partial {
		c.note("The runs are too long for all their steps to be compared.")
	}
	return nil
}

func contestRow(name string, contest lens.Contest) []string {
	cell := func(figure *float64) string {
		switch {
		case figure == nil:
			return "not measured"
		case contest.Measure == "ms":
			return took(*figure)
		default:
			return fmt.Sprintf("%.4g", *figure)
		}
	}
	return row(name, cell(contest.Left), cell(contest.Right), contest.Winner+label(contest.Why != "", ": "+contest.Why))
}

func describeStep(s *lens.DiffStep) string {
	if s == nil {
		return ""
	}
	return strings.Repeat("  ", s.Depth) + s.Kind + label(s.Kind == "message", " to") + " " + s.Name + label(s.Outcome != "" && s.Outcome != lens.Completed, " ("+s.Outcome+")")
}
