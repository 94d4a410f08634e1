package crashtest

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

const unknownOutcome = "interrupted, outcome unknown"

// killInside starts a run in the conversation "c", kills its server while the
// request for a key is unanswered, and returns the run's id.
func killInside(p *rig.Project, script, key string) string {
	p.T.Helper()
	p.Hold(key)
	s := p.Serve()
	id := s.Say("c", script)
	p.AwaitContact(key)
	s.Kill()
	return id
}

func TestCallWithEffectsIsNotRunAgain(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killInside(p, "pay:before pay:cut pay:after | tally:", "cut")

	s := p.Serve()
	rig.ExpectText(t, s.ExpectRun(id, "completed").Output,
		"pay before ok", unknownOutcome, `write the conversation state "cut"`, "POST ", "/pay/cut", "pay after ok", `{"after":1,"before":1,"cut":1}`)
	p.Expect(map[string]int{"before": 1, "cut": 1, "after": 1})
	s.ExpectEvents(id, map[string]int{"run.started": 1, "run.resumed": 1, "model.started": 3, "tool.started": 4, "tool.failed": 1})
	s.ExpectGoesOn("c")
}

func TestRepeatOfAnInterruptedCallNeedsApproval(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killInside(p, "pay:cut | pay:other pay:cut | pay:cut", "cut")

	s := p.Serve()
	s.ExpectRun(id, "waiting")
	repeat := s.AwaitApproval()
	rig.ExpectText(t, repeat.Why, "same input was interrupted")
	p.Expect(map[string]int{"cut": 1, "other": 1})

	// Once a repeat has succeeded the doubt is gone, and the next needs no approval.
	s.Must(s.TryAllow(repeat))
	s.ExpectRun(id, "completed")
	p.Expect(map[string]int{"cut": 3, "other": 1})
}

func TestRepeatInALaterRunNeedsApprovalToo(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	killInside(p, "pay:cut", "cut")

	s := p.Serve()
	s.ExpectRun(s.Say("c", "pay:cut"), "waiting")
	p.Expect(map[string]int{"cut": 1})
}

func TestRepeatableCallRunsAgainUnderItsID(t *testing.T) {
	t.Parallel()
	for name, tool := range map[string]string{"read-only": "look", "idempotent": "put"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.NewProject(t)
			id := killInside(p, tool+":before "+tool+":cut", "cut")

			s := p.Serve()
			rig.ExpectText(t, s.ExpectRun(id, "completed").Output, tool+" cut ok")
			if got := p.Seen("cut"); len(got) != 2 || got[0] != got[1] || got[0].CallID == "" {
				t.Errorf("want two requests with one call id, got %+v", got)
			}
			p.Expect(map[string]int{"before": 1})
			s.ExpectEvents(id, map[string]int{"model.started": 2, "tool.completed": 2, "tool.failed": 0})
		})
	}
}

func TestIdempotentCallKeepsItsEffectsThroughTwoKills(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killInside(p, "put:cut", "cut")

	// Under this grant the second attempt pauses before it has any effect of its own.
	p.Configure("ask", "")
	s := p.Serve()
	s.AwaitApproval()
	s.Kill()
	p.Start("cancel", id).ExpectExit(0)

	failed := rig.OfType(p.Serve().Events(id), "tool.failed")
	if len(failed) != 1 {
		t.Fatalf("want one failed call, got %d", len(failed))
	}
	rig.ExpectText(t, failed[0].Fields.Error, unknownOutcome, "/put/cut")
}

func TestReplyCutShortIsAskedForAgain(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	const script = "pay:a"
	p.Hold(script)
	s := p.Serve()
	id := s.Say("c", script)
	rig.Await(t, "the first words", func() bool { return len(rig.OfType(s.Events(id), "model.delta")) > 0 })
	s.Kill()

	s = p.Serve()
	if got := s.ExpectRun(id, "completed").Output; got != "pay a ok" {
		t.Errorf("the answer is %q", got)
	}
	requests := p.Model.Requests()
	if len(requests) != 3 || !bytes.Equal(requests[0].Body, requests[1].Body) || bytes.Contains(requests[2].Body, []byte(rig.HalfSaid)) {
		t.Errorf("want the first of 3 requests repeated as it was, and the half reply forgotten; got %d, ending in %s", len(requests), requests[len(requests)-1].Body)
	}
	p.Expect(map[string]int{"a": 1})
	s.ExpectEvents(id, map[string]int{"model.started": 3, "model.completed": 2})
}

