package workflow

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"foundry/host/internal/cache"
	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/scripting/sandbox"
)

// scopeKey has the grants in it, since a plugin that is reloaded may ask for others.
type scopeKey struct {
	conversation, owner, holder string
	browser, sandbox, evaluate  bool
}

// scope is what one holder of a grant has in one conversation. It outlives a run.
type scope struct {
	*Grant
	manager *Manager
	key     scopeKey
	// These are one, so that a host that both were refused is listed once.
	browserNet, sandboxNet *reach

	resources map[string]*held
	users     int
	lastUsed  time.Time
	idle      *time.Timer
	admitted  bool
	// profile is the one that its browser last asked for.
	profile string
}

func newScope(m *Manager, key scopeKey, g *Grant) *scope {
	r := &reach{Network: g.Network}
	return &scope{Grant: g, manager: m, key: key, browserNet: r, sandboxNet: r, resources: map[string]*held{}}
}

// serves reports whether an address is that of a service in one of the scope's sandboxes.
func (s *scope) serves(addr netip.AddrPort) bool {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	for _, h := range s.resources {
		if r, ok := h.value.(interface{ Serves(netip.AddrPort) bool }); ok && r.Serves(addr) {
			return true
		}
	}
	return false
}

// profileDir returns the folder of a persistent profile. A profile holds sign-ins, so
// a model or a plugin gets only the one that it was granted.
func (s *scope) profileDir(name string) (string, error) {
	if err := grant.CheckProfile(name); err != nil {
		return "", err
	}
	if !s.Direct && name != s.Browser.Profile {
		return "", fmt.Errorf("the profile %q is not granted; the user can give it with --profile %[1]s, or profile = %[1]q in foundry.toml", name)
	}
	s.claimProfile(name)
	return makeDir(s.manager.dataDir, "browser", "profiles", name)
}

// claimProfile closes the browser of a conversation that has the profile open and
// runs no script, since a profile takes one browser at a time.
func (s *scope) claimProfile(name string) {
	m := s.manager
	var taken []*held
	m.mu.Lock()
	for _, other := range m.scopes {
		if h := other.resources[browsersKey]; h != nil && other.users == 0 && other.profile == name {
			taken = append(taken, h)
			delete(other.resources, browsersKey)
		}
	}
	s.profile = name
	m.mu.Unlock()
	for _, h := range taken {
		h.close()
	}
}

// workspaceDir returns the folder under which the scope's sandboxes keep their files.
func (s *scope) workspaceDir() (string, error) { return s.ownDir("sandboxes") }

// filesDir returns the folder that downloads go to, and uploads come from.
func (s *scope) filesDir() (string, error) {
	if s.Out != "" {
		return s.Out, os.MkdirAll(s.Out, 0o777)
	}
	return s.ownDir("files")
}

const (
	workspaces = "workspaces"
	// conversationFile, in a conversation's folder, holds its id.
	conversationFile = "conversation"
)

func (s *scope) ownDir(name string) (string, error) {
	if s.Workspace != "" {
		return makeDir(s.manager.dataDir, workspaces, s.Workspace, name)
	}
	home, err := makeDir(s.manager.dataDir, workspaces, folderName(s.key.conversation))
	if err != nil {
		return "", err
	}
	if err := cache.WriteFile(filepath.Join(home, conversationFile), []byte(s.key.conversation)); err != nil {
		return "", err
	}
	return makeDir(home, folderName(s.key.owner, s.key.holder), name)
}

// Sweep ends what deleted conversations have running, and removes their files.
func (m *Manager) Sweep(deleted func(conversation string) bool) error {
	m.mu.Lock()
	scopes := slices.Collect(maps.Values(m.scopes))
	m.mu.Unlock()
	for _, s := range scopes {
		if deleted(s.key.conversation) {
			m.mu.Lock()
			resources := maps.Clone(s.resources)
			clear(s.resources)
			m.drop(s)
			m.mu.Unlock()
			for _, h := range resources {
				h.close()
			}
		}
	}
	var failures []error
	homes, _ := os.ReadDir(filepath.Join(m.dataDir, workspaces)) // there may be none
	for _, entry := range homes {
		home := filepath.Join(m.dataDir, workspaces, entry.Name())
		if id, err := os.ReadFile(filepath.Join(home, conversationFile)); err == nil && deleted(string(id)) {
			failures = append(failures, sandbox.RemoveWorkspace(home))
		}
	}
	return errors.Join(failures...)
}

// folderName stands for names that callers choose, and that may be anything.
func folderName(names ...string) string { return run.Hash(event.Marshal(names))[:24] }

func makeDir(parts ...string) (string, error) {
	dir := filepath.Join(parts...)
	return dir, os.MkdirAll(dir, 0o700)
}
