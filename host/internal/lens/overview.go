package lens

import (
	"context"
	"slices"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// Overview is how a conversation and its subagents stand.
type Overview struct {
	ConversationID string    `json:"conversationId"`
	Agent          string    `json:"agent"`
	Counts         RunCounts `json:"counts"`
	Latest         *RunRef   `json:"latestRun,omitempty" doc:"The conversation's own, and never a subagent's."`
	Progress       Progress  `json:"progress"`
	Runs           []RunRef  `json:"runs" doc:"The recent runs, newest first."`
	Partial        bool      `json:"partial,omitempty" doc:"Set when the conversation has runs that are not among the recent ones."`
}

// RunCounts counts the recent runs: all that are active, the last 20 to finish, and their subagents.
type RunCounts struct {
	Recent    int `json:"recent"`
	Active    int `json:"active"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Subagents int `json:"subagents" doc:"How many of the recent runs are subagents'."`
}

// What can own a run's progress.
const (
	OwnerNothing  = "nothing"
	OwnerQueue    = "queue"
	OwnerProvider = "provider"
	OwnerRetry    = "retry"
	OwnerTool     = "tool"
	OwnerApproval = "approval"
	OwnerHost     = "host"
)

// Progress is what a run waits for.
type Progress struct {
	Owner      string    `json:"owner" enum:"nothing,queue,provider,retry,tool,approval,host"`
	RunID      string    `json:"runId,omitempty" doc:"The run that waits for it, which may be a subagent's."`
	Since      time.Time `json:"since,omitzero"`
	Until      time.Time `json:"until,omitzero" doc:"When the retry is due, or the approval expires."`
	Model      string    `json:"model,omitempty"`
	Attempt    int       `json:"attempt,omitempty"`
	Tool       string    `json:"tool,omitempty"`
	CallID     string    `json:"callId,omitempty"`
	ApprovalID string    `json:"approvalId,omitempty"`
	Orphaned   bool      `json:"orphaned,omitempty" doc:"Set when the run is not over and has lost its worker."`
}

// wait is the progress of one active run.
type wait struct {
	Progress
	run     run.Run
	handOff bool
	// delegated is set when the run waits only for its subagents.
	delegated bool
}

// Overview reads how a conversation stands.
func (l Lenses) Overview(ctx context.Context, v Viewer, conversationID string) (Overview, error) {
	c, err := l.conversation(ctx, v, conversationID)
	if err != nil {
		return Overview{}, err
	}
	own, err := l.unfinished(ctx, c.ID)
	if err != nil {
		return Overview{}, err
	}
	waits, err := l.waits(ctx, own[:min(len(own), 1)])
	if err != nil {
		return Overview{}, err
	}
	finished, err := l.Store.FinishedRuns(ctx, c.ID, recentRuns+1)
	if err != nil {
		return Overview{}, err
	}
	o := Overview{ConversationID: c.ID, Agent: c.Agent, Progress: Progress{Owner: OwnerNothing}, Runs: []RunRef{}}
	if o.Partial = len(finished) > recentRuns || len(own) == maxActive; len(waits) > 0 {
		o.Progress = waits[0].Progress
	}
	finished = finished[:min(len(finished), recentRuns)]
	// A run may have finished between the two readings.
	own = slices.DeleteFunc(own, func(r run.Run) bool {
		return slices.ContainsFunc(finished, func(f run.Run) bool { return f.ID == r.ID })
	})
	runs, partial, err := l.withSubagents(ctx, append(own, finished...))
	o.Partial = o.Partial || partial
	slices.SortStableFunc(runs, func(a, b run.Run) int { return b.CreatedAt.Compare(a.CreatedAt) })
	for _, r := range runs {
		if o.Runs = append(o.Runs, refOf(r)); r.ConversationID != c.ID {
			o.Counts.Subagents++
		} else if o.Latest == nil {
			o.Latest = new(refOf(r))
		}
		o.Counts.add(r.Status)
	}
	return o, err
}

func (c *RunCounts) add(status run.Status) {
	c.Recent++
	switch status {
	case run.Completed:
		c.Completed++
	case run.Failed:
		c.Failed++
	case run.Cancelled:
		c.Cancelled++
	default:
		c.Active++
	}
}

func (l Lenses) unfinished(ctx context.Context, conversationID string) ([]run.Run, error) {
	runs, err := l.Store.UnfinishedRuns(ctx, conversationID, maxActive)
	for i, r := range runs {
		runs[i] = l.Current(r)
	}
	return runs, err
}

// waits returns what a queue of runs waits for. The first is what holds up the rest: a
// subagent comes before its parent, and one that needs a person before one that works.
func (l Lenses) waits(ctx context.Context, queue []run.Run) (all []wait, err error) {
	for _, r := range queue {
		questions, err := l.Store.Questions(ctx, r.RootRunID, maxQuestions)
		if err != nil {
			return nil, err
		}
		waits, err := l.waitsBelow(ctx, r, questions, nil)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(waits, func(w wait) bool { return w.Owner == OwnerApproval }); i > 0 {
			waits = slices.Concat(waits[i:i+1], waits[:i], waits[i+1:])
		}
		all = append(all, waits...)
	}
	return all, nil
}

func (l Lenses) waitsBelow(ctx context.Context, r run.Run, questions []store.Question, waits []wait) ([]wait, error) {
	if r.Status.Final() {
		return waits, nil
	}
	below := len(waits)
	// The subagents of a run with no worker have none either.
	if len(r.Checkpoint.Delegated) > 0 && !r.Orphaned && r.Status != run.Queued && len(waits) < maxSubagents {
		children, err := l.Store.SubagentRuns(ctx, r.ID, maxSubagents)
		for i := len(children) - 1; i >= 0 && err == nil; i-- {
			waits, err = l.waitsBelow(ctx, l.Current(children[i]), questions, waits)
		}
		if err != nil {
			return nil, err
		}
	}
	w, err := l.waitOf(ctx, r, questions)
	w.delegated = len(waits) > below && w.Owner != OwnerApproval
	return append(waits, w), err
}

func (l Lenses) waitOf(ctx context.Context, r run.Run, questions []store.Question) (wait, error) {
	w := wait{run: r, Progress: Progress{Owner: OwnerHost, RunID: r.ID}}
	asked := slices.IndexFunc(questions, func(q store.Question) bool { return q.AskerID == r.ID && q.Status == run.ApprovalPending })
	switch {
	// A question from inside a call is void once its worker has died.
	case asked >= 0 && (!r.Orphaned || questions[asked].Kind == run.ApproveCall):
		q := questions[asked]
		w.Owner, w.Since, w.Until, w.handOff = OwnerApproval, q.CreatedAt, q.ExpiresAt, q.Kind == run.ApproveHandOff
		w.Tool, w.CallID, w.ApprovalID = q.Tool, q.CallID, q.ID
		return w, nil
	case r.Orphaned:
		w.Owner, w.Orphaned = OwnerNothing, true
		return w, nil
	case r.Status == run.Queued:
		if w.Owner = OwnerQueue; r.StartedAt.IsZero() {
			w.Since = r.CreatedAt
		}
		return w, nil
	}
	line, err := l.timeline(ctx, r, tailMilestones, noTexts)
	if w.CallID = r.Checkpoint.OpenCall; w.CallID != "" {
		w.Owner = OwnerTool // its start may be further back than the tail
	}
	for _, s := range line.Steps {
		switch {
		case s.Outcome != Open:
		case s.CallID != "":
			w.Owner, w.Since, w.Tool, w.CallID = OwnerTool, s.Start, s.Tool, s.CallID
		default:
			w.Progress = Progress{Owner: OwnerProvider, RunID: r.ID, Since: s.Start, Model: s.Model, Attempt: s.Retries + 1}
			if time.Now().Before(s.RetryAt) {
				w.Owner, w.Until = OwnerRetry, s.RetryAt
			}
		}
	}
	return w, err
}
