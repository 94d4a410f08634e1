//go:build unix

package crashtest

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"foundry/host/internal/rig"
)

// freeze stops a process between its commits, since one that is stopped with
// SQLite's write lock keeps every other from writing.
func freeze(p *rig.Project, proc *rig.Process) {
	p.T.Helper()
	if p.Database != "" {
		proc.Pause()
		return
	}
	db := openJournal(p)
	defer db.Close()
	db.SetMaxOpenConns(1)
	rig.Await(p.T, "the write lock", func() bool {
		_, err := db.Exec("BEGIN IMMEDIATE")
		return err == nil
	})
	proc.Pause()
	if _, err := db.Exec("ROLLBACK"); err != nil {
		p.T.Fatal(err)
	}
}

func TestFrozenWorkerIsShutOut(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	releaseOld, releaseNew := p.Hold("cut"), p.Hold("middle")
	old := oneShot(p, "c", "pay:cut pay:middle pay:after", "--json")
	id := runID(old)
	p.AwaitContact("cut")
	freeze(p, old)

	// The old worker wakes while the run is still running, so only the epoch tells the two apart.
	heir := p.Start("resume", id)
	p.AwaitContact("middle")
	releaseOld()
	old.Signal(syscall.SIGCONT)
	rig.ExpectText(t, old.ExpectExit(1).Stderr.String(), "another worker has taken over")

	releaseNew()
	rig.ExpectText(t, heir.ExpectExit(0).Stdout.String(), unknownOutcome, "pay middle ok", "pay after ok")
	p.Expect(map[string]int{"cut": 1, "middle": 1, "after": 1})
	p.Serve().ExpectEvents(id, map[string]int{"tool.started": 3, "tool.completed": 2, "tool.failed": 1, "run.completed": 1})
}

func TestFrozenServerLosesItsRunAndGoesOnServing(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	release := p.Hold("cut")
	old := p.Serve()
	id := old.Say("c", "pay:cut pay:after")
	p.AwaitContact("cut")
	freeze(p, old.Process)

	heir := p.Serve()
	rig.ExpectText(t, heir.ExpectRun(id, "completed").Output, unknownOutcome)
	heir.Signal(syscall.SIGTERM)
	heir.ExpectExit(0)
	release()
	old.Signal(syscall.SIGCONT)
	old.ExpectGoesOn("c")

	// A drain waits for every worker, so the old one has had its say by then.
	old.Signal(syscall.SIGTERM)
	old.ExpectExit(0)
	p.Expect(map[string]int{"cut": 1, "after": 1})
	p.Serve().ExpectEvents(id, map[string]int{"tool.completed": 1, "tool.failed": 1, "run.completed": 1})
}

func TestTerminateLetsRunsFinish(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Configure("net", "[server]\nshutdown_timeout = '5m'\n[limits]\ndrain_timeout = '5m'")
	release := p.Hold("slow")
	s := p.Serve()
	r, err := s.TrySay("audited", "c", "pay:slow | pay:after", "")
	s.Must(err)
	behind, err := s.TrySay("audited", "c", "pay:behind", "")
	s.Must(err)
	p.AwaitContact("slow")
	s.Terminate()
	if _, err := s.TrySay("clerk", "new", "pay:refused", ""); rig.StatusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("a draining server answered a new run with %v", err)
	}
	release()
	s.ExpectExit(0)
	p.Expect(map[string]int{"slow": 1, "after": 1, "behind": 0})
	delivered := len(p.Matching(func(c rig.Contact) bool { return c.Kind == "event" }))

	s = p.Serve()
	s.ExpectRun(behind.ID, "completed")
	s.ExpectEvents(r.ID, map[string]int{"run.completed": 1, "run.resumed": 0, "tool.failed": 0})
	// The run behind had only its run.queued by then.
	if want := len(s.Events(r.ID)) + 1; delivered != want {
		t.Errorf("the subscriber had %d of %d events when the server exited", delivered, want)
	}
	p.Expect(map[string]int{"behind": 1, "refused": 0})
}

func TestTerminateHandsSlowRunsToTheNextStart(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Configure("net", "[server]\nshutdown_timeout = '100ms'")
	s := p.Serve()
	cases := []struct{ script, held, answer, id string }{
		{script: "pay:paid pay:after", held: "paid", answer: unknownOutcome},
		{script: "look:looked", held: "looked", answer: "look looked ok"},
		{script: "pay:later", held: "pay:later", answer: "pay later ok"},
	}
	for i, c := range cases {
		p.Hold(c.held)
		cases[i].id = s.Say(c.held, c.script)
		p.AwaitContact(c.held)
	}
	s.Terminate()
	s.ExpectExit(0)
	for _, c := range cases {
		// Queued, they need not wait for a lease to lapse.
		rig.ExpectText(t, p.Start("runs", "--status", "queued", "--json").ExpectExit(0).Stdout.String(), c.id)
	}

	s = p.Serve()
	for _, c := range cases {
		rig.ExpectText(t, s.ExpectRun(c.id, "completed").Output, c.answer)
		s.ExpectEvents(c.id, map[string]int{"run.resumed": 1})
	}
	p.Expect(map[string]int{"paid": 1, "after": 1, "looked": 2, "later": 1})
}

func TestRequestOfADeadCallCannotBeAllowed(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"handed over": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.NewProject(t)
			p.Configure("ask", "[server]\nshutdown_timeout = '100ms'")
			s := p.Serve()
			s.Say("c", "pay:asked")
			asked := s.AwaitApproval()
			s.Signal(sig)
			rig.Await(t, "the run to have no worker", func() bool {
				runs := p.Start("runs", "--json").ExpectExit(0).Stdout.String()
				return strings.Contains(runs, `"orphaned":true`) || strings.Contains(runs, `"status":"queued"`)
			})
			rig.ExpectText(t, p.Start("approve", asked.ID).ExpectExit(2).Stderr.String(), "cancelled")
		})
	}
}
