package workflow

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"foundry/host/internal/grant"
	"foundry/host/internal/run"
)

// gadget stands for a browser or a sandbox, so that the clock can be a fake one.
type gadget struct {
	life               context.Context
	closed, busy, dead atomic.Bool
}

func (g *gadget) Close() error { g.closed.Store(true); return nil }
func (g *gadget) Busy() bool   { return g.busy.Load() }
func (g *gadget) Alive() bool  { return !g.dead.Load() }

func startGadget(ctx context.Context) (*gadget, error) { return &gadget{life: ctx}, nil }

func gadgetGrant(holder string) *Grant { return &Grant{Holder: holder, Network: &grant.Network{}} }

// tryGadget is one script of a conversation that uses its gadget.
func tryGadget(m *Manager, holder, conversation string) (*gadget, error) {
	s := m.enter(gadgetGrant(holder), conversation, "")
	defer m.leave(s)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return resource(ctx, &call{scope: s}, "gadget", startGadget)
}

func useGadget(t *testing.T, m *Manager, holder, conversation string) *gadget {
	t.Helper()
	g, err := tryGadget(m, holder, conversation)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func withManager(t *testing.T, limits Limits, test func(*testing.T, *Manager)) {
	synctest.Test(t, func(t *testing.T) {
		m := NewManager(t.TempDir(), limits)
		defer m.Close()
		test(t, m)
	})
}

func wantClosed(t *testing.T, what string, g *gadget, want bool) {
	t.Helper()
	synctest.Wait()
	if closed, ended := g.closed.Load(), g.life.Err() != nil; closed != want || ended != want {
		t.Errorf("%s: closed is %t, and its context's end %t; want %t", what, closed, ended, want)
	}
}

func TestAResourceBelongsToOneHolderInOneConversation(t *testing.T) {
	withManager(t, Limits{}, func(t *testing.T, m *Manager) {
		first := useGadget(t, m, "agent", "one")
		if useGadget(t, m, "agent", "one") != first || useGadget(t, m, "agent", "two") == first || useGadget(t, m, "plugin", "one") == first {
			t.Error("a resource is not kept, or is shared")
		}
		wantClosed(t, "after its call", first, false)

		first.dead.Store(true)
		second := useGadget(t, m, "agent", "one")
		wantClosed(t, "one that died", first, true)
		wantClosed(t, "its successor", second, false)

		m.Close()
		wantClosed(t, "at exit", second, true)
		if _, err := tryGadget(m, "agent", "one"); !errors.Is(err, errClosed) {
			t.Errorf("a start after the exit gave %v", err)
		}
	})
}

func TestIdleResourcesAreClosedUnlessTheyAreBusy(t *testing.T) {
	withManager(t, Limits{Idle: time.Minute}, func(t *testing.T, m *Manager) {
		idle, serving, used := useGadget(t, m, "a", "idle"), useGadget(t, m, "a", "serving"), useGadget(t, m, "a", "used")
		inScript := useGadget(t, m, "a", "long")
		serving.busy.Store(true)
		long := m.enter(gadgetGrant("a"), "long", "")

		time.Sleep(40 * time.Second)
		useGadget(t, m, "a", "used")
		time.Sleep(40 * time.Second)
		wantClosed(t, "idle", idle, true)
		wantClosed(t, "busy", serving, false)
		wantClosed(t, "used meanwhile", used, false)
		wantClosed(t, "in a long script", inScript, false)

		serving.busy.Store(false)
		m.leave(long)
		time.Sleep(61 * time.Second)
		for _, g := range []*gadget{serving, used, inScript} {
			wantClosed(t, "in the end", g, true)
		}
		if len(m.scopes) > 0 {
			t.Errorf("%d scopes are remembered", len(m.scopes))
		}
	})
}

func TestAtTheLimitTheLongestIdleMakesRoom(t *testing.T) {
	withManager(t, Limits{MaxOpen: 2}, func(t *testing.T, m *Manager) {
		oldest := useGadget(t, m, "a", "1")
		time.Sleep(time.Second)
		newer, newest := useGadget(t, m, "a", "2"), useGadget(t, m, "a", "3")
		wantClosed(t, "the oldest", oldest, true)
		wantClosed(t, "the newer", newer, false)

		newer.busy.Store(true)
		newest.busy.Store(true)
		if _, err := tryGadget(m, "a", "4"); err == nil || !strings.Contains(err.Error(), "max_open") {
			t.Errorf("with no room it gave %v", err)
		}
	})
}

func TestAStartThatFailsOrIsStoppedLeavesNothing(t *testing.T) {
	withManager(t, Limits{MaxOpen: 1}, func(t *testing.T, m *Manager) {
		s := m.enter(gadgetGrant("a"), "1", "")
		broken := errors.New("broken")
		var life context.Context
		_, err := resource(t.Context(), &call{scope: s}, "gadget", func(ctx context.Context) (*gadget, error) {
			life = ctx
			return nil, broken
		})
		if !errors.Is(err, broken) || life.Err() == nil {
			t.Errorf("a failed start gave %v, and its context %v", err, life.Err())
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		late := &gadget{}
		_, err = resource(ctx, &call{scope: s}, "gadget", func(ctx context.Context) (*gadget, error) {
			<-ctx.Done()
			late.life = ctx
			return late, nil
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a start that was stopped gave %v", err)
		}
		wantClosed(t, "one that came too late", late, true)
		m.leave(s)
		useGadget(t, m, "a", "2")
	})
}

func wantOnDisk(t *testing.T, what, path string, want bool) {
	t.Helper()
	if _, err := os.Stat(path); (err == nil) != want {
		t.Errorf("%s: %v; want it there: %t", what, err, want)
	}
}

// allBut says that every conversation exists but one.
func allBut(deleted string) func(string) error {
	return func(id string) error {
		if id == deleted {
			return run.ErrNotFound
		}
		return nil
	}
}

func TestADeletedConversationLosesItsResourcesAndFiles(t *testing.T) {
	withManager(t, Limits{}, func(t *testing.T, m *Manager) {
		dirOf := func(g *Grant, conversation, owner string) string {
			s := m.enter(g, conversation, owner)
			defer m.leave(s)
			dir, err := s.workspaceDir()
			if err != nil || !strings.HasPrefix(dir, m.dataDir) {
				t.Fatal(dir, err)
			}
			return dir
		}
		g, shared := gadgetGrant("a"), &Grant{Workspace: "script"}
		gone, kept, scripts := dirOf(g, "../gone", ""), dirOf(g, "kept", ""), dirOf(shared, "../gone", "")
		if dirOf(g, "kept", "another") == kept || dirOf(shared, "kept", "") != scripts {
			t.Error("owners share a workspace, or the user's scripts do not")
		}
		ended, living := useGadget(t, m, "a", "../gone"), useGadget(t, m, "a", "kept")

		if err := m.Sweep(t.Context(), allBut("../gone")); err != nil {
			t.Fatal(err)
		}
		wantClosed(t, "the deleted one's", ended, true)
		wantClosed(t, "the other's", living, false)
		wantOnDisk(t, "the deleted one's", gone, false)
		wantOnDisk(t, "the other's", kept, true)
		wantOnDisk(t, "that of the user's scripts", scripts, true)
	})
}

func TestOnlyTheUserChoosesAmongProfiles(t *testing.T) {
	m := NewManager(t.TempDir(), Limits{})
	for _, c := range []struct {
		direct  bool
		profile string
		allowed bool
	}{{false, "work", true}, {false, "bank", false}, {true, "bank", true}, {true, "../bank", false}} {
		s := newScope(m, scopeKey{}, &Grant{Direct: c.direct, Browser: &BrowserGrant{Profile: "work"}})
		if _, err := s.profileDir(c.profile); (err == nil) != c.allowed {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
