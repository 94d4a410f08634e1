package lens

import (
	"cmp"
	"slices"
)

// maxDiffSteps bounds each side of a diff, whose cost is their product.
const maxDiffSteps = 1000

// StepDiff aligns the steps of two runs. A subagent's follow its call.
type StepDiff struct {
	Same    bool      `json:"same"`
	Rows    []DiffRow `json:"rows"`
	Partial bool      `json:"partial,omitempty" doc:"Set when only a part of the steps is compared."`
}

// DiffRow is a step of one run, or of both.
type DiffRow struct {
	Change  string    `json:"change" enum:"same,changed,left,right" doc:"left and right mean that only this run has the step."`
	Differs []string  `json:"differs,omitempty" doc:"Which of model, outcome, input and output."`
	Left    *DiffStep `json:"left,omitempty"`
	Right   *DiffStep `json:"right,omitempty"`
}

// DiffStep is a run's message, a model request, or a tool call.
type DiffStep struct {
	Kind       string  `json:"kind" enum:"message,model,tool"`
	Name       string  `json:"name" doc:"The agent, the model or the tool."`
	RunID      string  `json:"runId"`
	CallID     string  `json:"callId,omitempty"`
	Depth      int     `json:"depth,omitempty"`
	Outcome    string  `json:"outcome,omitempty"`
	DurationMS float64 `json:"durationMs,omitempty"`

	input, output Text
}

func diffSteps(leftTree, rightTree tree) StepDiff {
	left, right := leftTree.flatten(), rightTree.flatten()
	diff := StepDiff{Partial: leftTree.partial || rightTree.partial || max(len(left), len(right)) > maxDiffSteps}
	left, right = left[:min(len(left), maxDiffSteps)], right[:min(len(right), maxDiffSteps)]

	// best[i][j] is the weight of the best alignment of left[i:] and right[j:].
	best := make([][]uint16, len(left)+1)
	for i := range slices.Backward(best) {
		best[i] = make([]uint16, len(right)+1)
		for j := len(right) - 1; j >= 0 && i < len(left); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+likeness(left[i], right[j]))
		}
	}
	for i, j := 0, 0; i < len(left) || j < len(right); {
		var weight uint16
		if i < len(left) && j < len(right) {
			weight = likeness(left[i], right[j])
		}
		switch {
		case weight > 0 && best[i][j] == best[i+1][j+1]+weight:
			diff.Rows = append(diff.Rows, pair(left[i], right[j]))
			i, j = i+1, j+1
		case i < len(left) && best[i][j] == best[i+1][j]:
			diff.Rows = append(diff.Rows, DiffRow{Change: "left", Left: left[i]})
			i++
		default:
			diff.Rows = append(diff.Rows, DiffRow{Change: "right", Right: right[j]})
			j++
		}
	}
	diff.Same = !diff.Partial && !slices.ContainsFunc(diff.Rows, func(row DiffRow) bool { return row.Change != "same" })
	return diff
}

// likeness is 0 for steps that cannot stand for each other. It prefers, among calls of one
// tool, the one with the same input.
func likeness(a, b *DiffStep) uint16 {
	switch {
	case a.Kind != b.Kind || a.Depth != b.Depth || a.Kind == "tool" && a.Name != b.Name:
		return 0
	case a.Kind == "tool" && a.input.digest == b.input.digest:
		return 4
	case a.Kind == "tool" || a.output.digest == b.output.digest:
		return 2
	default:
		return 1
	}
}

func pair(a, b *DiffStep) DiffRow {
	row := DiffRow{Change: "same", Left: a, Right: b}
	note := func(what string, differs bool) {
		if differs {
			row.Change, row.Differs = "changed", append(row.Differs, what)
		}
	}
	note("model", a.Kind == "model" && a.Name != b.Name)
	note("outcome", a.Outcome != b.Outcome)
	note("input", a.input.digest != b.input.digest)
	note("output", a.output.digest != b.output.digest)
	return row
}

func (t tree) flatten() []*DiffStep {
	top := t.timelines[0]
	return t.appendSteps([]*DiffStep{{Kind: "message", Name: top.Run.Agent, RunID: top.Run.ID, input: top.Input}}, top, 0)
}

func (t tree) appendSteps(steps []*DiffStep, line *Timeline, depth int) []*DiffStep {
	for _, s := range line.Steps {
		step := &DiffStep{
			Kind: "tool", Name: cmp.Or(s.Tool, s.Model), RunID: line.Run.ID, CallID: s.CallID, Depth: depth,
			Outcome: s.Outcome, DurationMS: s.DurationMS, input: s.Input, output: s.Output,
		}
		if s.CallID == "" {
			step.Kind = "model"
		} else if s.ParentCallID != "" {
			step.Depth++
		}
		if steps = append(steps, step); s.SubagentRunID == "" {
			continue
		}
		if below := t.timelineOf(s.SubagentRunID); below != nil {
			steps = t.appendSteps(steps, below, depth+1)
		}
	}
	return steps
}
