package lens

import (
	"context"
	"fmt"

	"foundry/host/internal/event"
)

// CueLedger says who acts next in a conversation.
type CueLedger struct {
	ConversationID string `json:"conversationId"`
	Cues           []Cue  `json:"cues" doc:"One for each active run, or else one for the user. The first is who acts next."`
}

// Cue is what one run waits for, and from whom.
type Cue struct {
	Actor    string    `json:"actor" enum:"user,approver,operator,worker,provider,tool,subagent,host"`
	Agent    string    `json:"agent"`
	Action   string    `json:"action"`
	Evidence []string  `json:"evidence" doc:"The types of event of which one will show that it has happened."`
	Blocked  bool      `json:"blocked" doc:"Set when the run cannot go on until a person acts."`
	Progress Progress  `json:"progress"`
	Controls []Control `json:"controls"`
}

// Control is a way to move a run on. A lens grants no right to use it.
type Control struct {
	Name    string `json:"name" enum:"send,approve,deny,resume,steer,cancel"`
	Route   string `json:"route,omitempty"`
	Command string `json:"command,omitempty"`
}

// Cues reads who acts next in a conversation and its subagents.
func (l Lenses) Cues(ctx context.Context, v Viewer, conversationID string) (CueLedger, error) {
	c, err := l.conversation(ctx, v, conversationID)
	if err != nil {
		return CueLedger{}, err
	}
	queue, err := l.unfinished(ctx, c.ID)
	if err != nil {
		return CueLedger{}, err
	}
	waits, err := l.waits(ctx, queue)
	ledger := CueLedger{ConversationID: c.ID}
	for _, w := range waits {
		ledger.Cues = append(ledger.Cues, w.cue(w.run.ConversationID == c.ID && w.RunID != queue[0].ID))
	}
	if len(waits) == 0 {
		ledger.Cues = []Cue{{
			Actor: "user", Agent: c.Agent, Action: "Send a message.", Evidence: []string{event.RunQueued}, Progress: Progress{Owner: OwnerNothing},
			Controls: []Control{{Name: "send", Route: "POST /api/runs", Command: "foundry run --conversation " + c.ID}},
		}}
	}
	return ledger, err
}

func (w wait) cue(behind bool) Cue {
	c, root := Cue{Agent: w.run.Agent, Progress: w.Progress}, w.run.RootRunID
	expect := func(actor, action string, evidence ...string) {
		c.Actor, c.Action, c.Evidence = actor, action, evidence
	}
	switch {
	case w.Owner == OwnerApproval:
		if expect("approver", fmt.Sprintf("Allow or deny the call of %s.", w.Tool), event.ApprovalResolved); w.handOff {
			c.Action = "Take over the browser, and say when that is done."
		}
		route := "POST /api/approvals/" + w.ApprovalID
		c.Blocked, c.Controls = true, []Control{{"approve", route, "foundry approve " + w.ApprovalID}, {"deny", route, "foundry deny " + w.ApprovalID}}
	case w.Orphaned && w.run.OneShot:
		expect("operator", "Resume the run, which no server takes up.", event.RunResumed)
		c.Blocked, c.Controls = true, []Control{{Name: "resume", Command: "foundry resume " + root}}
	case w.Orphaned:
		expect("worker", "Take over the run from a worker that has died. That needs a server.", event.RunResumed)
	case w.delegated:
		expect("subagent", "Finish the task that it was given.", event.ToolCompleted, event.ToolFailed)
	case w.Owner == OwnerQueue && behind:
		expect("worker", "Start the run once those ahead of it are over.", event.RunStarted)
	case w.Owner == OwnerQueue:
		expect("worker", "Take up the run.", event.RunStarted, event.RunResumed)
	case w.Owner == OwnerRetry:
		expect("host", fmt.Sprintf("Ask %s again, for attempt %d.", w.Model, w.Attempt), event.ModelCompleted, event.ModelRetry, event.ModelFailed)
	case w.Owner == OwnerProvider:
		expect("provider", fmt.Sprintf("Finish the reply of %s.", w.Model), event.ModelCompleted, event.ModelRetry, event.ModelFailed)
	case w.Owner == OwnerTool && w.Tool != "":
		expect("tool", fmt.Sprintf("Return the result of %s.", w.Tool), event.ToolCompleted, event.ToolFailed)
	case w.Owner == OwnerTool:
		expect("tool", "Finish the open call.", event.ToolCompleted, event.ToolFailed, event.HookCompleted)
	default:
		expect("host", "Begin the next step.", event.ModelStarted, event.ToolStarted, event.RunCompleted)
	}
	if !w.run.OneShot {
		c.Controls = append(c.Controls, Control{Name: "steer", Route: "POST /api/runs/" + root + "/steer"})
	}
	c.Controls = append(c.Controls, Control{"cancel", "POST /api/runs/" + root + "/cancel", "foundry cancel " + root})
	return c
}
