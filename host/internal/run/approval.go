package run

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"foundry/host/internal/event"
)

// ApprovalStatus is where an approval stands. Only a pending one can change.
type ApprovalStatus string

// The statuses of an approval.
const (
	ApprovalPending   ApprovalStatus = "pending"
	ApprovalAllowed   ApprovalStatus = "allowed"
	ApprovalDenied    ApprovalStatus = "denied"
	ApprovalExpired   ApprovalStatus = "expired"
	ApprovalCancelled ApprovalStatus = "cancelled"
)

// Denial returns the class of denial that an approval with this status leads to, if any.
func (s ApprovalStatus) Denial() string {
	return map[ApprovalStatus]string{ApprovalDenied: event.DeniedByApprover, ApprovalExpired: event.DeniedExpired, ApprovalCancelled: event.DeniedCancelled}[s]
}

// Verdict is what a person says to an approval.
type Verdict string

// The verdicts. AllowAlways covers one tool of one build in one conversation.
const (
	AllowOnce   Verdict = "allow_once"
	AllowAlways Verdict = "allow_always"
	Deny        Verdict = "deny"
)

// The kinds of approval.
const (
	ApproveCall    = "call"    // a tool call, before it starts; the run waits
	ApproveRequest = "request" // an HTTP request or a tool call inside a call; the run stays running
	ApproveHandOff = "handoff" // a person is to use the browser, inside a call
)

// Approval is a question to a person, bound to one call and its exact input.
type Approval struct {
	ID string `json:"id"`
	// RunID and ConversationID are the root's, also when a subagent asks.
	RunID          string `json:"runId"`
	ConversationID string `json:"conversationId"`
	SubagentRunID  string `json:"subagentRunId,omitempty"`
	CallID         string `json:"callId"`
	Kind           string `json:"kind"`
	Tool           string `json:"tool"`
	Plugin         string `json:"plugin"`
	// PluginID and Build are the plugin's identity and its module's hash.
	PluginID string `json:"-"`
	Build    string `json:"build,omitempty"`
	// Input is the call's arguments, or the request.
	Input json.RawMessage `json:"input"`
	// Why says what made the approval necessary.
	Why            string         `json:"why"`
	CanAllowAlways bool           `json:"canAllowAlways"`
	Status         ApprovalStatus `json:"status"`
	Version        int64          `json:"version"`
	Decision       Verdict        `json:"decision,omitempty"`
	// Standing is set while a decision to allow always is in force.
	Standing bool `json:"standing,omitempty"`
	// Reason is the decider's, and the model is told it.
	Reason    string    `json:"reason,omitempty"`
	DecidedBy string    `json:"decidedBy,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	DecidedAt time.Time `json:"decidedAt,omitzero"`
}

// Event drafts an event about the approval as it stands.
func (a Approval) Event(eventType string) event.Draft {
	data := event.Approval{
		ApprovalID: a.ID, SubagentRunID: a.SubagentRunID, CallID: a.CallID, Tool: a.Tool, Plugin: a.Plugin,
		Status: string(a.Status), Decision: string(a.Decision), DecidedBy: a.DecidedBy,
	}
	if a.Status == ApprovalPending {
		data.Input, data.Message = a.Input, a.Why
	}
	draft := event.New(eventType, data)
	if eventType != event.RunWaiting {
		draft.RunID = a.RunID
	}
	return draft
}

// Decision settles a pending approval.
type Decision struct {
	Verdict Verdict
	Reason  string
	By      string
	// ExpectedVersion, if set, must be the approval's version.
	ExpectedVersion *int64
}

// Approver decides on the spot, for a run whose user is at hand. Without one, a
// run waits.
type Approver func(ctx context.Context, a Approval) (Decision, error)

// ErrUndecided is the answer of an [Approver] that leaves the decision to whoever makes
// it through the store. The run keeps its worker meanwhile.
var ErrUndecided = errors.New("the decision is left to another")

// Approvals stores approvals and their decisions.
type Approvals interface {
	Approval(ctx context.Context, id string) (Approval, error)
	// CallApproval returns the approval of kind "call" for a call of a root run or of its subagents, or ErrNotFound.
	CallApproval(ctx context.Context, runID, callID string) (Approval, error)
	// PendingApproval returns the oldest pending approval of a root run, or ErrNotFound.
	PendingApproval(ctx context.Context, runID string) (Approval, error)
	// AlwaysAllowed reports whether an allow_always covers the approval's tool and build.
	AlwaysAllowed(ctx context.Context, a Approval) (bool, error)
	// Decide settles a pending approval and queues its run, if that waits. The first
	// decision wins: a later or stale one gets a ConflictError.
	Decide(ctx context.Context, id string, d Decision) (Approval, error)
	// ExpireApprovals settles the pending approvals whose time is up.
	ExpireApprovals(ctx context.Context) error
}
