package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/sdk/api"
)

// Limits on what a run is submitted with.
const (
	MaxMessageBytes = 4 << 20
	MaxContextBytes = 64 << 10
	maxNameBytes    = 256
)

// Limits bound a run. Zero values mean the defaults.
type Limits struct {
	MaxTurns int
	// MaxDepth is how many levels of subagents there may be below a run.
	MaxDepth int
	// MaxRepeats is how often a call may have the same result, with nothing new in between.
	MaxRepeats int
	// MaxResultBytes is how much of a result's text the model is shown.
	MaxResultBytes int
	// ContextTimeout bounds one call of a context provider.
	ContextTimeout time.Duration
	// ApprovalTimeout is how long a run waits for approval. By default it waits for ever.
	ApprovalTimeout time.Duration
}

// Catalog gives a worker what its run was submitted with.
type Catalog interface {
	// Agent returns the run's agent, on the builds that its setup pins.
	Agent(ctx context.Context, r Run, setup Setup) (*Agent, error)
	// Subagent returns the agent that a parent knows by this name.
	Subagent(ctx context.Context, parent *Agent, name string) (*Agent, error)
	// Chain returns a configured model by its key, or the default for "", and then its fallbacks.
	Chain(key string) ([]Model, error)
}

// Engine runs agents over one store. It is safe for concurrent use.
type Engine struct {
	store   Store
	catalog Catalog
	limits  Limits
	redact  Redactor
	// nudged holds a token once this process has made a run claimable.
	nudged chan struct{}

	mu       sync.Mutex
	workers  map[string]context.CancelCauseFunc
	couriers map[string]*courier
	// unsaved holds why a run failed, while the store cannot take that.
	unsaved map[string]error
	closed  bool
}

// NewEngine returns an engine.
func NewEngine(store Store, catalog Catalog, limits Limits, redact Redactor) *Engine {
	limits.MaxTurns = cmp.Or(limits.MaxTurns, 100)
	limits.MaxDepth = cmp.Or(limits.MaxDepth, 3)
	limits.MaxRepeats = cmp.Or(limits.MaxRepeats, 6)
	limits.MaxResultBytes = cmp.Or(limits.MaxResultBytes, 100<<10)
	limits.ContextTimeout = cmp.Or(limits.ContextTimeout, 5*time.Second)
	return &Engine{
		store: store, catalog: catalog, limits: limits, redact: redact, nudged: make(chan struct{}, 1),
		workers: map[string]context.CancelCauseFunc{}, couriers: map[string]*courier{}, unsaved: map[string]error{},
	}
}

// Request asks an agent for a run.
type Request struct {
	// ConversationID continues that conversation, or starts it. Empty starts one.
	ConversationID string
	// InstanceID is that of the agent's default instance, its name, when empty.
	InstanceID string
	Owner      string
	Setup      Setup
	// OneShot runs belong to their submitter, and do not queue behind another.
	OneShot bool
	// SteeredFrom is a run of the conversation to stop in the same commit.
	SteeredFrom    string
	IdempotencyKey string
	MaxQueued      int
	// Trigger is the step of a schedule or the receipt of a webhook, which the store commits with the run.
	Trigger any
	// Recipients lists, by delivery, the types of the run's events that are sent out.
	Recipients map[string][]string

	// id and parent are set for a subagent.
	id     string
	parent *Run
}

// A counted repeat of these classes would take 5 MB to compile, at every start.
var conversationID = regexp.MustCompile(`^[\pL\pN][\pL\pN_.:@-]*$`)

// Submit makes a run durable, as queued. It does not start it.
func (e *Engine) Submit(ctx context.Context, agent *Agent, req Request) (Run, error) {
	if err := req.Check(); err != nil {
		return Run{}, err
	}
	r := Run{
		ID:             cmp.Or(req.id, ids.Timed("run")),
		ConversationID: cmp.Or(req.ConversationID, ids.Timed("conv")),
		InstanceID:     cmp.Or(req.InstanceID, agent.Definition.Name),
		Agent:          agent.Definition.Name,
		Owner:          req.Owner,
		Status:         Queued,
		Message:        api.PlainText(req.Setup.Content),
		SteeredFrom:    req.SteeredFrom,
		OneShot:        req.OneShot,
		CreatedAt:      time.Now(),
	}
	s := Submission{
		Run: r, Setup: req.Setup, Subscriptions: agent.subscriptions(),
		Event:          event.New(event.RunQueued, event.Run{SteeredFrom: req.SteeredFrom}),
		IdempotencyKey: req.IdempotencyKey, MaxQueued: req.MaxQueued, Trigger: req.Trigger, Recipients: req.Recipients,
	}
	if s.Run.RootRunID = r.ID; req.parent != nil {
		s.Run.ParentRunID, s.Run.RootRunID, s.ParentConversationID = req.parent.ID, req.parent.RootRunID, req.parent.ConversationID
	}
	if req.IdempotencyKey != "" {
		request := []any{req.ConversationID, r.InstanceID, req.Setup.Content, req.Setup.Context, req.Setup.Pin, req.SteeredFrom}
		// With a conversation's id, the earlier messages come with the first try only.
		if req.ConversationID == "" {
			request = append(request, req.Setup.Earlier)
		}
		s.Digest = Hash(event.Marshal(request))
	}
	s.Setup.Configured = agent.Configured
	for _, p := range agent.Plugins {
		s.Setup.Builds = append(s.Setup.Builds, Build{Plugin: p.ID, Hash: p.Module.Hash, Home: p == agent.Home})
		if p.Module.Hash != "" {
			s.Modules = append(s.Modules, p.Module)
		}
	}
	r, err := e.store.Submit(ctx, s)
	if err != nil {
		return Run{}, err
	}
	e.Subscribe(agent)
	if req.parent == nil {
		e.Nudge()
	}
	if req.SteeredFrom != "" {
		err = e.enforceStop(ctx, req.SteeredFrom)
	}
	return r, err
}

