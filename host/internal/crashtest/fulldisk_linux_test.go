package crashtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"foundry/host/internal/rig"
)

// limitFiles makes the process's writes fail from this offset of any file. That
// needs no privileges, and SQLite takes it much as it does a full disk.
func limitFiles(proc *rig.Process, offset uint64) (lift func()) {
	proc.T.Helper()
	var before unix.Rlimit
	set := func(limit, old *unix.Rlimit) {
		if err := unix.Prlimit(proc.Cmd.Process.Pid, unix.RLIMIT_FSIZE, limit, old); err != nil {
			proc.T.Fatal(err)
		}
	}
	set(nil, &before)
	set(&unix.Rlimit{Cur: offset, Max: before.Max}, nil)
	return func() { set(&before, nil) }
}

func expectFull(s *rig.Server) {
	s.T.Helper()
	_, err := s.TrySay("clerk", "new", "pay:refused", "")
	if rig.StatusOf(err) != http.StatusInsufficientStorage {
		s.T.Fatalf("a new run got %v", err)
	}
	rig.ExpectText(s.T, err.Error(), "disk is full")
	if err := s.Try("/health", "", nil, nil); rig.StatusOf(err) != http.StatusServiceUnavailable {
		s.T.Errorf("/health got %v", err)
	}
	var report struct{ Store struct{ Error string } }
	s.Get("/api/inspect", &report)
	rig.ExpectText(s.T, report.Store.Error, "disk is full", "free some space")
}

func TestFullDiskFailsRunsUntilThereIsSpace(t *testing.T) {
	t.Parallel()
	p := onFile(rig.NewProject(t))
	release := p.Hold("cut")
	s := p.Serve()
	id, behind := s.Say("c", "pay:cut pay:after"), s.Say("c", "pay:behind")
	p.AwaitContact("cut")
	lift := limitFiles(s.Process, 0)
	release()
	rig.ExpectText(t, s.ExpectRun(id, "failed").Error, "disk is full", "free some space")
	expectFull(s)

	lift()
	s.ExpectRun(behind, "completed")
	s.Must(s.Try("/health", "", nil, nil))
	s.Kill()

	s = p.Serve()
	rig.ExpectText(t, s.ExpectRun(id, "failed").Error, "disk is full")
	s.ExpectEvents(id, map[string]int{"run.failed": 1, "tool.failed": 2})
	// The payment was made and its result lost, so a repeat is in doubt.
	s.ExpectRun(s.Say("c", "pay:cut"), "waiting")
	p.Expect(map[string]int{"cut": 1, "after": 0, "behind": 1, "refused": 0})
	checkIntegrity(p)
}

// A client that has seen a run fail may have sent its message again.
func TestRunThatFailedOnAFullDiskStaysFailed(t *testing.T) {
	t.Parallel()
	p := onFile(rig.NewProject(t))
	release := p.Hold("cut")
	s := p.Serve()
	id := s.Say("c", "pay:cut pay:after")
	p.AwaitContact("cut")
	limitFiles(s.Process, 0)
	release()
	s.ExpectRun(id, "failed")
	s.Kill()

	s = p.Serve()
	s.ExpectGoesOn("c")
	rig.ExpectText(t, s.ExpectRun(id, "failed").Error, "disk is full")
	p.Expect(map[string]int{"cut": 1, "after": 0})
}

// A load balancer sends an unhealthy server nothing, so no run will come to show that there is space.
func TestHealthReturnsWithSpaceAlone(t *testing.T) {
	t.Parallel()
	s := onFile(rig.NewProject(t)).Serve()
	lift := limitFiles(s.Process, 0)
	expectFull(s)
	lift()
	rig.Await(t, "/health to recover", func() bool { return s.Try("/health", "", nil, nil) == nil })
	s.ExpectGoesOn("c")
}

func TestFullDiskFailsAOneShot(t *testing.T) {
	t.Parallel()
	p := onFile(rig.NewProject(t))
	release := p.Hold("cut")
	proc := oneShot(p, "c", "pay:cut pay:after", "--json")
	id := runID(proc)
	p.AwaitContact("cut")
	limitFiles(proc, 0)
	release()
	rig.ExpectText(t, proc.ExpectExit(1).Stderr.String(), id, "disk is full")

	rig.ExpectText(t, p.Start("resume", id).ExpectExit(0).Stdout.String(), unknownOutcome, "pay after ok")
	p.Expect(map[string]int{"cut": 1, "after": 1})
	checkIntegrity(p)
}

// The limit falls inside a frame of the write-ahead log, so some commit is half written.
func TestTornCommitCorruptsNothing(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(uint64(rig.Setting(t, "FOUNDRY_TEST_SEED", 1)), 0))
	p := onFile(rig.NewProject(t))
	s := p.Serve()
	s.ExpectGoesOn("c")
	for round := range 4 {
		// A clean exit removes the log, so the next one grows from nothing.
		s.Signal(syscall.SIGTERM)
		s.ExpectExit(0)
		s = p.Serve()
		lift := limitFiles(s.Process, 200_000+rng.Uint64N(600_000))
		var script string
		keys := make([]string, 30)
		for i := range keys {
			keys[i] = fmt.Sprintf("%d-%d", round, i)
			script += "pay:" + keys[i] + " | "
		}
		id := s.Say("c", script)
		rig.ExpectText(t, s.ExpectRun(id, "failed").Error, "disk is full")
		lift()

		s.ExpectGoesOn("c")
		s.ExpectEvents(id, map[string]int{"run.failed": 1})
		counts, events := s.Tally("clerk", "c"), s.Events(id)
		started := len(rig.OfType(events, "tool.started"))
		for _, key := range keys[:started] {
			p.AuditCall(events, "pay", key, counts[key])
		}
		p.Expect(map[string]int{keys[started]: 0})
	}
	s.Kill()
	checkIntegrity(p)
}
