package run

import (
	"context"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Resources are the things of a conversation that the journal cannot carry to another process.
type Resources struct {
	Browser bool `json:"browser,omitempty"`
	Sandbox bool `json:"sandbox,omitempty"`
	// Files are those of its workspaces and its downloads, which outlast a process but stay in its data folder.
	Files bool `json:"files,omitempty"`
}

// Open reports whether any of them ends with its process.
func (r Resources) Open() bool { return r.Browser || r.Sandbox }

// Place is where resources are. Node is empty outside a cluster.
type Place struct{ Node, Process, Folder string }

// Holding is what a conversation has, and where. As the Kept of a [Change] it replaces
// the stored one, except that it only adds to what is Lost.
type Holding struct {
	ConversationID string
	// RootID is the conversation whose runs drive this one's: another, for a subagent's.
	RootID string
	Place
	Has Resources
	// Lost is what the agent has yet to be told is gone.
	Lost Resources
}

// Told says, as the Kept of a [Change], that a conversation's history now tells of all that it has lost.
type Told struct{ ConversationID string }

// Landlord is a [Catalog] whose runs may leave resources in the process. That of a replay is none.
type Landlord interface {
	// Arrive moves a conversation's holdings, and its subagents', to this process. It
	// commits each that was elsewhere, and returns what the conversation has lost.
	Arrive(ctx context.Context, conversationID string, commit func(Holding) error) (lost Resources, err error)
}

// arrive notes a loss in the checkpoint, where a replay finds it too. A run of the
// command line takes no part: it must not end what a server has open for the conversation.
func (w *worker) arrive(ctx context.Context) (err error) {
	if landlord, ok := w.catalog.(Landlord); ok && len(w.history) > 0 && !w.Run.OneShot {
		w.Checkpoint.Lost, err = landlord.Arrive(ctx, w.Run.ConversationID, func(h Holding) error {
			return w.journal.commit(ctx, Change{Kept: h})
		})
	}
	return err
}

// MayHold reports whether what the call starts is to be recorded with [ToolCall.Hold].
func (t *ToolCall) MayHold() bool { return !t.w.Run.OneShot }

// Hold records, under the run's lease, what its conversation now has.
func (t *ToolCall) Hold(ctx context.Context, at Place, has Resources) error {
	w := t.w
	return w.journal.commit(ctx, Change{Kept: Holding{ConversationID: w.Run.ConversationID, RootID: w.tree.rootConversation, Place: at, Has: has}})
}

// takeNotice returns the message that tells of a loss, and stages its event, if there is
// a loss and a model to read of it. The message must be committed with [worker.told].
func (w *worker) takeNotice() (notice loop.Message, ok bool) {
	lost := w.Checkpoint.Lost
	if lost == (Resources{}) || w.Setup.Call != nil {
		return notice, false
	}
	text := describeLoss(lost)
	w.Checkpoint.Lost = Resources{}
	w.stage(event.ResourcesLost, event.Loss{Browser: lost.Browser, Sandbox: lost.Sandbox, Files: lost.Files, Message: text})
	return loop.Message{Role: loop.RoleUser, Notice: true, Content: api.Text("<notice>\n" + text + "\n</notice>")}, true
}

func (w *worker) told(ctx context.Context, messages ...loop.Message) error {
	return w.journal.commit(ctx, Change{Messages: messages, Events: w.takeStaged(), Checkpoint: w.checkpoint(), Kept: Told{w.Run.ConversationID}})
}

// tell adds the notice of a loss to a run that has been resumed, once the model is next to speak.
func (w *worker) tell(ctx context.Context) error {
	if w.Checkpoint.Lost == (Resources{}) || w.history[len(w.history)-1].Role == loop.RoleAssistant || len(loop.OpenCalls(w.history)) > 0 {
		return nil
	}
	notice, ok := w.takeNotice()
	if !ok {
		return nil
	}
	w.history = append(w.history, notice)
	return w.told(ctx, notice)
}

func describeLoss(lost Resources) string {
	sentences := []string{"The server that this conversation was on has stopped, or could not be reached."}
	if lost.Browser {
		sentences = append(sentences, "The browser that was open there is gone, with its sessions and pages.")
	}
	if lost.Sandbox {
		sentences = append(sentences, "The sandbox that was running there is gone, with its processes, services and /tmp.")
	}
	switch {
	case lost.Files:
		sentences = append(sentences, "The files that were in /workspace or had been downloaded are gone.")
	case lost.Sandbox:
		sentences = append(sentences, "No file in /workspace was lost.")
	}
	return strings.Join(append(sentences, "What you did elsewhere stays done. Open or make again what you still need."), " ")
}
