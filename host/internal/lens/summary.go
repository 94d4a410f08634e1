package lens

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// RunSummary is what a run and its subagents took, and what was enforced on them.
type RunSummary struct {
	RunRef
	Model     string      `json:"model,omitempty"`
	Turns     int         `json:"turns" doc:"The run's own."`
	Subagents int         `json:"subagents"`
	Latency   Latency     `json:"latency"`
	Usage     *loop.Usage `json:"usage,omitempty"`
	Cost      *float64    `json:"cost,omitempty"`
	Requests  Requests    `json:"requests"`
	Calls     Calls       `json:"calls"`
	Receipt   Receipt     `json:"enforcement"`
	// NotMeasured keeps a figure that is absent from being taken for zero.
	NotMeasured map[string]string `json:"notMeasured" doc:"Why each of usage, cost and the latencies is absent, if it is."`
	Partial     bool              `json:"partial,omitempty" doc:"Set when the run is too long to be counted whole. The counts are then lower bounds."`
}

// Latency is where the time went. Subagents work side by side, so the parts may add up to more than the total.
type Latency struct {
	TotalMS      *float64 `json:"totalMs,omitempty"`
	QueuedMS     *float64 `json:"queuedMs,omitempty"`
	FirstTokenMS *float64 `json:"firstTokenMs,omitempty" doc:"Of the first reply that streamed text, from the start of its request."`
	ModelMS      *float64 `json:"modelMs,omitempty"`
	ToolsMS      *float64 `json:"toolsMs,omitempty"`
	ApprovalsMS  *float64 `json:"approvalsMs,omitempty"`
}

// Requests counts what was asked of models.
type Requests struct {
	Total    int `json:"total"`
	Failed   int `json:"failed"`
	Retries  int `json:"retries"`
	Rejected int `json:"rejected" doc:"Answers that did not fit their schema."`
}

// Calls counts tool calls.
type Calls struct {
	Total     int            `json:"total"`
	ByOutcome map[string]int `json:"byOutcome"`
	ByTool    []ToolCount    `json:"byTool" doc:"The most called first."`
}

// ToolCount is the calls of one tool.
type ToolCount struct {
	Tool   string `json:"tool"`
	Calls  int    `json:"calls"`
	Failed int    `json:"failed"`
}

// Receipt is what the host let happen and what it refused, from the events of this run alone.
type Receipt struct {
	Allowed         int            `json:"allowed" doc:"Calls that were let start, with or without approval."`
	Denied          map[string]int `json:"denied" doc:"Refusals by class: of calls, and of what calls tried to reach."`
	SentForApproval int            `json:"sentForApproval"`
	Unclassified    int            `json:"unclassified" doc:"Refusals of no known class. It should be 0."`
}

// The classes of refusal: of a call, and of what a call tried to reach.
var (
	callDenials = []string{event.DeniedByPolicy, event.DeniedByApprover, event.DeniedExpired, event.DeniedCancelled, event.DeniedUnattended, event.ReasonInvalid}
	grantKinds  = []string{"net", "secret", "file", "script"}
)

// IsDenialClass reports whether a receipt knows a class.
func IsDenialClass(class string) bool {
	return slices.Contains(callDenials, class) || slices.Contains(grantKinds, class)
}

func (r *Receipt) deny(class string) {
	if IsDenialClass(class) {
		r.Denied[class]++
	} else {
		r.Unclassified++
	}
}

// tree is a run, which comes first, with its subagents and the approvals that they asked for.
type tree struct {
	timelines []*Timeline
	questions []store.Question
	partial   bool
}

func (l Lenses) tree(ctx context.Context, v Viewer, id string, d detail) (t tree, err error) {
	top, err := l.run(ctx, v, id)
	if err != nil {
		return t, err
	}
	runs, partial, err := l.withSubagents(ctx, []run.Run{top})
	if err != nil {
		return t, err
	}
	left := maxMilestones
	for _, r := range runs {
		timeline, err := l.timeline(ctx, r, left, d)
		if err != nil {
			return t, err
		}
		t.timelines, left, partial = append(t.timelines, timeline), left-timeline.milestones, partial || timeline.Partial
	}
	t.questions, err = l.Store.Questions(ctx, top.RootRunID, maxQuestions)
	t.partial = partial || len(t.questions) == maxQuestions
	t.questions = slices.DeleteFunc(t.questions, func(q store.Question) bool { return t.timelineOf(q.AskerID) == nil })
	return t, err
}

func (t tree) timelineOf(runID string) *Timeline {
	if i := slices.IndexFunc(t.timelines, func(line *Timeline) bool { return line.Run.ID == runID }); i >= 0 {
		return t.timelines[i]
	}
	return nil
}

// Summary sums up a run together with its subagents.
func (l Lenses) Summary(ctx context.Context, v Viewer, runID string) (RunSummary, error) {
	t, err := l.tree(ctx, v, runID, noTexts)
	if err != nil {
		return RunSummary{}, err
	}
	return t.summary(), nil
}

