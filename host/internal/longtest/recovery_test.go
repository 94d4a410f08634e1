package longtest

import (
	"slices"
	"testing"
)

// payer is a helper that has an effect, and then needs approval for another.
func payer(key string) round {
	return round{delegate("helper", round{use("visit", "before-"+key)}, round{use("pay", key)})}
}

var twoPayers = plan(slices.Concat(payer("a"), payer("b")))

func TestSubagentsApprovalAfterARestartLetsTheRootFinish(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[agents.boss]\nsubagents = ['lead']"})
	s := p.serve()
	id := s.say("boss", plan(round{delegate("lead", payer("a"))}))
	s.expect(id, "waiting")
	s.kill()

	s = p.serve()
	a := s.pending(1)[0]
	equal(t, "the approval", a, approval{a.ID, id, p.children(p.children(id)[0])[0], "pay", a.Why})
	p.world.expect("before-a")
	s.decide(a, "allow_once")
	equal(t, "the answer", s.expect(id, "completed").Output, "[[[before-a#1, a#1]]]")
	equal(t, "the requests", len(p.model.Requests()), 7)
	equal(t, "the root's own events of the approval", len(p.events(id, "approval.requested"))+len(p.events(id, "approval.resolved")), 2)
}

func TestApproveAndDenyTakeUpARootWhoseSubagentsWait(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	p.ask("lead", twoPayers).exits(3, "foundry approve apr_")
	approvals := map[string]string{}
	for _, e := range p.events("last", "approval.requested") {
		approvals[e.Data.SubagentRunID] = e.Data.ApprovalID
	}
	children := p.children("last")
	p.run("approve", approvals[children[1]]).exits(3, approvals[children[0]])
	p.world.expect("before-a", "before-b", "b")
	p.run("deny", "last", "--reason", "Too dear.").answers("[[before-a#1, Error: The call was denied, so it did not run. The reason: Too dear.], [before-b#1, b#1]]")
}

func TestAllowAlwaysFreesEverySubagentThatWaitsForTheTool(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	s := p.serve()
	id := s.say("lead", plan(slices.Concat(payer("a"), payer("b")), payer("c")))
	s.expect(id, "waiting")
	s.decide(s.pending(2)[0], "allow_always")
	s.expect(id, "completed")
	p.world.expect("before-a", "a", "before-b", "b", "before-c", "c")
}

func TestYesReachesEverySubagent(t *testing.T) {
	t.Parallel()
	newProject(t, obey, setup{}).ask("lead", twoPayers, "--yes").answers("[[before-a#1, a#1], [before-b#1, b#1]]")
}

func TestApprovedSubagentGoesOnWhileAnotherStillWorks(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	proc := p.begin("lead", plan(append(payer("a"), delegate("helper", round{use("visit", "held")}))))
	p.world.await("held")
	await(t, "the approval", func() bool { return len(p.events("last", "approval.requested")) == 1 })
	p.run("approve", "last").exits(0, "goes on where it was started")
	p.world.await("a")
	p.world.release("held")
	proc.wait().answers("[[before-a#1, a#1], [held#1]]")
}

func TestSubagentsRequestIsRefusedAtOnceWhenNobodyCanAnswer(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{crew: "ask = ['$WORLD']"})
	p.ask("lead", plan(round{delegate("helper", round{use("visit", "a")})})).mentions("nobody can answer")
	p.world.expect()
}

func TestKillInASubagentsToolRepeatsNoEffect(t *testing.T) {
	t.Parallel()
	message := plan(round{
		delegate("helper", round{use("visit", "first")}, round{use("visit", "held")}, round{use("visit", "after")}),
		delegate("helper", round{use("visit", "beside")}),
	})
	for way, crash := range map[string]func(p *project, kill func(*process, string)) string{
		"resume": func(p *project, kill func(*process, string)) string {
			kill(p.begin("lead", message), "last")
			p.run("resume", p.children("last")[0]).exits(2, "is a subagent's")
			return p.run("resume", "last").exits(0).stdout
		},
		"server": func(p *project, kill func(*process, string)) string {
			s := p.serve()
			id := s.say("lead", message)
			kill(s.process, id)
			return p.serve().expect(id, "completed").Output
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, obey, setup{})
			answer := crash(p, func(proc *process, id string) {
				p.world.await("held", "beside")
				await(t, "the other helper", func() bool { return len(p.events(p.children(id)[1], "run.completed")) == 1 })
				proc.kill()
			})
			contains(t, answer, "[[first#1, Error: The call was interrupted, outcome unknown.", "after#1], [beside#1]]")
			p.world.expect("first", "held", "after", "beside")
			equal(t, "the requests", len(p.model.Requests()), 8)
		})
	}
}

// busyTree has a helper in a tool and one that waits, two levels below the boss.
func busyTree(t *testing.T) (*project, *process) {
	p := newProject(t, obey, setup{rest: "[agents.boss]\nsubagents = ['lead']"})
	helpers := append(payer("a"), delegate("helper", round{use("visit", "held"), use("visit", "never")}))
	proc := p.begin("boss", plan(round{delegate("lead", helpers)}), "--conversation", "c")
	p.world.await("held")
	await(t, "the approval", func() bool { return len(p.events("last", "approval.requested")) == 1 })
	return p, proc
}

// expectStopped checks that a run and all below it are cancelled.
func (p *project) expectStopped(id string) {
	p.t.Helper()
	equal(p.t, "the events that cancel "+id, len(p.events(id, "run.cancelled")), 1)
	for _, child := range p.children(id) {
		p.expectStopped(child)
	}
}

func (p *project) expectBusyTreeStopped() {
	p.t.Helper()
	p.expectStopped("last")
	p.run("approve", "last").exits(2, "waits for no approval")
	p.ask("boss", plan(), "--conversation", "c").exits(0)
	contains(p.t, said(p.lastRequest(), "tool"), "The subagent was stopped")
	p.world.expect("before-a", "held")
}

func TestCancelStopsEverySubagent(t *testing.T) {
	t.Parallel()
	t.Run("running", func(t *testing.T) {
		t.Parallel()
		p, proc := busyTree(t)
		p.run("cancel", "last").mentions("cancelled")
		proc.wait().exits(130)
		p.expectBusyTreeStopped()
	})
	t.Run("killed", func(t *testing.T) {
		t.Parallel()
		p, proc := busyTree(t)
		proc.kill()
		p.run("cancel", "last").mentions("cancelled")
		p.expectBusyTreeStopped()
	})
	t.Run("waiting", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, obey, setup{})
		p.ask("lead", twoPayers).exits(3)
		p.run("cancel", "last").mentions("cancelled")
		p.expectStopped("last")
		p.world.expect("before-a", "before-b")
	})
	t.Run("waiting on a server", func(t *testing.T) {
		t.Parallel()
		p := newProject(t, obey, setup{})
		s := p.serve()
		id := s.expect(s.say("lead", twoPayers), "waiting").ID
		s.do("POST", "/api/runs/"+id+"/cancel", nil)
		s.expect(id, "cancelled")
		s.pending(0)
		p.expectStopped(id)
	})
}

func TestCancelOfOneSubagentLetsItsParentGoOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	s := p.serve()
	id := s.say("lead", plan(append(payer("a"), delegate("helper", round{use("visit", "held")}))))
	p.world.await("held")
	s.pending(1)
	for _, child := range p.children(id) {
		s.do("POST", "/api/runs/"+child+"/cancel", nil)
	}
	contains(t, s.expect(id, "completed").Output, "[Error: The subagent was stopped", ", Error: The subagent was stopped")
}
