package workflow

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
)

// town is a journal with one conversation, whose run is leased, for several managers.
type town struct {
	*testing.T
	journal *store.Store
	lease   run.Lease
}

const resident = "resident"

func (w town) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func inTown(t *testing.T, test func(town)) {
	for name, open := range map[string]func(*testing.T) (*store.Store, error){
		"sqlite":   func(t *testing.T) (*store.Store, error) { return store.Open(t.Context(), t.TempDir()) },
		"postgres": func(t *testing.T) (*store.Store, error) { return store.OpenPostgres(t.Context(), testenv.Postgres(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			journal, err := open(t)
			w := town{T: t, journal: journal}
			w.must(err)
			t.Cleanup(func() { w.must(journal.Close()) })
			_, err = journal.Submit(t.Context(), run.Submission{
				Run:   run.Run{ID: "run", RootRunID: "run", ConversationID: resident, InstanceID: "a", Agent: "a", CreatedAt: time.Now()},
				Event: event.New(event.RunQueued, event.Run{}),
			})
			w.must(err)
			claim, err := journal.Claim(t.Context(), "run")
			w.must(err)
			w.lease = claim.Lease
			test(w)
		})
	}
}

func (w town) node(id, dataDir string) *Manager {
	m := NewManager(dataDir, Limits{})
	m.Enrol(w.journal, id)
	w.Cleanup(m.Close)
	return m
}

func (w town) commit(kept any) error {
	_, err := w.journal.Commit(w.Context(), w.lease, &run.Change{Kept: kept})
	return err
}

// settle starts a gadget, with a file in its workspace unless the name is empty.
func (w town) settle(m *Manager, file string) (g *gadget, path string) {
	w.Helper()
	g = useGadget(w.T, m, "a", resident)
	s := m.enter(gadgetGrant("a"), resident, "")
	defer m.leave(s)
	dir, err := s.workspaceDir()
	if w.must(err); file != "" {
		path = filepath.Join(dir, "main", file)
		testenv.WriteFile(w, filepath.Dir(path), file, "")
	}
	w.must(m.hold(resident, func(at run.Place, has run.Resources) error {
		return w.commit(run.Holding{ConversationID: resident, RootID: resident, Place: at, Has: has})
	}))
	return g, path
}

func (w town) wantLost(m *Manager, want run.Resources) {
	w.Helper()
	lost, err := m.Arrive(w.Context(), resident, func(h run.Holding) error { return w.commit(h) })
	if w.must(err); lost != want {
		w.Errorf("lost %+v, want %+v", lost, want)
	}
}

func (w town) wantHomes(want ...string) {
	w.Helper()
	homes, err := w.journal.Homes(w.Context(), resident)
	if w.must(err); !slices.Equal(homes, want) {
		w.Errorf("the homes are %v, want %v", homes, want)
	}
}

// wantAside checks how many copies of the file "notes" have been set aside.
func (w town) wantAside(m *Manager, want int) []string {
	w.Helper()
	found, err := filepath.Glob(filepath.Join(m.dataDir, "workspaces", "set-aside", "*", "*", sandboxesDir, "main", "notes"))
	if w.must(err); len(found) != want {
		w.Fatalf("%v are set aside, want %d", found, want)
	}
	return found
}

func (w town) tend(m *Manager) {
	w.Helper()
	_, err := m.Reconcile(w.Context())
	w.must(errors.Join(err, m.Sweep(w.Context(), func(id string) error {
		_, err := w.journal.Conversation(w.Context(), id)
		return err
	})))
}

func TestAConversationIsFreeOnceItHasNothingOpenAndNoFiles(t *testing.T) {
	inTown(t, func(w town) {
		a := w.node("a", w.TempDir())
		_, path := w.settle(a, "notes")
		w.wantHomes("a")
		w.must(os.Remove(path))
		w.tend(a)
		w.wantHomes("a")
		for _, s := range a.scopes {
			s.release("gadget")
		}
		w.tend(a)
		w.wantHomes()
		w.wantLost(w.node("b", w.TempDir()), run.Resources{})
	})
}

func TestALossIsKeptUntilItIsToldAndTheOldNodeLetsGo(t *testing.T) {
	inTown(t, func(w town) {
		a, b, c := w.node("a", w.TempDir()), w.node("b", w.TempDir()), w.node("c", w.TempDir())
		g, path := w.settle(a, "notes")
		w.wantLost(a, run.Resources{})
		w.tend(a)
		wantOnDisk(w.T, "while it is held", path, true)

		all := run.Resources{Sandbox: true, Files: true}
		w.wantLost(b, all)
		w.wantLost(c, all)
		w.must(w.commit(run.Told{ConversationID: resident}))
		w.settle(c, "")
		w.wantLost(c, run.Resources{})

		if w.tend(a); !g.closed.Load() {
			w.Error("the old node's gadget is still open")
		}
		wantOnDisk(w.T, "after the move", path, false)
		w.wantAside(a, 1)
		w.wantHomes("c")
	})
}

func TestAConversationThatComesBackFindsNothingOutOfDate(t *testing.T) {
	inTown(t, func(w town) {
		a := w.node("a", w.TempDir())
		g, path := w.settle(a, "notes")
		all := run.Resources{Sandbox: true, Files: true}
		w.wantLost(w.node("b", w.TempDir()), all)
		if w.wantLost(a, all); !g.closed.Load() {
			w.Error("the gadget that was said to be gone is open")
		}
		wantOnDisk(w.T, "the file that was said to be gone", path, false)
		w.wantAside(a, 1)
	})
}

func TestFilesGoWithTheirFolderOrACopyOfTheirHome(t *testing.T) {
	inTown(t, func(w town) {
		a := w.node("a", w.TempDir())
		_, path := w.settle(a, "notes")
		a.Close()
		w.tend(a)
		w.must(w.journal.Inherit(w.Context(), a.FolderID(), "b"))
		w.wantHomes("a", "b")
		w.wantLost(w.node("b", a.dataDir), run.Resources{Sandbox: true})
		wantOnDisk(w.T, "in the same folder", path, true)

		c := w.node("c", w.TempDir())
		w.must(os.CopyFS(c.home(resident), os.DirFS(a.home(resident))))
		w.tend(c)
		w.wantLost(c, run.Resources{Sandbox: true})
		if w.tend(c); !c.hasFiles(resident) {
			w.Error("the copy has been removed")
		}
	})
}

func TestANodeRemovesOnlyTheHomesThatItsClusterHasKnown(t *testing.T) {
	inTown(t, func(w town) {
		dir := w.TempDir()
		alone := NewManager(dir, Limits{})
		stranger, err := newScope(alone, scopeKey{conversation: "of another journal"}, gadgetGrant("a")).workspaceDir()
		w.must(err)
		a := w.node("a", dir)
		g, path := w.settle(a, "notes")
		w.must(w.journal.DeleteConversation(w.Context(), resident))
		if w.tend(a); !g.closed.Load() {
			w.Error("the deleted conversation's gadget is open")
		}
		wantOnDisk(w.T, "the deleted one's", path, false)
		wantOnDisk(w.T, "the stranger's", stranger, true)
	})
}

func TestFilesThatWereLeftBehindAreKeptUntilTheirConversationIsDeleted(t *testing.T) {
	inTown(t, func(w town) {
		var said strings.Builder
		a, b := w.node("a", w.TempDir()), w.node("b", w.TempDir())
		a.LogTo(slog.New(slog.NewTextHandler(&said, nil)))
		all := run.Resources{Sandbox: true, Files: true}
		for range 2 {
			w.settle(a, "notes")
			w.wantLost(b, all)
			w.tend(a)
			w.wantLost(a, all)
		}
		w.tend(a)
		for _, file := range w.wantAside(a, 2) {
			folder := filepath.Base(filepath.Join(file, "..", "..", "..", ".."))
			if !strings.Contains(said.String(), folder) || !strings.Contains(said.String(), "conversation="+resident) {
				w.Errorf("the log does not name %s and its conversation: %s", folder, &said)
			}
		}
		w.must(w.journal.DeleteConversation(w.Context(), resident))
		w.tend(a)
		w.wantAside(a, 0)
	})
}

func TestAServerOnAnotherJournalLeavesAClustersFilesAlone(t *testing.T) {
	inTown(t, func(w town) {
		a := w.node("a", w.TempDir())
		_, path := w.settle(a, "notes")
		w.must(NewManager(a.dataDir, Limits{}).Sweep(w.Context(), allBut(resident)))
		wantOnDisk(w.T, "the cluster's file", path, true)
	})
}