// Check returns what is wrong with a request in itself.
func (req Request) Check() error {
	text := api.PlainText(req.Setup.Content)
	var object map[string]json.RawMessage
	switch {
	case strings.TrimSpace(text) == "" && len(req.Setup.Content) <= 1:
		return Invalidf("the message is empty; say what the agent should do")
	case len(text) > MaxMessageBytes:
		return Invalidf("the message is larger than %d MiB; give the agent a folder to read instead", MaxMessageBytes>>20)
	case req.ConversationID != "" && !conversationID.MatchString(req.ConversationID) || utf8.RuneCountInString(req.ConversationID) > 128:
		return Invalidf("a conversation's id is up to 128 letters, digits and _.:@- and begins with a letter or a digit")
	case len(req.Owner) > maxNameBytes || len(req.IdempotencyKey) > maxNameBytes:
		return Invalidf("an owner or an idempotency key is at most %d bytes", maxNameBytes)
	case len(req.Setup.Context) > MaxContextBytes:
		return Invalidf("the run's context is larger than %d KiB", MaxContextBytes>>10)
	case req.Setup.Context != nil && json.Unmarshal(req.Setup.Context, &object) != nil:
		return Invalidf("the run's context must be a JSON object")
	}
	return nil
}

// The causes with which a worker is stopped.
var (
	errStopped  = errors.New("the run was cancelled")
	errHandOver = errors.New("the server is shutting down")
)

// Execute claims a run and works on it until it is over or waits. Cancelling the
// context cancels the run. The approver may be nil.
//
// An error means that the run could not be claimed, or its outcome not stored;
// a run that fails is no error.
func (e *Engine) Execute(ctx context.Context, id string, approver Approver) error {
	claim, err := e.claim(ctx, id)
	if err != nil {
		return err
	}
	return e.work(ctx, claim, tree{approver: approver, asking: new(sync.Mutex)}, giveUp)
}

func (e *Engine) claim(ctx context.Context, id string) (Claim, error) {
	asked := time.Now()
	claim, err := e.store.Claim(context.WithoutCancel(ctx), id)
	claim.waited = time.Since(asked)
	return claim, err
}

// giveUp is the persistence of a worker that someone waits for.
func giveUp() bool { return false }

// Cancel stops a run, in whichever process has it. A run that is over stays as it is.
func (e *Engine) Cancel(ctx context.Context, id string) error {
	if err := e.store.RequestStop(ctx, id); err != nil {
		return err
	}
	return e.enforceStop(ctx, id)
}

// Interrupt stops the worker of a run that is marked to stop, and reports whether this process has it.
func (e *Engine) Interrupt(id string) bool {
	e.mu.Lock()
	stop, local := e.workers[id]
	e.mu.Unlock()
	if local {
		stop(errStopped)
	}
	return local
}

// enforceStop ends a run that is marked to stop, unless its worker is in another
// process: that one is told by its store, or else sees the mark at its next commit.
func (e *Engine) enforceStop(ctx context.Context, id string) error {
	defer e.Nudge() // for the run behind it, or above it
	if e.Interrupt(id) {
		return nil
	}
	if err := e.Execute(ctx, id, nil); !errors.Is(err, ErrNotClaimable) && !errors.Is(err, ErrLeaseLost) {
		return err
	}
	return nil
}

// Current returns a stored run with what this process knows and could not store.
func (e *Engine) Current(r Run) Run {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.unsaved[r.ID]; err != nil && !r.Status.Final() {
		r.Status, r.Error, r.Orphaned = Failed, err.Error(), false
	}
	return r
}

// has reports whether a worker of this process has the run, even if its lease has lapsed.
func (e *Engine) has(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.workers[id] != nil || e.unsaved[id] != nil
}

// Await returns the run once it is over or waits.
func (e *Engine) Await(ctx context.Context, id string) (Run, error) {
	for {
		changed := e.store.Changed()
		r, err := e.store.Run(ctx, id)
		if r = e.Current(r); err != nil || r.Status.Final() || r.Status == Waiting {
			return r, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return r, context.Cause(ctx)
		}
	}
}
