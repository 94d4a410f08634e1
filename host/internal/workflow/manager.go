package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"foundry/scripting"
)

// Limits bound the scripts of a process. A zero field has its default.
type Limits struct {
	scripting.Limits
	// Timeout bounds the scripts of one tool call, less what they wait for a person.
	Timeout time.Duration
	// Idle is how long a conversation's browsers and sandboxes are kept after its last script.
	Idle time.Duration
	// MaxOpen is how many conversations may have any at once.
	MaxOpen int
}

// Manager owns the browsers and sandboxes of a process. It is safe for concurrent use.
type Manager struct {
	dataDir string
	limits  Limits
	// tenancy is nil until the manager is enrolled.
	tenancy *tenancy
	// closing counts the resources that are being closed.
	closing sync.WaitGroup

	// mu also guards each scope's resources and users.
	mu     sync.Mutex
	scopes map[scopeKey]*scope
	views  map[string]*View // by call
	closed bool
	log    *slog.Logger
}

// NewManager returns a manager that keeps profiles and workspaces under dataDir. It
// starts and writes nothing until a script needs it.
func NewManager(dataDir string, limits Limits) *Manager {
	limits.Timeout = cmp.Or(limits.Timeout, 10*time.Minute)
	limits.Idle = cmp.Or(limits.Idle, 10*time.Minute)
	limits.MaxOpen = cmp.Or(limits.MaxOpen, 16)
	return &Manager{dataDir: dataDir, limits: limits, scopes: map[scopeKey]*scope{}, views: map[string]*View{}, log: slog.New(slog.DiscardHandler)}
}

// LogTo gives the manager a log for what it does to files of its own accord.
func (m *Manager) LogTo(log *slog.Logger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.log = log
}

// Close ends every browser and sandbox, and waits for that.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	for _, s := range m.scopes {
		m.drop(s)
	}
	m.mu.Unlock()
	m.closing.Wait()
}

// held is a resource of a scope.
type held struct {
	value  io.Closer
	cancel context.CancelFunc
}

func (h *held) close() {
	_ = h.value.Close() // nobody could do anything about it
	h.cancel()
}

// enter returns a conversation's scope, which is not idle until leave is called.
func (m *Manager) enter(g *Grant, conversation, owner string) *scope {
	key := scopeKey{conversation, owner, g.Holder, g.Browser != nil, g.Sandbox != nil, g.Browser != nil && g.Browser.Evaluate}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.scopes[key]
	if s == nil {
		s = newScope(m, key, g)
		m.scopes[key] = s
	}
	s.users++
	return s
}

func (m *Manager) leave(s *scope) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
	switch {
	case s.users > 0:
	case len(s.resources) == 0:
		m.drop(s)
	case s.idle == nil:
		s.idle = time.AfterFunc(m.limits.Idle, func() { m.expire(s) })
	default:
		s.idle.Reset(m.limits.Idle)
	}
}

// expire closes what an idle scope is not busy with, and looks at the rest again later.
func (m *Manager) expire(s *scope) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.users > 0 || time.Since(s.lastUsed) < m.limits.Idle {
		return // leave has set the timer again, or will
	}
	for key, h := range s.resources {
		if !isBusy(h) {
			delete(s.resources, key)
			m.closing.Go(h.close)
		}
	}
	if len(s.resources) == 0 {
		m.drop(s)
	} else {
		s.idle.Reset(m.limits.Idle)
	}
}

func isBusy(h *held) bool {
	r, ok := h.value.(interface{ Busy() bool })
	return ok && r.Busy()
}

// drop forgets a scope, and begins to close what it has. The caller holds m.mu.
func (m *Manager) drop(s *scope) {
	if m.scopes[s.key] == s {
		delete(m.scopes, s.key)
	}
	if s.idle != nil {
		s.idle.Stop()
	}
	for _, h := range s.resources {
		m.closing.Go(h.close)
	}
	clear(s.resources)
}

var errClosed = errors.New("the host is shutting down")

// admit makes room for a scope to start something, if need be at the cost of the
// one that has been idle longest.
func (m *Manager) admit(s *scope) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return errClosed
	}
	others := slices.DeleteFunc(slices.Collect(maps.Values(m.scopes)), func(other *scope) bool { return other == s || !other.admitted })
	if !s.admitted && len(others) >= m.limits.MaxOpen {
		others = slices.DeleteFunc(others, func(other *scope) bool {
			return other.users > 0 || slices.ContainsFunc(slices.Collect(maps.Values(other.resources)), isBusy)
		})
		if len(others) == 0 {
			return fmt.Errorf("%d conversations are using a browser or a sandbox, which is the limit; try later, or raise max_open under [scripts] in foundry.toml", m.limits.MaxOpen)
		}
		m.drop(slices.MinFunc(others, func(a, b *scope) int { return a.lastUsed.Compare(b.lastUsed) }))
	}
	s.admitted = true
	return nil
}

// resource returns what the conversation keeps under a key, and starts it if there is
// none or it has died. The context of start ends with the call while start runs, and
// after that with the resource. A resource may have the methods Alive() bool, Busy()
// bool, which keeps it from being idle, and Serves(netip.AddrPort) bool. They must not block.
func resource[T io.Closer](ctx context.Context, c *call, key string, start func(context.Context) (T, error)) (T, error) {
	var none T
	if value, ok := running[T](c.scope, key); ok {
		return value, nil
	}
	m := c.manager
	if err := m.admit(c.scope); err != nil {
		return none, err
	}
	life, cancel := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, cancel)
	value, err := start(life)
	interrupted := !detach()
	if err != nil {
		cancel()
		return none, err
	}
	h := &held{value, cancel}
	m.mu.Lock()
	kept := !interrupted && m.scopes[c.key] == c.scope
	if kept {
		c.resources[key] = h
	}
	m.mu.Unlock()
	if !kept {
		h.close()
		return none, cmp.Or(context.Cause(ctx), errClosed)
	}
	return value, nil
}

// running returns a resource if it has been started, and still lives.
func running[T io.Closer](s *scope, key string) (value T, ok bool) {
	s.manager.mu.Lock()
	h := s.resources[key]
	s.manager.mu.Unlock()
	if h == nil {
		return value, false
	}
	if r, mortal := h.value.(interface{ Alive() bool }); mortal && !r.Alive() {
		s.release(key)
		return value, false
	}
	value, ok = h.value.(T)
	return value, ok
}

// release closes a resource now.
func (s *scope) release(key string) {
	s.manager.mu.Lock()
	h := s.resources[key]
	delete(s.resources, key)
	s.manager.mu.Unlock()
	if h != nil {
		h.close()
	}
}
