package crashtest

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

const unknownOutcome = "interrupted, outcome unknown"

// killInside starts a run in the conversation "c", kills its server while the
// request for a key is unanswered, and returns the run's id.
func (p *project) killInside(script, key string) string {
	p.t.Helper()
	p.hold(key)
	s := p.serve()
	id := s.say("c", script)
	p.awaitContact(key)
	s.kill()
	return id
}

func TestCallWithEffectsIsNotRunAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killInside("pay:before pay:cut pay:after | tally:", "cut")

	s := p.serve()
	expectText(t, s.expectRun(id, "completed").Output,
		"pay before ok", unknownOutcome, `write the conversation state "cut"`, "POST ", "/pay/cut", "pay after ok", `{"after":1,"before":1,"cut":1}`)
	p.expect(map[string]int{"before": 1, "cut": 1, "after": 1})
	s.expectEvents(id, map[string]int{"run.started": 1, "run.resumed": 1, "model.started": 3, "tool.started": 4, "tool.failed": 1})
	s.expectGoesOn("c")
}

func TestRepeatOfAnInterruptedCallNeedsApproval(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killInside("pay:cut | pay:other pay:cut | pay:cut", "cut")

	s := p.serve()
	s.expectRun(id, "waiting")
	repeat := s.awaitApproval()
	expectText(t, repeat.Why, "same input was interrupted")
	p.expect(map[string]int{"cut": 1, "other": 1})

	// Once a repeat has succeeded the doubt is gone, and the next needs no approval.
	s.must(s.tryAllow(repeat))
	s.expectRun(id, "completed")
	p.expect(map[string]int{"cut": 3, "other": 1})
}

func TestRepeatInALaterRunNeedsApprovalToo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.killInside("pay:cut", "cut")

	s := p.serve()
	s.expectRun(s.say("c", "pay:cut"), "waiting")
	p.expect(map[string]int{"cut": 1})
}

func TestRepeatableCallRunsAgainUnderItsID(t *testing.T) {
	t.Parallel()
	for name, tool := range map[string]string{"read-only": "look", "idempotent": "put"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			id := p.killInside(tool+":before "+tool+":cut", "cut")

			s := p.serve()
			expectText(t, s.expectRun(id, "completed").Output, tool+" cut ok")
			if got := p.seen("cut"); len(got) != 2 || got[0] != got[1] || got[0].callID == "" {
				t.Errorf("want two requests with one call id, got %+v", got)
			}
			p.expect(map[string]int{"before": 1})
			s.expectEvents(id, map[string]int{"model.started": 2, "tool.completed": 2, "tool.failed": 0})
		})
	}
}

func TestIdempotentCallKeepsItsEffectsThroughTwoKills(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killInside("put:cut", "cut")

	// Under this grant the second attempt pauses before it has any effect of its own.
	p.configure("ask", "")
	s := p.serve()
	s.awaitApproval()
	s.kill()
	p.start("cancel", id).expectExit(0)

	failed := ofType(p.serve().events(id), "tool.failed")
	if len(failed) != 1 {
		t.Fatalf("want one failed call, got %d", len(failed))
	}
	expectText(t, failed[0].data.Error, unknownOutcome, "/put/cut")
}

func TestReplyCutShortIsAskedForAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const script = "pay:a"
	p.hold(script)
	s := p.serve()
	id := s.say("c", script)
	await(t, "the first words", func() bool { return len(ofType(s.events(id), "model.delta")) > 0 })
	s.kill()

	s = p.serve()
	if got := s.expectRun(id, "completed").Output; got != "pay a ok" {
		t.Errorf("the answer is %q", got)
	}
	requests := p.model.Requests()
	if len(requests) != 3 || !bytes.Equal(requests[0].Body, requests[1].Body) || bytes.Contains(requests[2].Body, []byte(halfSaid)) {
		t.Errorf("want the first of 3 requests repeated as it was, and the half reply forgotten; got %d, ending in %s", len(requests), requests[len(requests)-1].Body)
	}
	p.expect(map[string]int{"a": 1})
	s.expectEvents(id, map[string]int{"model.started": 3, "model.completed": 2})
}

