package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"foundry/host/internal/compact"
	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Store is the durable journal, as the engine needs it.
type Store interface {
	Runs
	Approvals
	States
	Cursors
	event.Log
}

// Runs stores runs and their history.
type Runs interface {
	// Submit queues a run, and makes its conversation if need be. With a known
	// idempotency key it returns the earlier run instead.
	Submit(ctx context.Context, s Submission) (Run, error)
	Run(ctx context.Context, id string) (Run, error)
	// Claim leases a run that is first in its conversation or is to be stopped,
	// and is queued or has lost its worker. Else it returns ErrNotClaimable.
	Claim(ctx context.Context, id string) (Claim, error)
	// ClaimChild leases a subagent's run that is queued or running, on the strength of its parent's lease.
	ClaimChild(ctx context.Context, parent Lease, id string) (Claim, error)
	// Claimable lists runs that a server could claim now, oldest first.
	Claimable(ctx context.Context, limit int) ([]string, error)
	// Commit applies a change in one transaction, and renews the lease. It reports
	// whether a stop has been asked for.
	Commit(ctx context.Context, lease Lease, c *Change) (stop bool, err error)
	// Condemn notes, outside the journal, that a run has failed. Its next claim has a Failure.
	Condemn(runID string) error
	// RequestStop marks a run and its subagents to be cancelled, and cancels their pending approvals.
	RequestStop(ctx context.Context, id string) error
	History(ctx context.Context, conversationID string) ([]loop.Message, error)
	Record(ctx context.Context, hash string) ([]byte, error)
	// InDoubt reports whether the conversation of a root run has a [Doubt] with this digest.
	InDoubt(ctx context.Context, runID, digest string) (bool, error)
	// LeaseTime is how long a lease lasts unless it is renewed.
	LeaseTime() time.Duration
}

// Submission is a run to be queued.
type Submission struct {
	Run   Run
	Setup Setup
	// ParentConversationID is set for a subagent, whose conversation goes when that one does.
	ParentConversationID string
	Modules              []Record
	Subscriptions        []Subscription
	Event                event.Draft
	// IdempotencyKey is scoped to the owner. Digest tells a repeat from a reuse.
	IdempotencyKey, Digest string
	// MaxQueued refuses the run with ErrQueueFull when that many are queued. Zero is no bound.
	MaxQueued int
	// Trigger and Recipients are those of the [Request].
	Trigger    any
	Recipients map[string][]string
}

// Change is a step of a run: state and the events that tell of it.
type Change struct {
	Events     []event.Draft
	Messages   []loop.Message
	Records    []Record
	Assembly   *api.Assembly
	Checkpoint *Checkpoint
	Compaction *compact.State
	Doubts     []Doubt
	// Approval is a new, pending one.
	Approval *Approval
	Write    *StateWrite
	// Kept is a [Holding], a [Told], or the write of a [Keeper], which only the store can read.
	Kept any
	// Settle gives up the lease.
	Settle *Settlement
}

// Settlement is how a worker leaves a run: over, waiting, or queued for another worker.
type Settlement struct {
	Status        Status
	Output, Error string
}

// Record is something from outside that a replay needs.
type Record struct {
	// Number is set by the store, in a listing.
	Number int64
	Kind   string
	Hash   string
	Body   []byte
}

// The kinds of record that the engine makes. Plugins add their own.
const (
	RecordModule  = "module"
	RecordBlob    = "blob"
	RecordRequest = "model.request"
	RecordReply   = "model.reply"
)

// Hash returns the SHA-256 of a body, in hexadecimal.
func Hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// States stores the key-value state of plugins.
type States interface {
	GetState(ctx context.Context, space Space, key string) (api.Entry, error)
	ListState(ctx context.Context, space Space, prefix, after string) (api.EntryPage, error)
}

// Space is one plugin's keys in one scope.
type Space struct {
	Plugin string
	Scope  api.Scope
	// ID is that of the conversation or the instance, and empty for the plugin's scope.
	ID string
}

// StateWrite sets a key, or deletes it when Value is nil. The store fills in the
// last two fields; a refusal does not fail the change that holds the write.
type StateWrite struct {
	Space     Space
	Key       string
	Value     json.RawMessage
	IfVersion *int64

	Version int64
	Refusal *api.Error
}

// Cursors stores how far each subscriber has read.
type Cursors interface {
	// Undelivered returns the next events of the runs that a subscriber is attached
	// to, without those that subscribers emitted, and the cursor that passes them.
	// It starts from the stored cursor or from after, whichever is further on.
	Undelivered(ctx context.Context, subscriber string, after int64) (deliveries []Delivery, next int64, err error)
	// HoldCursor takes or renews the lease that lets one process deliver to a
	// subscriber, and moves the cursor up to the given sequence.
	HoldCursor(ctx context.Context, subscriber, holder string, sequence int64) (held bool, err error)
	// RenewCursor is HoldCursor for a holder that has read events under its lease. It fails if
	// another has had the cursor since, even one that has released it.
	RenewCursor(ctx context.Context, subscriber, holder string, sequence int64) (held bool, err error)
	ReleaseCursor(ctx context.Context, subscriber, holder string, sequence int64) error
	// Aside commits what a subscriber does about a run, which needs no lease.
	Aside(ctx context.Context, runID string, c *Change) error
}

// Subscription attaches a subscriber to a run.
type Subscription struct {
	Subscriber string
	View       event.View
}

// Delivery is an event on its way to a subscriber.
type Delivery struct {
	Event api.Event
	Run   api.Run
	View  event.View
}
