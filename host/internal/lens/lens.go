// Package lens answers questions about runs from the journal: how a conversation stands, who
// acts next, what a run did and cost, and which of two runs did better. Every surface shows
// what these builders return.
//
// A lens only reads, and reads a bounded number of rows. It holds names, ids, states and
// figures, and never a message, an input, a result or the text of an error.
package lens

import (
	"context"
	"errors"
	"fmt"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// Bounds on what a lens reads.
const (
	// maxMilestones covers a run together with its subagents. A step has two or three.
	maxMilestones = 20_000
	maxSubagents  = 200
	maxQuestions  = 5000
	// recentRuns is how many finished runs an overview has, and maxActive how many others.
	recentRuns = 20
	maxActive  = 101
	// tailMilestones is enough of a run's end to tell what it is doing.
	tailMilestones = 50
)

// Lenses builds every lens. It is safe for concurrent use.
type Lenses struct {
	Store *store.Store
	// Current returns a run as this process knows it, which may be ahead of the store.
	Current func(run.Run) run.Run
}

// Viewer is who looks. The zero value sees everything.
type Viewer struct {
	// Owner confines the viewer to what is that owner's.
	Owner string
	// ConversationID confines the viewer to a conversation and its subagents.
	ConversationID string
}

// notFound says the same of what is missing and of what the viewer may not see.
type notFound string

func (e notFound) Error() string { return fmt.Sprintf("there is no such %s", string(e)) }

func (notFound) Is(target error) bool { return target == run.ErrNotFound }

func (l Lenses) run(ctx context.Context, v Viewer, id string) (run.Run, error) {
	r, err := l.Store.BareRun(ctx, id)
	for above := r; err == nil && v.ConversationID != "" && above.ConversationID != v.ConversationID; {
		above, err = l.Store.BareRun(ctx, above.ParentRunID) // a root's is not found
	}
	if errors.Is(err, run.ErrNotFound) || err == nil && v.Owner != "" && v.Owner != r.Owner {
		return run.Run{}, notFound("run")
	}
	return l.Current(r), err
}

func (l Lenses) conversation(ctx context.Context, v Viewer, id string) (store.Conversation, error) {
	c, err := l.Store.Conversation(ctx, id)
	if errors.Is(err, run.ErrNotFound) || err == nil && (v.Owner != "" && v.Owner != c.Owner || v.ConversationID != "" && v.ConversationID != id) {
		return store.Conversation{}, notFound("conversation")
	}
	return c, err
}

// withSubagents returns the runs and then, level by level, those below them. It reports
// whether it left some out.
func (l Lenses) withSubagents(ctx context.Context, runs []run.Run) (all []run.Run, partial bool, err error) {
	all, limit := runs, len(runs)+maxSubagents
	for i := 0; i < len(all); i++ {
		below, err := l.Store.SubagentRuns(ctx, all[i].ID, limit-len(all)+1)
		if err != nil {
			return nil, false, err
		}
		for _, r := range below {
			if len(all) == limit {
				return all, true, nil
			}
			all = append(all, l.Current(r))
		}
	}
	return all, false, nil
}

// RunRef names a run, and says where it stands.
type RunRef struct {
	RunID          string     `json:"runId"`
	ConversationID string     `json:"conversationId"`
	Agent          string     `json:"agent"`
	Status         run.Status `json:"status"`
	ParentRunID    string     `json:"parentRunId,omitempty"`
	CreatedAt      time.Time  `json:"createdAt"`
	FinishedAt     time.Time  `json:"finishedAt,omitzero"`
}

func refOf(r run.Run) RunRef {
	return RunRef{r.ID, r.ConversationID, r.Agent, r.Status, r.ParentRunID, r.CreatedAt, r.FinishedAt}
}

// between returns nil unless both times are known.
func between(start, end time.Time) *float64 {
	if start.IsZero() || end.IsZero() {
		return nil
	}
	return new(event.Millis(max(0, end.Sub(start))))
}
