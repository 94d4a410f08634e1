package lens

import (
	"context"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// tracePage is how many calls a trace has at most.
const tracePage = 100

// RunTrace is the tool calls of one run, in order, and how it ended.
type RunTrace struct {
	RunRef
	Turns      int          `json:"turns"`
	DurationMS *float64     `json:"durationMs,omitempty" doc:"Absent until the run is over."`
	FailedIn   string       `json:"failedIn,omitempty" enum:"model,host" doc:"For a failed run: in a model request, or else at a limit, a budget or a plugin's failure."`
	Total      int          `json:"total" doc:"The number of calls on all pages."`
	Calls      []TracedCall `json:"calls"`
	Next       int          `json:"next,omitempty" doc:"The after of the next page."`
	Partial    bool         `json:"partial,omitempty" doc:"Set when the run is so long that its first calls are left out."`
}

// TracedCall is one tool call.
type TracedCall struct {
	Number        int                `json:"number"`
	Turn          int                `json:"turn,omitempty" doc:"That of the reply which made it."`
	CallID        string             `json:"callId"`
	Tool          string             `json:"tool"`
	Plugin        string             `json:"plugin,omitempty"`
	ParentCallID  string             `json:"parentCallId,omitempty" doc:"The script that made it."`
	SubagentRunID string             `json:"subagentRunId,omitempty"`
	Outcome       string             `json:"outcome" enum:"open,completed,error,crashed,invalid,denied,not_started,interrupted"`
	Denial        string             `json:"denial,omitempty"`
	Approval      run.ApprovalStatus `json:"approval,omitempty" doc:"The status of the latest that it needed."`
	Refusals      int                `json:"refusals,omitempty" doc:"How often it tried to reach what is not granted."`
	Restarts      int                `json:"restarts,omitempty"`
	At            time.Time          `json:"at"`
	DurationMS    float64            `json:"durationMs,omitempty" doc:"Absent unless it ran to its end."`
}

// Trace lists a run's calls, from the one after a number on. A subagent's are in its own trace.
func (l Lenses) Trace(ctx context.Context, v Viewer, runID string, after int) (RunTrace, error) {
	r, err := l.run(ctx, v, runID)
	if err != nil {
		return RunTrace{}, err
	}
	line, err := l.timeline(ctx, r, maxMilestones, noTexts)
	if err != nil {
		return RunTrace{}, err
	}
	questions, err := l.Store.Questions(ctx, r.RootRunID, maxQuestions)
	calls := tracedCalls(line, questions)
	start := min(max(after, 0), len(calls))
	end := min(start+tracePage, len(calls))
	trace := RunTrace{
		RunRef: refOf(r), Turns: r.Turns, DurationMS: between(r.CreatedAt, r.FinishedAt),
		Total: len(calls), Calls: calls[start:end], Partial: line.Partial,
	}
	if end < len(calls) {
		trace.Next = end
	}
	if r.Status == run.Failed {
		trace.FailedIn = line.FailedIn()
	}
	return trace, err
}

// FailedIn returns "model" if the last step is a request that failed, and else "host".
func (t *Timeline) FailedIn() string {
	if n := len(t.Steps); n > 0 && t.Steps[n-1].Outcome == Failed {
		return "model"
	}
	return "host"
}

func tracedCalls(line *Timeline, questions []store.Question) []TracedCall {
	approvals := map[string]run.ApprovalStatus{}
	for _, q := range questions {
		approvals[q.CallID] = q.Status
	}
	calls, turn := []TracedCall{}, 0
	for _, s := range line.Steps {
		if s.CallID == "" {
			if s.Purpose == "" {
				turn = s.Turn
			}
			continue
		}
		calls = append(calls, TracedCall{
			Number: len(calls) + 1, Turn: turn, CallID: s.CallID, Tool: s.Tool, Plugin: s.Plugin, ParentCallID: s.ParentCallID,
			SubagentRunID: s.SubagentRunID, Outcome: s.Outcome, Denial: s.Denial, Approval: approvals[s.CallID],
			Refusals: len(s.Refusals), Restarts: s.Retries, At: s.Start, DurationMS: s.DurationMS,
		})
	}
	// A call that waits for approval has no event of its own yet.
	for _, q := range questions {
		if q.AskerID == line.Run.ID && line.calls[q.CallID] == nil && q.Kind != run.ApproveHandOff && !line.Run.Status.Final() && !line.Partial {
			calls = append(calls, TracedCall{Number: len(calls) + 1, Turn: turn, CallID: q.CallID, Tool: q.Tool, Outcome: Open, Approval: q.Status, At: q.CreatedAt})
		}
	}
	return calls
}