func (t tree) summary() RunSummary {
	top := t.timelines[0]
	s := RunSummary{
		RunRef: refOf(top.Run), Model: top.Model, Turns: top.Run.Turns, Subagents: len(t.timelines) - 1,
		Calls: t.calls(), Receipt: t.receipt(), NotMeasured: map[string]string{}, Partial: t.partial,
	}
	for _, line := range t.timelines {
		s.Requests.Rejected += line.Rejected
	}
	unreported := 0
	for step := range t.steps {
		if step.CallID != "" {
			continue
		}
		s.Requests.Total++
		s.Requests.Retries += step.Retries
		switch {
		case step.Outcome == Failed:
			s.Requests.Failed++
		case step.Outcome != Open && step.Usage == nil:
			unreported++ // also one that was cut off, which a provider still charges for
		}
	}
	switch r := top.Run; {
	case unreported > 0:
		const why = "a model request reported no usage"
		s.NotMeasured["usage"], s.NotMeasured["cost"] = why, why
	case r.Usage == nil:
		s.NotMeasured["usage"], s.NotMeasured["cost"] = "no model replied", "no model replied"
	case r.Cost == nil:
		s.Usage, s.NotMeasured["cost"] = r.Usage, "a model has no price"
	default:
		s.Usage, s.Cost = r.Usage, r.Cost
	}
	s.Latency = t.latency(s.NotMeasured)
	return s
}

// steps yields those of every run.
func (t tree) steps(yield func(*Step) bool) {
	for _, line := range t.timelines {
		for _, step := range line.Steps {
			if !yield(step) {
				return
			}
		}
	}
}

func (t tree) calls() Calls {
	calls, byTool := Calls{ByOutcome: map[string]int{}}, map[string]ToolCount{}
	for step := range t.steps {
		if step.CallID == "" {
			continue
		}
		count := byTool[step.Tool]
		if count.Tool, count.Calls = step.Tool, count.Calls+1; step.Outcome != Completed && step.Outcome != Open {
			count.Failed++
		}
		byTool[step.Tool] = count
		calls.Total++
		calls.ByOutcome[step.Outcome]++
	}
	calls.ByTool = slices.AppendSeq([]ToolCount{}, maps.Values(byTool))
	slices.SortFunc(calls.ByTool, func(a, b ToolCount) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Tool, b.Tool)) })
	return calls
}

func (t tree) receipt() Receipt {
	r := Receipt{Denied: map[string]int{}}
	for step := range t.steps {
		switch {
		case step.CallID == "":
		case step.Began:
			r.Allowed++
		case step.Outcome == event.ReasonInvalid:
			r.deny(event.ReasonInvalid)
		case step.Outcome == event.ReasonDenied:
			r.deny(step.Denial)
		}
	}
	for _, line := range t.timelines {
		for _, kind := range line.Refusals {
			r.deny(kind)
		}
	}
	for _, q := range t.questions {
		if q.Kind == run.ApproveHandOff {
			continue // it asks for help, and not for leave
		}
		r.SentForApproval++
		// A request that is refused inside a call has no event of its own.
		call := t.timelineOf(q.AskerID).calls[q.CallID]
		if call != nil && call.Began && (q.Status == run.ApprovalDenied || q.Status == run.ApprovalExpired) {
			r.deny(q.Status.Denial())
		}
	}
	return r
}

func (t tree) latency(notMeasured map[string]string) Latency {
	var firstToken *float64
	var model, tools, approvals float64
	for step := range t.steps {
		switch {
		case step.CallID == "":
			if model += step.DurationMS; firstToken == nil && step.FirstTokenMS > 0 && step.Purpose == "" {
				firstToken = new(step.FirstTokenMS)
			}
		case step.SubagentRunID == "" && step.ParentCallID == "": // else its time is another step's too
			tools += step.DurationMS
		}
	}
	for _, q := range t.questions {
		approvals += event.Millis(max(0, q.DecidedAt.Sub(q.CreatedAt)))
	}
	r := t.timelines[0].Run
	measured := func(name string, figure *float64, why string) *float64 {
		if figure == nil {
			notMeasured[name] = why
		}
		return figure
	}
	sum := func(name string, ms float64, why string) *float64 {
		switch {
		case t.partial:
			return measured(name, nil, "the run is too long to be counted whole")
		case ms == 0:
			return measured(name, nil, why)
		}
		return new(math.Round(ms*1000) / 1000)
	}
	return Latency{
		TotalMS:      measured("totalMs", between(r.CreatedAt, r.FinishedAt), "the run is not over"),
		QueuedMS:     measured("queuedMs", between(r.CreatedAt, cmp.Or(t.timelines[0].Started, r.StartedAt)), "the run has not started"),
		FirstTokenMS: measured("firstTokenMs", firstToken, "no reply streamed text"),
		ModelMS:      sum("modelMs", model, "no request ran to its end"),
		ToolsMS:      sum("toolsMs", tools, "no call ran to its end"),
		ApprovalsMS:  sum("approvalsMs", approvals, "no approval was decided"),
	}
}
