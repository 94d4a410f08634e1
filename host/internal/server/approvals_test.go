package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"foundry/host/internal/testenv"
)

func TestAllowOnceRunsThatCallAndRecordsWhoDecided(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const call = `call pay {"amount":9007199254740993}`
	run := s.await(s.start(call, "conversationId", "c"), "waiting")
	s.serve("")
	approval := s.pending(run).has("tool", "pay", "input.amount", "9007199254740993", "version", "1", "kind", "call")
	equal(t, "payments", s.tallied.Load(), 0)

	s.named("desk-lead", "approve").decide(approval, "allow_once").is(200).has("status", "allowed", "version", "2", "decidedBy", "desk-lead")
	s.await(run, "completed").has("output", "pay 1")
	equal(t, "requests to the model", len(s.model.Requests()), 2)
	s.get("/api/events?category=approval").has("events.1.type", "approval.resolved", "events.1.data.decidedBy", "desk-lead")
	s.await(s.start(call, "conversationId", "c"), "waiting")
}

func TestTheModelIsToldWhyACallWasDenied(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	run := s.start("call pay")
	s.post("/api/approvals/"+s.pending(run).at("id"), object{"decision": "deny", "reason": "Over budget."}).is(200).has("status", "denied")
	contains(t, s.await(run, "completed").at("output"), "denied", "Over budget.")
	equal(t, "payments", s.tallied.Load(), 0)
}

func TestAStaleOrUnknownDecisionChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	path := "/api/approvals/" + s.pending(s.start("call pay")).at("id")
	for _, version := range []int{0, 2} {
		s.post(path, object{"decision": "allow_once", "expectedVersion": version}).is(409)
	}
	s.post(path, object{"decision": "yes"}).is(422)
	s.post("/api/approvals/apr_unknown", object{"decision": "allow_once"}).is(404)
	s.get(path).has("status", "pending", "version", "1")
	s.post(path, object{"decision": "deny", "expectedVersion": 1}).is(200)
}

func TestTheFirstOfConcurrentDecisionsWins(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	run := s.start("call pay")
	approval, decisions := s.pending(run), slices.Repeat([]string{"allow_once", "deny"}, 5)
	statuses := make([]int, len(decisions))
	var wg sync.WaitGroup
	for i, decision := range decisions {
		wg.Go(func() { statuses[i] = s.decide(approval, decision).status })
	}
	wg.Wait()
	equal(t, "statuses", slices.Sorted(slices.Values(statuses)), append([]int{200}, slices.Repeat([]int{409}, 9)...))
	winner := decisions[slices.Index(statuses, 200)]
	s.await(run, "completed")
	s.get("/api/approvals/"+approval.at("id")).has("decision", winner)
	equal(t, "payments", s.tallied.Load(), map[string]int64{"allow_once": 1}[winner])
}

func TestAllowAlwaysCoversOneToolInOneConversationUntilRevoked(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	run := s.start("call pay\ncall pay\ncall ship", "conversationId", "c")
	standing := s.decide(s.pending(run), "allow_always").is(200).at("id")
	s.decide(s.pending(run).has("tool", "ship"), "allow_once").is(200)
	s.await(run, "completed").has("output", "pay 1 | pay 2 | ship done")
	s.say(`call pay {"to":"another"}`, "conversationId", "c").has("output", "pay 3")
	s.await(s.start("call pay"), "waiting")
	equal(t, "standing", s.get("/api/approvals?standing=true").each("approvals", "id"), []string{standing})
	equal(t, "all", s.pages("/api/approvals?limit=1", "approvals", "tool"), []string{"pay", "ship", "pay"})

	s.do("DELETE /api/approvals/"+standing+"/standing", nil).is(204)
	s.do("DELETE /api/approvals/"+standing+"/standing", nil).is(404)
	s.get("/api/approvals/"+standing).has("version", "3")
	told := s.get("/api/events?category=approval").each("events", "type")
	equal(t, "the last event", told[len(told)-1], "approval.revoked")
	equal(t, "standing", s.get("/api/approvals?standing=true").each("approvals", "id"), nil)
	s.await(s.start("call pay", "conversationId", "c"), "waiting")
}

