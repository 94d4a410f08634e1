//go:build unix

package crashtest

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func (proc *process) signal(sig syscall.Signal) {
	proc.t.Helper()
	if err := proc.cmd.Process.Signal(sig); err != nil {
		proc.t.Fatal(err)
	}
}

// freeze stops a process between its commits, since one that is stopped with
// SQLite's write lock keeps every other from writing.
func (p *project) freeze(proc *process) {
	p.t.Helper()
	db := p.openJournal()
	defer db.Close()
	db.SetMaxOpenConns(1)
	await(p.t, "the write lock", func() bool {
		_, err := db.Exec("BEGIN IMMEDIATE")
		return err == nil
	})
	proc.signal(syscall.SIGSTOP)
	// SIGSTOP lands in its own time, and the process must not get the lock before.
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(proc.cmd.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil {
		p.t.Fatal(err)
	}
	if _, err := db.Exec("ROLLBACK"); err != nil {
		p.t.Fatal(err)
	}
}

func TestFrozenWorkerIsShutOut(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	releaseOld, releaseNew := p.hold("cut"), p.hold("middle")
	old := p.oneShot("c", "pay:cut pay:middle pay:after", "--json")
	id := old.runID()
	p.awaitContact("cut")
	p.freeze(old)

	// The old worker wakes while the run is still running, so only the epoch tells the two apart.
	heir := p.start("resume", id)
	p.awaitContact("middle")
	releaseOld()
	old.signal(syscall.SIGCONT)
	expectText(t, old.expectExit(1).stderr.String(), "another worker has taken over")

	releaseNew()
	expectText(t, heir.expectExit(0).stdout.String(), unknownOutcome, "pay middle ok", "pay after ok")
	p.expect(map[string]int{"cut": 1, "middle": 1, "after": 1})
	p.serve().expectEvents(id, map[string]int{"tool.started": 3, "tool.completed": 2, "tool.failed": 1, "run.completed": 1})
}

func TestFrozenServerLosesItsRunAndGoesOnServing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	release := p.hold("cut")
	old := p.serve()
	id := old.say("c", "pay:cut pay:after")
	p.awaitContact("cut")
	p.freeze(old.process)

	heir := p.serve()
	expectText(t, heir.expectRun(id, "completed").Output, unknownOutcome)
	heir.signal(syscall.SIGTERM)
	heir.expectExit(0)
	release()
	old.signal(syscall.SIGCONT)
	old.expectGoesOn("c")

	// A drain waits for every worker, so the old one has had its say by then.
	old.signal(syscall.SIGTERM)
	old.expectExit(0)
	p.expect(map[string]int{"cut": 1, "after": 1})
	p.serve().expectEvents(id, map[string]int{"tool.completed": 1, "tool.failed": 1, "run.completed": 1})
}

func (s *server) terminate() {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	await(s.t, "the server to drain", func() bool { return statusOf(s.try("/health", "", nil, nil)) != http.StatusOK })
}

func TestTerminateLetsRunsFinish(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("net", "[server]\nshutdown_timeout = '5m'\n[limits]\ndrain_timeout = '5m'")
	release := p.hold("slow")
	s := p.serve()
	r, err := s.trySay("audited", "c", "pay:slow | pay:after", "")
	s.must(err)
	behind, err := s.trySay("audited", "c", "pay:behind", "")
	s.must(err)
	p.awaitContact("slow")
	s.terminate()
	if _, err := s.trySay("clerk", "new", "pay:refused", ""); statusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("a draining server answered a new run with %v", err)
	}
	release()
	s.expectExit(0)
	p.expect(map[string]int{"slow": 1, "after": 1, "behind": 0})
	delivered := len(p.matching(func(c contact) bool { return c.kind == "event" }))

	s = p.serve()
	s.expectRun(behind.ID, "completed")
	s.expectEvents(r.ID, map[string]int{"run.completed": 1, "run.resumed": 0, "tool.failed": 0})
	// The run behind had only its run.queued by then.
	if want := len(s.events(r.ID)) + 1; delivered != want {
		t.Errorf("the subscriber had %d of %d events when the server exited", delivered, want)
	}
	p.expect(map[string]int{"behind": 1, "refused": 0})
}

func TestTerminateHandsSlowRunsToTheNextStart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("net", "[server]\nshutdown_timeout = '100ms'")
	s := p.serve()
	cases := []struct{ script, held, answer, id string }{
		{script: "pay:paid pay:after", held: "paid", answer: unknownOutcome},
		{script: "look:looked", held: "looked", answer: "look looked ok"},
		{script: "pay:later", held: "pay:later", answer: "pay later ok"},
	}
	for i, c := range cases {
		p.hold(c.held)
		cases[i].id = s.say(c.held, c.script)
		p.awaitContact(c.held)
	}
	s.terminate()
	s.expectExit(0)
	for _, c := range cases {
		// Queued, they need not wait for a lease to lapse.
		expectText(t, p.start("runs", "--status", "queued", "--json").expectExit(0).stdout.String(), c.id)
	}

	s = p.serve()
	for _, c := range cases {
		expectText(t, s.expectRun(c.id, "completed").Output, c.answer)
		s.expectEvents(c.id, map[string]int{"run.resumed": 1})
	}
	p.expect(map[string]int{"paid": 1, "after": 1, "looked": 2, "later": 1})
}

func TestRequestOfADeadCallCannotBeAllowed(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"handed over": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.configure("ask", "[server]\nshutdown_timeout = '100ms'")
			s := p.serve()
			s.say("c", "pay:asked")
			asked := s.awaitApproval()
			s.signal(sig)
			await(t, "the run to have no worker", func() bool {
				runs := p.start("runs", "--json").expectExit(0).stdout.String()
				return strings.Contains(runs, `"orphaned":true`) || strings.Contains(runs, `"status":"queued"`)
			})
			expectText(t, p.start("approve", asked.ID).expectExit(2).stderr.String(), "cancelled")
		})
	}
}
