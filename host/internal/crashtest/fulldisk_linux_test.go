package crashtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// limitFiles makes the process's writes fail from this offset of any file. That
// needs no privileges, and SQLite takes it much as it does a full disk.
func (proc *process) limitFiles(offset uint64) (lift func()) {
	proc.t.Helper()
	var before unix.Rlimit
	set := func(limit, old *unix.Rlimit) {
		if err := unix.Prlimit(proc.cmd.Process.Pid, unix.RLIMIT_FSIZE, limit, old); err != nil {
			proc.t.Fatal(err)
		}
	}
	set(nil, &before)
	set(&unix.Rlimit{Cur: offset, Max: before.Max}, nil)
	return func() { set(&before, nil) }
}

func (s *server) expectFull() {
	s.t.Helper()
	_, err := s.trySay("clerk", "new", "pay:refused", "")
	if statusOf(err) != http.StatusInsufficientStorage {
		s.t.Fatalf("a new run got %v", err)
	}
	expectText(s.t, err.Error(), "disk is full")
	if err := s.try("/health", "", nil, nil); statusOf(err) != http.StatusServiceUnavailable {
		s.t.Errorf("/health got %v", err)
	}
	var report struct{ Store struct{ Error string } }
	s.get("/api/inspect", &report)
	expectText(s.t, report.Store.Error, "disk is full", "free some space")
}

func TestFullDiskFailsRunsUntilThereIsSpace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	release := p.hold("cut")
	s := p.serve()
	id, behind := s.say("c", "pay:cut pay:after"), s.say("c", "pay:behind")
	p.awaitContact("cut")
	lift := s.limitFiles(0)
	release()
	expectText(t, s.expectRun(id, "failed").Error, "disk is full", "free some space")
	s.expectFull()

	lift()
	s.expectRun(behind, "completed")
	s.must(s.try("/health", "", nil, nil))
	s.kill()

	s = p.serve()
	expectText(t, s.expectRun(id, "failed").Error, "disk is full")
	s.expectEvents(id, map[string]int{"run.failed": 1, "tool.failed": 2})
	// The payment was made and its result lost, so a repeat is in doubt.
	s.expectRun(s.say("c", "pay:cut"), "waiting")
	p.expect(map[string]int{"cut": 1, "after": 0, "behind": 1, "refused": 0})
	p.checkIntegrity()
}

// A client that has seen a run fail may have sent its message again.
func TestRunThatFailedOnAFullDiskStaysFailed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	release := p.hold("cut")
	s := p.serve()
	id := s.say("c", "pay:cut pay:after")
	p.awaitContact("cut")
	s.limitFiles(0)
	release()
	s.expectRun(id, "failed")
	s.kill()

	s = p.serve()
	s.expectGoesOn("c")
	expectText(t, s.expectRun(id, "failed").Error, "disk is full")
	p.expect(map[string]int{"cut": 1, "after": 0})
}

// A load balancer sends an unhealthy server nothing, so no run will come to show that there is space.
func TestHealthReturnsWithSpaceAlone(t *testing.T) {
	t.Parallel()
	s := newProject(t).serve()
	lift := s.limitFiles(0)
	s.expectFull()
	lift()
	await(t, "/health to recover", func() bool { return s.try("/health", "", nil, nil) == nil })
	s.expectGoesOn("c")
}

func TestFullDiskFailsAOneShot(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	release := p.hold("cut")
	proc := p.oneShot("c", "pay:cut pay:after", "--json")
	id := proc.runID()
	p.awaitContact("cut")
	proc.limitFiles(0)
	release()
	expectText(t, proc.expectExit(1).stderr.String(), id, "disk is full")

	expectText(t, p.start("resume", id).expectExit(0).stdout.String(), unknownOutcome, "pay after ok")
	p.expect(map[string]int{"cut": 1, "after": 1})
	p.checkIntegrity()
}

// The limit falls inside a frame of the write-ahead log, so some commit is half written.
func TestTornCommitCorruptsNothing(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(uint64(setting(t, "FOUNDRY_TEST_SEED", 1)), 0))
	p := newProject(t)
	s := p.serve()
	s.expectGoesOn("c")
	for round := range 4 {
		// A clean exit removes the log, so the next one grows from nothing.
		s.signal(syscall.SIGTERM)
		s.expectExit(0)
		s = p.serve()
		lift := s.limitFiles(200_000 + rng.Uint64N(600_000))
		var script string
		keys := make([]string, 30)
		for i := range keys {
			keys[i] = fmt.Sprintf("%d-%d", round, i)
			script += "pay:" + keys[i] + " | "
		}
		id := s.say("c", script)
		expectText(t, s.expectRun(id, "failed").Error, "disk is full")
		lift()

		s.expectGoesOn("c")
		s.expectEvents(id, map[string]int{"run.failed": 1})
		counts, events := s.tally("clerk", "c"), s.events(id)
		started := len(ofType(events, "tool.started"))
		for _, key := range keys[:started] {
			p.auditCall(events, "pay", key, counts[key])
		}
		p.expect(map[string]int{keys[started]: 0})
	}
	s.kill()
	p.checkIntegrity()
}
