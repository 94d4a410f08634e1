package crashtest

import (
	"testing"

	"foundry/host/internal/rig"
)

// delegate starts a run of the agent that has the clerk as a subagent, in the conversation "c".
func delegate(s *rig.Server, script string) string {
	s.T.Helper()
	r, err := s.TrySay("manager", "c", script, "")
	s.Must(err)
	return r.ID
}

// expectAllEnded checks that there are so many runs, subagents included, each with one last event.
func expectAllEnded(s *rig.Server, runs int) {
	s.T.Helper()
	queued := rig.OfType(s.Events(""), "run.queued")
	if len(queued) != runs {
		s.T.Errorf("there are %d runs, want %d", len(queued), runs)
	}
	for _, e := range queued {
		s.ExpectEvents(e.RunID, map[string]int{"run.started": 1})
	}
}

func TestSubagentsGoOnFromWhereTheyWere(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Hold("paid")
	p.Hold("looked")
	s := p.Serve()
	id := delegate(s, "clerk:pay:before,pay:paid,pay:after clerk:look:looked clerk:pay:done clerk:refund:gated pay:own")
	p.AwaitContact("paid")
	p.AwaitContact("looked")
	rig.Await(t, "a subagent to end", func() bool { return len(rig.OfType(s.Events(""), "run.completed")) == 1 })
	asked := s.AwaitApproval()
	s.Kill()

	s = p.Serve()
	s.ExpectRun(id, "waiting")
	s.Must(s.TryAllow(asked))
	rig.ExpectText(t, s.ExpectRun(id, "completed").Output, unknownOutcome, "pay after ok", "look looked ok", "pay done ok", "refund gated ok", "pay own ok")
	p.Expect(map[string]int{"before": 1, "paid": 1, "after": 1, "looked": 2, "done": 1, "gated": 1, "own": 1})
	expectAllEnded(s, 5)
}

func TestCancelOfAnOrphanEndsItsSubagents(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Hold("cut")
	s := p.Serve()
	id := delegate(s, "clerk:pay:cut,pay:after")
	p.AwaitContact("cut")
	s.Kill()
	p.Start("cancel", id).ExpectExit(0)

	s = p.Serve()
	s.ExpectRun(id, "cancelled")
	expectAllEnded(s, 2)
	s.ExpectRun(delegate(s, "clerk:look:onward"), "completed")
	p.Expect(map[string]int{"cut": 1, "after": 0, "onward": 1})
}

func TestNewSubagentNeedsApprovalToRepeatAnInterruptedCall(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Hold("paid")
	s := p.Serve()
	id := delegate(s, "clerk:pay:paid")
	p.AwaitContact("paid")
	s.Kill()

	s = p.Serve()
	rig.ExpectText(t, s.ExpectRun(id, "completed").Output, unknownOutcome)
	s.ExpectRun(delegate(s, "clerk:pay:paid"), "waiting")
	p.Expect(map[string]int{"paid": 1})
}