func TestAllowAlwaysEndsWithTheBuild(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk)
	refund := func() doc { return s.start(`call refund {"amount":500}`, "agent", "clerk", "conversationId", "c") }
	s.decide(s.pending(refund()), "allow_always").is(200)
	s.await(refund(), "completed")

	const customSection = "\x00\x03\x02v2"
	testenv.WriteFile(t, s.dir, "desk.wasm", string(testenv.GoPlugin(t, "./testdata/desk"))+customSection)
	s.serve(withDesk)
	s.await(refund(), "waiting")
}

func TestApprovalByPredicateByConfigAndAlways(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk+`approve = ["note"]`)
	start := func(message string) doc { return s.start(message, "agent", "clerk") }
	s.await(start(`call refund {"amount":100}`), "completed").has("output", "refunded 100")
	for _, call := range []string{`call refund {"amount":101}`, `call note {"text":"x"}`} {
		s.pending(start(call)).has("plugin", "desk", "canAllowAlways", "true")
	}
	contains(t, s.pending(start(`call refund {"amount":-1}`)).at("why"), "could not say")

	run := start("call close_account")
	approval := s.pending(run).has("canAllowAlways", "false")
	s.decide(approval, "allow_always").is(422)
	s.decide(approval, "allow_once").is(200)
	s.await(run, "completed").has("output", "closed")
}

func TestABatchWithOneApprovalKeepsEveryResultInOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	run := s.start("call tally\ncall pay\ncall tally")
	approval := s.pending(run)
	equal(t, "calls so far", s.tallied.Load(), 1)
	s.decide(approval, "allow_once").is(200)
	s.await(run, "completed").has("output", "tally 1 | pay 2 | tally 3")
}

func TestAnApprovalExpires(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[limits]\napproval_timeout = '50ms'")
	contains(t, s.say("call pay").at("output"), "expired")
	approval := s.get("/api/approvals?status=expired").sub("approvals.0")
	s.decide(approval, "allow_once").is(409)
	equal(t, "payments", s.tallied.Load(), 0)
}

func TestAGrantToAskPausesAtTheRealRequest(t *testing.T) {
	t.Parallel()
	received := make(chan string, 3)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- r.Header.Get("Authorization") + ", " + string(body)
		_, _ = io.WriteString(w, "thanks")
	}))
	defer shop.Close()
	s := newSite(t, withDesk+fmt.Sprintf("ask = [%[1]q]\nsecrets = { DESK_TOKEN = [%[1]q] }", shop.Listener.Addr()))
	post := func() doc {
		return s.start(fmt.Sprintf(`call post {"url":"%s/parcels?to=north"}`, shop.URL), "agent", "clerk")
	}

	run := post()
	approval := s.pending(run).has("kind", "request", "tool", "post")
	contains(t, approval.at("input"), "POST", "/parcels?to=north", "one parcel")
	s.get("/api/runs/"+run.at("id")).has("status", "running")
	equal(t, "requests so far", len(received), 0)
	s.decide(approval, "allow_always").is(422)
	s.decide(approval, "allow_once").is(200)
	s.await(run, "completed").has("output", "200 thanks")
	equal(t, "the request", <-received, "Bearer "+deskSecret+", one parcel")

	run = post()
	s.post("/api/approvals/"+s.pending(run).at("id"), object{"decision": "deny", "reason": "Not there."}).is(200)
	contains(t, s.await(run, "completed").at("output"), "Not there.")

	run = post()
	approval = s.pending(run)
	s.post("/api/runs/"+run.at("id")+"/cancel", nil).is(200)
	s.await(run, "cancelled")
	s.decide(approval, "allow_once").is(409)
	equal(t, "later requests", len(received), 0)
	lacks(t, approval.text+s.get("/api/events").text+s.stored(), deskSecret)
}
