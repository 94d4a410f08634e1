// Package run takes a run through its life: submission, assembly, the loop,
// approvals, stopping and recovery. Every step is committed to the journal
// under the run's lease.
//
// It reaches no HTTP, SQL or wasm package. Storage is a [Store], and every
// source of tools is a [Plugin].
package run

import (
	"encoding/json"
	"time"

	"foundry/host/internal/compact"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Status is where a run stands.
type Status string

// The statuses. The last three are final.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Waiting   Status = "waiting"
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Statuses lists every status.
var Statuses = []Status{Queued, Running, Waiting, Completed, Failed, Cancelled}

// Final reports whether a run with this status is over.
func (s Status) Final() bool { return s == Completed || s == Failed || s == Cancelled }

// Run is one message to an agent, and all that follows from it.
type Run struct {
	ID             string `json:"id"`
	ConversationID string `json:"conversationId"`
	InstanceID     string `json:"instanceId"`
	Agent          string `json:"agent"`
	Owner          string `json:"owner,omitempty"`
	Status         Status `json:"status"`
	// Message is the text of the user's message.
	Message string `json:"message"`
	Output  string `json:"output"`
	Error   string `json:"error,omitempty"`
	Turns   int    `json:"turns"`
	// Usage and Cost include the subagents that have finished. Each is absent if it was not measured.
	Usage *loop.Usage `json:"usage,omitempty"`
	Cost  *float64    `json:"cost,omitempty"`
	// ParentRunID is set for a subagent. RootRunID is the run's own id for any other.
	ParentRunID string     `json:"parentRunId,omitempty"`
	RootRunID   string     `json:"rootRunId"`
	Checkpoint  Checkpoint `json:"-"`
	SteeredFrom string     `json:"steeredFrom,omitempty"`
	// OneShot marks a run of the command line, which no server adopts.
	OneShot bool `json:"oneShot,omitempty"`
	// Orphaned marks a run whose worker has died, or a one-shot run whose approval was
	// decided elsewhere. A one-shot run then needs foundry resume.
	Orphaned   bool      `json:"orphaned,omitempty"`
	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Setup is what a run was submitted with, and never changes. It is a stored format.
type Setup struct {
	Content []api.Content `json:"content"`
	// Pin keeps the message word for word in later runs, when the conversation is compacted.
	Pin bool `json:"pin,omitempty"`
	// Earlier are messages that a client kept for itself, with which the conversation begins.
	Earlier []loop.Message `json:"earlier,omitempty"`
	// Said, unless zero, is the position from 1 of the message among the Earlier ones. The
	// run then goes on from the end of those, as a fork does.
	Said int `json:"said,omitempty"`
	// Model is the key of a model that takes the place of the agent's choice.
	Model string `json:"model,omitempty"`
	// Errand makes a run that only lets the agent's [Keeper] tend, and adds nothing to the history.
	Errand bool `json:"errand,omitempty"`
	// ScriptOf names the schedule whose script the call runs.
	ScriptOf string `json:"scriptOf,omitempty"`
	// Call, if set, is made in place of asking a model.
	Call            *loop.Call      `json:"call,omitempty"`
	Context         json.RawMessage `json:"context,omitempty"`
	InstanceContext json.RawMessage `json:"instanceContext,omitempty"`
	// Builds pins each plugin to the module that the run began with.
	Builds []Build `json:"builds,omitempty"`
	// Configured is the [Blueprint.Configured] of the agent that the run began with.
	Configured bool `json:"configured,omitempty"`
	// Launch is what the submitter needs to set the same agent up in another process.
	Launch json.RawMessage `json:"launch,omitempty"`
}

// Calling returns the setup for one call of a tool, which no model makes.
func (s Setup) Calling(tool string, input json.RawMessage) Setup {
	s.Call, s.Content = &loop.Call{Name: tool, Input: input}, api.Text(tool+" "+string(input))
	return s
}

// Build names one plugin's module by its hash.
type Build struct {
	Plugin string `json:"plugin"`
	Hash   string `json:"hash,omitempty"`
	// Home marks the plugin that defines the agent.
	Home bool `json:"home,omitempty"`
}

// Checkpoint is what a new worker must know beyond the history. It is a stored format.
type Checkpoint struct {
	Turns int         `json:"turns"`
	Usage *loop.Usage `json:"usage,omitempty"`
	// OpenCall is a call that has started and has no result yet.
	OpenCall string `json:"openCall,omitempty"`
	// Effects are those that the open call has begun.
	Effects []string `json:"effects,omitempty"`
	// Images are the records of those that the next turn is to see. The list is never changed in place.
	Images []string `json:"images,omitempty"`
	// Delegated holds the runs of the subagents that have no result yet, by call.
	Delegated map[string]string `json:"delegated,omitempty"`
	// Lost is what the model has yet to be told is gone.
	Lost Resources `json:"lost,omitzero"`

	Spent Spend `json:"spent,omitzero"`
	// Active is how long the run has had a worker.
	Active time.Duration `json:"active,omitempty"`
	// Fallbacks counts the models that have been given up.
	Fallbacks int `json:"fallbacks,omitempty"`
	// Window is the context window that an overflow has shown, in estimated tokens.
	Window int `json:"window,omitempty"`
	// Task is the index of the user's message in the history.
	Task        int      `json:"task,omitempty"`
	Corrections int      `json:"corrections,omitempty"`
	Repeats     []Repeat `json:"repeats,omitempty"`
}

// Lease is a worker's hold on a run. Every write checks its epoch.
type Lease struct {
	RunID string
	Epoch int64
}

// Claim is a run as its worker gets it.
type Claim struct {
	Lease      Lease
	Run        Run
	Setup      Setup
	Assembly   *api.Assembly // nil until the run has been assembled
	Checkpoint Checkpoint
	Compaction compact.State
	// Stop is set when someone has asked for the run to be cancelled.
	Stop bool
	// Failure is set for a run that has been reported as failed, which must not go on.
	Failure error

	// waited is how long the store took to answer, in which the lease was already running.
	waited time.Duration
}