func TestWaitingRunResumesAtItsCall(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const script = "pay:before refund:gated pay:after"
	s := p.serve()
	id, behind := s.say("c", script), s.say("c", "pay:behind")
	asked := s.awaitApproval()
	s.kill()

	s = p.serve()
	s.expectGoesOn("other")
	s.expectRun(id, "waiting")
	if got := s.awaitApproval(); got != asked {
		t.Errorf("the approval was %+v, and is now %+v", asked, got)
	}
	p.expect(map[string]int{script: 1, "before": 1, "gated": 0, "after": 0, "behind": 0})

	s.must(s.tryAllow(asked))
	s.expectRun(id, "completed")
	s.expectRun(behind, "completed")
	p.expect(map[string]int{script: 2, "before": 1, "gated": 1, "after": 1, "behind": 1})
	if got := p.seen("gated"); len(got) > 0 && got[0].callID != asked.CallID {
		t.Errorf("call %s was approved, and %s ran", asked.CallID, got[0].callID)
	}
}

func TestApprovalDoesNotCoverASecondAttempt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.hold("cut")
	s := p.serve()
	id := s.say("c", "refund:cut")
	s.must(s.tryAllow(s.awaitApproval()))
	p.awaitContact("cut")
	s.kill()

	expectText(t, p.serve().expectRun(id, "completed").Output, unknownOutcome)
	p.expect(map[string]int{"cut": 1})
}

func TestPausedRequestIsCancelledByTheCrash(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("ask", "")
	s := p.serve()
	id := s.say("c", "pay:asked")
	asked := s.awaitApproval()
	if status := s.run(id).Status; asked.Kind != "request" || status != "running" {
		t.Fatalf("the run is %s with %+v", status, asked)
	}
	s.kill()

	s = p.serve()
	if answer := s.expectRun(id, "completed").Output; !strings.Contains(answer, unknownOutcome) || strings.Contains(answer, "POST") {
		t.Errorf("want an interrupted call that had sent nothing, got %q", answer)
	}
	if s.get("/api/approvals/"+asked.ID, &asked); asked.Status != "cancelled" {
		t.Errorf("the approval is %s", asked.Status)
	}
	if err := s.tryAllow(asked); statusOf(err) != http.StatusConflict {
		t.Errorf("a late decision got %v", err)
	}
	p.expect(map[string]int{"asked": 0})
}

func TestRunStaysOnTheModuleThatItBeganWith(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killInside("look:cut | edition:", "cut")
	first := testenv.GoPlugin(t, "./testdata/ledger")
	testenv.WriteFile(t, p.dir, "ledger.wasm", bytes.ReplaceAll(first, []byte("ledger-edition-1"), []byte("ledger-edition-2")))

	s := p.serve()
	expectText(t, s.expectRun(id, "completed").Output, "ledger-edition-1")
	expectText(t, s.expectRun(s.say("c", "edition:"), "completed").Output, "ledger-edition-2")
}

func TestSubscriberCatchesUpWithNoNewRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const stuck = "3"
	p.hold(stuck)
	s := p.serve()
	r, err := s.trySay("audited", "c", "pay:a", "")
	s.must(err)
	s.expectRun(r.ID, "completed")
	p.awaitContact(stuck)
	s.kill()

	p.auditSubscriber(p.serve().events(r.ID))
	p.expect(map[string]int{stuck: 2})
}

func TestCancelOfAnOrphanOutlivesAnotherKill(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// The model never ends its reply, so whichever server has the run, only the cancel can end it.
	const script = "pay:never"
	id := p.killInside(script, script)
	p.hold(script)
	s := p.serve()
	s.must(s.try("/api/runs/"+id+"/cancel", "", map[string]string{}, nil))
	s.kill()

	s = p.serve()
	s.expectRun(id, "cancelled")
	s.expectEvents(id, map[string]int{"tool.started": 0})
	s.expectGoesOn("c")
}

// BenchmarkTakeUp reports the time from starting a server, at once after a kill,
// until the last of twenty orphaned runs is back in its call. The lease is most of it.
func BenchmarkTakeUp(b *testing.B) {
	keys := strings.Split("abcdefghijklmnopqrst", "")
	var total, worst time.Duration
	for b.Loop() {
		p := newProject(b)
		s := p.serve()
		for _, key := range keys {
			p.hold(key)
			s.say(key, "look:"+key)
		}
		looks := func() int { return len(p.matching(func(c contact) bool { return c.kind == "look" })) }
		await(b, "the calls", func() bool { return looks() == len(keys) })
		s.kill()

		start := time.Now()
		s = p.launch()
		await(b, "the calls again", func() bool { return looks() == 2*len(keys) })
		took := time.Since(start)
		total, worst = total+took, max(worst, took)
		s.kill()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()/float64(b.N), "s/take-up")
	b.ReportMetric(worst.Seconds(), "s/worst")
}
