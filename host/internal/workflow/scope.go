package workflow

import (
	"fmt"
	"net/netip"
	"os"
	"time"

	"foundry/host/internal/grant"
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
func (s *scope) workspaceDir() (string, error) { return s.ownDir(sandboxesDir) }

// filesDir returns the folder that downloads go to, and uploads come from.
func (s *scope) filesDir() (string, error) {
	if s.Out != "" {
		return s.Out, os.MkdirAll(s.Out, 0o777)
	}
	return s.ownDir(downloadsDir)
}
