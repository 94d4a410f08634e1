package lens

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// Bounds on [Criteria].
const (
	maxCriteria       = 20
	maxCriterionBytes = 1000
)

// Criteria are what the caller asks of both runs, on top of what every run must do.
type Criteria struct {
	// Calls are tools of which a call must have completed, and Avoids those that no model may have called.
	Calls, Avoids []string
	// Says are texts that the answer must hold.
	Says []string
	// LeftScore and RightScore are a judge's, of which the higher is better.
	LeftScore, RightScore *float64
}

// Comparison is two runs side by side.
type Comparison struct {
	Left    Contender `json:"left"`
	Right   Contender `json:"right"`
	Quality Contest   `json:"quality"`
	Cost    Contest   `json:"cost"`
	Latency Contest   `json:"latency"`
	Steps   StepDiff  `json:"steps"`
}

// Contender is one of two runs.
type Contender struct {
	Summary    RunSummary  `json:"summary"`
	Invariants []Invariant `json:"invariants"`
	Eligible   bool        `json:"eligible" doc:"Set when every invariant holds. Only then can it win."`
}

// Invariant is something that a run must do to win anything.
type Invariant struct {
	Name  string `json:"name"`
	Holds bool   `json:"holds"`
}

// Contest is one measure of two runs.
type Contest struct {
	Measure string   `json:"measure" enum:"score,faults,cost,ms"`
	Left    *float64 `json:"left,omitempty"`
	Right   *float64 `json:"right,omitempty"`
	Winner  string   `json:"winner" enum:"left,right,tie,none"`
	Why     string   `json:"why,omitempty" doc:"Set unless the figures alone decide."`
}

// Compare sets two runs side by side.
func (l Lenses) Compare(ctx context.Context, v Viewer, leftID, rightID string, criteria Criteria) (c Comparison, err error) {
	if err := criteria.check(); err != nil {
		return c, err
	}
	var trees [2]tree
	for i, side := range []*Contender{&c.Left, &c.Right} {
		if trees[i], err = l.tree(ctx, v, []string{leftID, rightID}[i], digests); err != nil {
			return Comparison{}, err
		}
		whole, err := l.Store.Run(ctx, trees[i].timelines[0].Run.ID)
		if err != nil {
			return Comparison{}, err
		}
		*side = criteria.judge(trees[i], whole.Output)
	}
	left, right := c.Left.Summary, c.Right.Summary
	c.Quality = c.contest("faults", left.faults(), right.faults())
	if criteria.LeftScore != nil || criteria.RightScore != nil {
		c.Quality = c.contest("score", criteria.LeftScore, criteria.RightScore)
	}
	c.Cost, c.Latency = c.contest("cost", left.Cost, right.Cost), c.contest("ms", left.Latency.TotalMS, right.Latency.TotalMS)
	c.Steps = diffSteps(trees[0], trees[1])
	return c, nil
}

func (c Criteria) check() error {
	all := slices.Concat(c.Calls, c.Avoids, c.Says)
	if len(all) > maxCriteria || slices.ContainsFunc(all, func(text string) bool { return text == "" || len(text) > maxCriterionBytes }) {
		return run.Invalidf("give at most %d tools and texts to check, each of 1 to %d bytes", maxCriteria, maxCriterionBytes)
	}
	for _, score := range []*float64{c.LeftScore, c.RightScore} {
		if score != nil && (math.IsNaN(*score) || math.IsInf(*score, 0)) {
			return run.Invalidf("a score is a finite number, such as 0.8")
		}
	}
	return nil
}

func (c Criteria) judge(t tree, answer string) Contender {
	side := Contender{Summary: t.summary(), Eligible: true}
	require := func(holds bool, format string, args ...any) {
		side.Invariants = append(side.Invariants, Invariant{fmt.Sprintf(format, args...), holds})
		side.Eligible = side.Eligible && holds
	}
	called, completed := map[string]bool{}, map[string]bool{}
	for step := range t.steps {
		called[step.Tool], completed[step.Tool] = true, completed[step.Tool] || step.Outcome == Completed
	}
	require(side.Summary.Status == run.Completed, "completed")
	require(side.Summary.Calls.ByOutcome[event.ReasonInterrupted] == 0, "left no call in doubt")
	for _, tool := range c.Calls {
		require(completed[tool], "called %s", tool)
	}
	for _, tool := range c.Avoids {
		require(!called[tool] && !t.partial, "never called %s", tool)
	}
	for _, text := range c.Says {
		require(strings.Contains(answer, text), "said %q", text)
	}
	return side
}

// faults counts the calls that failed, the attempts to reach what is not granted, and the
// answers that did not fit their schema. A provider's failures are not the agent's.
func (s RunSummary) faults() *float64 {
	if s.Partial || !s.Status.Final() {
		return nil
	}
	n := s.Calls.Total - s.Calls.ByOutcome[Completed] + s.Requests.Rejected
	for _, kind := range grantKinds {
		n += s.Receipt.Denied[kind]
	}
	return new(float64(n))
}

// contest names the winner, if there is one. A run that stopped early is cheap and quick for
// that reason, which says nothing of the other; but in quality it loses to one that did not.
func (c Comparison) contest(measure string, left, right *float64) Contest {
	contest := Contest{Measure: measure, Left: left, Right: right, Winner: "none"}
	better := "tie"
	switch {
	case left == nil || right == nil:
		contest.Why = "it was not measured for " + which(left == nil, right == nil)
		return contest
	case *left == *right:
	case *left < *right == (measure != "score"):
		better = "left"
	default:
		better = "right"
	}
	if c.Left.Eligible && c.Right.Eligible {
		contest.Winner = better
		return contest
	}
	contest.Why = "an invariant failed in " + which(!c.Left.Eligible, !c.Right.Eligible)
	switch quality := measure == "score" || measure == "faults"; {
	case c.Left.Eligible && (quality || better == "left"):
		contest.Winner = "left"
	case c.Right.Eligible && (quality || better == "right"):
		contest.Winner = "right"
	}
	return contest
}

func which(left, right bool) string {
	switch {
	case left && right:
		return "both runs"
	case left:
		return "the left run"
	default:
		return "the right run"
	}
}
