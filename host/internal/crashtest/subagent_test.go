package crashtest

import "testing"

// delegate starts a run of the agent that has the clerk as a subagent, in the conversation "c".
func (s *server) delegate(script string) string {
	s.t.Helper()
	r, err := s.trySay("manager", "c", script, "")
	s.must(err)
	return r.ID
}

// expectAllEnded checks that there are so many runs, subagents included, each with one last event.
func (s *server) expectAllEnded(runs int) {
	s.t.Helper()
	queued := ofType(s.events(""), "run.queued")
	if len(queued) != runs {
		s.t.Errorf("there are %d runs, want %d", len(queued), runs)
	}
	for _, e := range queued {
		s.expectEvents(e.RunID, map[string]int{"run.started": 1})
	}
}

func TestSubagentsGoOnFromWhereTheyWere(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.hold("paid")
	p.hold("looked")
	s := p.serve()
	id := s.delegate("clerk:pay:before,pay:paid,pay:after clerk:look:looked clerk:pay:done clerk:refund:gated pay:own")
	p.awaitContact("paid")
	p.awaitContact("looked")
	await(t, "a subagent to end", func() bool { return len(ofType(s.events(""), "run.completed")) == 1 })
	asked := s.awaitApproval()
	s.kill()

	s = p.serve()
	s.expectRun(id, "waiting")
	s.must(s.tryAllow(asked))
	expectText(t, s.expectRun(id, "completed").Output, unknownOutcome, "pay after ok", "look looked ok", "pay done ok", "refund gated ok", "pay own ok")
	p.expect(map[string]int{"before": 1, "paid": 1, "after": 1, "looked": 2, "done": 1, "gated": 1, "own": 1})
	s.expectAllEnded(5)
}

func TestCancelOfAnOrphanEndsItsSubagents(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.hold("cut")
	s := p.serve()
	id := s.delegate("clerk:pay:cut,pay:after")
	p.awaitContact("cut")
	s.kill()
	p.start("cancel", id).expectExit(0)

	s = p.serve()
	s.expectRun(id, "cancelled")
	s.expectAllEnded(2)
	s.expectRun(s.delegate("clerk:look:onward"), "completed")
	p.expect(map[string]int{"cut": 1, "after": 0, "onward": 1})
}

func TestNewSubagentNeedsApprovalToRepeatAnInterruptedCall(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.hold("paid")
	s := p.serve()
	id := s.delegate("clerk:pay:paid")
	p.awaitContact("paid")
	s.kill()

	s = p.serve()
	expectText(t, s.expectRun(id, "completed").Output, unknownOutcome)
	s.expectRun(s.delegate("clerk:pay:paid"), "waiting")
	p.expect(map[string]int{"paid": 1})
}
