package workflow

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"foundry/host/internal/ids"
	"foundry/host/internal/run"
)

// Register is the journal's account of which process holds what for a conversation.
type Register interface {
	// Holdings returns those of a conversation and of its subagents.
	Holdings(ctx context.Context, conversationID string) ([]run.Holding, error)
	// AmendHolding stores what a conversation has, unless it has left the holding's process.
	AmendHolding(ctx context.Context, h run.Holding) error
	// HeldIn lists the conversations whose holding is in a data folder.
	HeldIn(ctx context.Context, folder string) ([]string, error)
}

// tenancy keeps the register true to a manager, and the manager to the register.
type tenancy struct {
	register      Register
	node, process string

	// locks order the reads and writes of one conversation's holding, and what is done about them.
	locks [64]sync.Mutex
	seed  maphash.Seed
	// recorded is what the register was last told of the conversations that have something
	// open, and nil where that is in doubt. The manager's mu guards it.
	recorded map[string]*run.Resources
}

// Enrol makes the manager account for what its conversations hold. The node is empty
// outside a cluster. It must come before the first script.
func (m *Manager) Enrol(register Register, node string) {
	m.tenancy = &tenancy{register: register, node: node, process: ids.New("proc"), seed: maphash.MakeSeed(), recorded: map[string]*run.Resources{}}
}

func (t *tenancy) lock(conversation string) (unlock func()) {
	mu := &t.locks[maphash.String(t.seed, conversation)%uint64(len(t.locks))]
	mu.Lock()
	return mu.Unlock
}

func (m *Manager) place() (run.Place, error) {
	folder, err := m.makeFolderID()
	return run.Place{Node: m.tenancy.node, Process: m.tenancy.process, Folder: folder}, err
}

// resourcesOf returns what a conversation has here.
func (m *Manager) resourcesOf(conversation string) run.Resources {
	has := run.Resources{Files: m.hasFiles(conversation)}
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, s := range m.scopes {
		if key.conversation != conversation {
			continue
		}
		for _, h := range s.resources {
			if b, ok := h.value.(*browsers); ok {
				has.Browser = has.Browser || len(b.list()) > 0
			} else {
				has.Sandbox = true
			}
		}
	}
	return has
}

// account records what an operation has changed about its conversation's resources,
// before the script can learn of it.
func (s *script) account(ctx context.Context) error {
	m := s.scope.manager
	if m.tenancy == nil || !s.host.MayHold() {
		return nil
	}
	return m.hold(s.scope.key.conversation, func(at run.Place, has run.Resources) error { return s.host.Hold(ctx, at, has) })
}

func (m *Manager) hold(conversation string, commit func(run.Place, run.Resources) error) error {
	t := m.tenancy
	defer t.lock(conversation)()
	has := m.resourcesOf(conversation)
	m.mu.Lock()
	last := t.recorded[conversation]
	m.mu.Unlock()
	if last != nil && *last == has {
		return nil
	}
	at, err := m.place()
	if err == nil {
		err = commit(at, has)
	}
	if err == nil {
		err = m.stamp(conversation, at.Folder)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if t.recorded[conversation] = &has; err != nil {
		t.recorded[conversation] = nil
	}
	return err
}

// Arrive implements [run.Landlord].
func (m *Manager) Arrive(ctx context.Context, conversation string, commit func(run.Holding) error) (lost run.Resources, err error) {
	if m.tenancy == nil {
		return lost, nil
	}
	holdings, err := m.tenancy.register.Holdings(ctx, conversation)
	for i := 0; i < len(holdings) && err == nil; i++ {
		h := holdings[i]
		if h.Process != m.tenancy.process {
			h, err = m.takeOver(h, commit)
		}
		if h.ConversationID == conversation {
			lost = h.Lost
		}
	}
	return lost, err
}

// takeOver moves a holding here. What is left here from an earlier stay is out of date, and is set aside.
func (m *Manager) takeOver(h run.Holding, commit func(run.Holding) error) (run.Holding, error) {
	defer m.tenancy.lock(h.ConversationID)()
	here, err := m.place()
	if err != nil {
		return h, err
	}
	if m.evict(h.ConversationID); m.isOutdated(h) {
		if err := m.setAside(h.ConversationID); err != nil {
			return h, err
		}
	}
	had := h.Has
	h.Place, h.Has = here, run.Resources{Files: m.hasFiles(h.ConversationID)}
	h.Lost = run.Resources{Browser: h.Lost.Browser || had.Browser, Sandbox: h.Lost.Sandbox || had.Sandbox, Files: h.Lost.Files || had.Files && !h.Has.Files}
	if err := commit(h); err != nil {
		return h, err
	}
	return h, m.stamp(h.ConversationID, here.Folder)
}

// evict closes what a conversation has open, and waits for that.
func (m *Manager) evict(conversation string) {
	var open []*held
	m.mu.Lock()
	for key, s := range m.scopes {
		if key.conversation == conversation {
			open = slices.AppendSeq(open, maps.Values(s.resources))
			clear(s.resources)
			m.drop(s)
		}
	}
	if m.tenancy != nil {
		delete(m.tenancy.recorded, conversation)
	}
	m.mu.Unlock()
	for _, h := range open {
		h.close()
	}
}

// Reconcile closes what is open for conversations that have left this process or have
// been deleted, and reports whether there were any. It records what has closed by itself.
func (m *Manager) Reconcile(ctx context.Context) (evicted bool, err error) {
	m.mu.Lock()
	conversations := slices.Collect(maps.Keys(m.tenancy.recorded))
	m.mu.Unlock()
	for i := 0; i < len(conversations) && err == nil; i++ {
		var left bool
		left, err = m.reconcile(ctx, conversations[i])
		evicted = evicted || left
	}
	return evicted, err
}

func (m *Manager) reconcile(ctx context.Context, conversation string) (left bool, err error) {
	t := m.tenancy
	defer t.lock(conversation)()
	h, err := t.holding(ctx, conversation)
	if err != nil && !errors.Is(err, run.ErrNotFound) {
		return false, err
	}
	if h.Process != t.process {
		m.evict(conversation)
		return true, nil
	}
	has := m.resourcesOf(conversation)
	m.mu.Lock()
	closed := m.closed
	m.mu.Unlock()
	if closed {
		return false, nil // what the exit has closed is lost, and the next process must say so
	}
	if has != h.Has {
		h.Has = has
		err = t.register.AmendHolding(ctx, h)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil:
		t.recorded[conversation] = nil
	case has.Open():
		t.recorded[conversation] = &has
	default:
		delete(t.recorded, conversation)
	}
	return false, err
}

func (t *tenancy) holding(ctx context.Context, conversation string) (run.Holding, error) {
	holdings, err := t.register.Holdings(ctx, conversation)
	for _, h := range holdings {
		if h.ConversationID == conversation {
			return h, nil
		}
	}
	if err == nil {
		err = run.ErrNotFound
	}
	return run.Holding{}, err
}