func TestWaitingRunResumesAtItsCall(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	const script = "pay:before refund:gated pay:after"
	s := p.Serve()
	id, behind := s.Say("c", script), s.Say("c", "pay:behind")
	asked := s.AwaitApproval()
	s.Kill()

	s = p.Serve()
	s.ExpectGoesOn("other")
	s.ExpectRun(id, "waiting")
	if got := s.AwaitApproval(); got != asked {
		t.Errorf("the approval was %+v, and is now %+v", asked, got)
	}
	p.Expect(map[string]int{script: 1, "before": 1, "gated": 0, "after": 0, "behind": 0})

	s.Must(s.TryAllow(asked))
	s.ExpectRun(id, "completed")
	s.ExpectRun(behind, "completed")
	p.Expect(map[string]int{script: 2, "before": 1, "gated": 1, "after": 1, "behind": 1})
	if got := p.Seen("gated"); len(got) > 0 && got[0].CallID != asked.CallID {
		t.Errorf("call %s was approved, and %s ran", asked.CallID, got[0].CallID)
	}
}

func TestApprovalDoesNotCoverASecondAttempt(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Hold("cut")
	s := p.Serve()
	id := s.Say("c", "refund:cut")
	s.Must(s.TryAllow(s.AwaitApproval()))
	p.AwaitContact("cut")
	s.Kill()

	rig.ExpectText(t, p.Serve().ExpectRun(id, "completed").Output, unknownOutcome)
	p.Expect(map[string]int{"cut": 1})
}

func TestPausedRequestIsCancelledByTheCrash(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Configure("ask", "")
	s := p.Serve()
	id := s.Say("c", "pay:asked")
	asked := s.AwaitApproval()
	if status := s.Run(id).Status; asked.Kind != "request" || status != "running" {
		t.Fatalf("the run is %s with %+v", status, asked)
	}
	s.Kill()

	s = p.Serve()
	if answer := s.ExpectRun(id, "completed").Output; !strings.Contains(answer, unknownOutcome) || strings.Contains(answer, "POST") {
		t.Errorf("want an interrupted call that had sent nothing, got %q", answer)
	}
	if s.Get("/api/approvals/"+asked.ID, &asked); asked.Status != "cancelled" {
		t.Errorf("the approval is %s", asked.Status)
	}
	if err := s.TryAllow(asked); rig.StatusOf(err) != http.StatusConflict {
		t.Errorf("a late decision got %v", err)
	}
	p.Expect(map[string]int{"asked": 0})
}

func TestRunStaysOnTheModuleThatItBeganWith(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killInside(p, "look:cut | edition:", "cut")
	first := rig.Ledger(t)
	testenv.WriteFile(t, p.Dir, "ledger.wasm", bytes.ReplaceAll(first, []byte("ledger-edition-1"), []byte("ledger-edition-2")))

	s := p.Serve()
	rig.ExpectText(t, s.ExpectRun(id, "completed").Output, "ledger-edition-1")
	rig.ExpectText(t, s.ExpectRun(s.Say("c", "edition:"), "completed").Output, "ledger-edition-2")
}

func TestSubscriberCatchesUpWithNoNewRun(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	const stuck = "3"
	p.Hold(stuck)
	s := p.Serve()
	r, err := s.TrySay("audited", "c", "pay:a", "")
	s.Must(err)
	s.ExpectRun(r.ID, "completed")
	p.AwaitContact(stuck)
	s.Kill()

	p.AuditSubscriber(p.Serve().Events(r.ID))
	p.Expect(map[string]int{stuck: 2})
}

func TestCancelOfAnOrphanOutlivesAnotherKill(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	// The model never ends its reply, so whichever server has the run, only the cancel can end it.
	const script = "pay:never"
	id := killInside(p, script, script)
	p.Hold(script)
	s := p.Serve()
	s.Must(s.Try("/api/runs/"+id+"/cancel", "", map[string]string{}, nil))
	s.Kill()

	s = p.Serve()
	s.ExpectRun(id, "cancelled")
	s.ExpectEvents(id, map[string]int{"tool.started": 0})
	s.ExpectGoesOn("c")
}

// BenchmarkTakeUp reports the time from starting a server, at once after a kill,
// until the last of twenty orphaned runs is back in its call. The lease is most of it.
func BenchmarkTakeUp(b *testing.B) {
	keys := strings.Split("abcdefghijklmnopqrst", "")
	var total, worst time.Duration
	for b.Loop() {
		p := rig.NewProject(b)
		s := p.Serve()
		for _, key := range keys {
			p.Hold(key)
			s.Say(key, "look:"+key)
		}
		looks := func() int { return len(p.Matching(func(c rig.Contact) bool { return c.Kind == "look" })) }
		rig.Await(b, "the calls", func() bool { return looks() == len(keys) })
		s.Kill()

		start := time.Now()
		s = p.Launch()
		rig.Await(b, "the calls again", func() bool { return looks() == 2*len(keys) })
		took := time.Since(start)
		total, worst = total+took, max(worst, took)
		s.Kill()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()/float64(b.N), "s/take-up")
	b.ReportMetric(worst.Seconds(), "s/worst")
}
