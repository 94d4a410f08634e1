package server_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

func (c client) lens(run doc, name string) doc {
	return c.get("/api/runs/" + run.at("id") + "/" + name)
}

// lenses returns all that every lens says of a conversation and its runs.
func (c client) lenses(conversation string) string {
	status := c.get("/api/conversations/" + conversation + "/observability")
	all := status.text + c.get("/api/conversations/"+conversation+"/cues").text
	for _, id := range status.each("runs", "runId") {
		all += c.get("/api/runs/"+id+"/trace").text + c.get("/api/runs/"+id+"/summary").text + c.get("/api/compare?left="+id+"&right="+status.at("latestRun.runId")).text
	}
	return all
}

// waitsFor returns the cues of the conversation "c", once its progress has this owner.
func (c client) waitsFor(owner string) (cues doc) {
	c.t.Helper()
	eventually(c.t, "progress that is with "+owner, func() bool {
		cues = c.get("/api/conversations/c/cues")
		return cues.at("cues.0.progress.owner") == owner && c.get("/api/conversations/c/observability").at("progress") == cues.at("cues.0.progress")
	})
	return cues
}

func TestLensesFollowWhoHoldsUpAConversation(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[agents.lead]\nsubagents = [\"other\"]")
	start := func(message string) doc { return s.start(message, "agent", "lead", "conversationId", "c") }

	hanging, queued := start("hang"), start(`call other {"message":"call hold\ncall pay"}`)
	s.waitsFor("provider").has("cues.0.actor", "provider", "cues.0.progress.model", "openai/fake", "cues.0.blocked", "false",
		"cues.1.progress.owner", "queue", "cues.1.progress.runId", queued.at("id"))
	s.get("/api/conversations/c/observability").has("counts.active", "2", "latestRun.runId", queued.at("id"), "progress.runId", hanging.at("id"))
	s.do(s.waitsFor("provider").at("cues.0.controls.1.route"), nil).is(200)

	<-s.held
	s.waitsFor("tool").has("cues.0.agent", "other", "cues.0.progress.tool", "hold", "cues.1.actor", "subagent", "cues.1.agent", "lead")
	s.release <- struct{}{}
	cue := s.waitsFor("approval").sub("cues.0").has("actor", "approver", "blocked", "true", "progress.tool", "pay", "evidence.0", "approval.resolved")
	child := "/api/runs/" + cue.at("progress.runId")
	s.get(child+"/trace").has("calls.0.outcome", "completed", "calls.1.tool", "pay", "calls.1.outcome", "open", "calls.1.approval", "pending")
	s.lens(queued, "summary").has("latency.totalMs", "", "notMeasured.totalMs", "the run is not over")
	s.do(cue.at("controls.0.route"), object{"decision": "allow_once"}).is(200)

	s.waitsFor("nothing").has("cues.0.actor", "user")
	s.get("/api/conversations/c/observability").has("counts", `{"recent":3,"active":0,"completed":2,"failed":0,"cancelled":1,"subagents":1}`)
	s.lens(queued, "trace").has("total", "1", "calls.0.subagentRunId", cue.at("progress.runId"))
	s.lens(queued, "summary").has("subagents", "1", "calls.total", "3", "enforcement.allowed", "3", "enforcement.sentForApproval", "1", "usage.inputTokens", "40")
	s.get(child+"/summary").has("enforcement.allowed", "2", "enforcement.sentForApproval", "1")
	s.lens(hanging, "summary").has("usage", "", "notMeasured.usage", "a model request reported no usage")
}

func TestARetryOwnsTheProgressUntilItIsDue(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, modeltest.Raw(t, modeltest.Response{Status: 429, Headers: map[string]string{"Retry-After": "50"}, Body: `{"error":{"message":"Slow down."}}`}), "")
	s.start("Hi.", "conversationId", "c")
	cue := s.waitsFor("retry").sub("cues.0").has("progress.attempt", "2")
	equal(t, "says when", cue.at("progress.until") > cue.at("progress.since"), true)
}

func TestTheReceiptIsOfOneRunAndClassifiesEachRefusal(t *testing.T) {
	t.Parallel()
	shop := httptest.NewServer(http.NotFoundHandler())
	defer shop.Close()
	s := newSite(t, withDesk+"ask = [\""+strings.TrimPrefix(shop.URL, "http://")+"\"]\nsecrets = { DESK_TOKEN = [\""+strings.TrimPrefix(shop.URL, "http://")+"\"] }")
	ungranted := httptest.NewServer(http.NotFoundHandler())
	defer ungranted.Close()
	s.say("call tally", "agent", "clerk", "conversationId", "c")

	run := s.start(strings.Join([]string{
		"call tally", "call pay", "call ship", `call refund {"amount":"all"}`, "call made_up_name",
		`call post {"url":"` + ungranted.URL + `"}`, `call post {"url":"` + shop.URL + `"}`,
	}, "\n"), "conversationId", "c")
	for _, decision := range []string{"allow_once", "deny", "deny"} {
		s.decide(s.pending(run), decision).is(200)
	}
	s.await(run, "completed")

	s.lens(run, "summary").has("enforcement", `{"allowed":4,"denied":{"approval":2,"invalid":2,"net":1},"sentForApproval":3,"unclassified":0}`,
		"calls.byTool.0", `{"tool":"post","calls":2,"failed":2}`, "requests.total", "2", "usage.outputTokens", "10",
		"cost", "", "notMeasured", `{"cost":"a model has no price"}`)
	trace := s.lens(run, "trace").has("status", "completed", "calls.2.denial", "approval", "calls.2.durationMs", "", "calls.5.refusals", "1")
	equal(t, "tools", trace.each("calls", "tool"), []string{"tally", "pay", "ship", "refund", "(unknown)", "post", "post"})
	equal(t, "outcomes", trace.each("calls", "outcome"), []string{"completed", "completed", "denied", "invalid", "invalid", "error", "error"})
	lacks(t, s.lenses("c"), "made_up_name", "127.0.0.1")
}

func TestAnApprovalThatRanOutIsAClassOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[limits]\napproval_timeout = \"1ms\"")
	s.lens(s.say("call pay"), "summary").has("enforcement", `{"allowed":0,"denied":{"expired":1},"sentForApproval":1,"unclassified":0}`)
}

func TestAnAgentSeesOnlyItsOwnConversationAndOnlyIfItIsLet(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[agents.aware]\nlenses = true\nsubagents = [\"other\"]")
	elsewhere := s.say("call run_trace")
	contains(t, elsewhere.at("output"), "There is no tool named")
	ask := func(line string) doc {
		return doc{t, s.say(line, "agent", "aware", "conversationId", "c").at("output")}
	}

	ask(`call other {"message":"call tally"}`)
	status := ask("call conversation_status").has("conversationId", "c", "counts.recent", "3", "progress.tool", "conversation_status")
	ask(`call run_trace {"runId":"`+status.at("runs.1.runId")+`"}`).has("agent", "other", "calls.0.tool", "tally")
	equal(t, "another conversation's run", ask(`call run_summary {"runId":"`+elsewhere.at("id")+`"}`).text, ask(`call run_summary {"runId":"run_none"}`).text)
	contains(t, ask(`call conversation_cues {"conversationId":"`+elsewhere.at("conversationId")+`"}`).text, "do not fit the schema")
}

func TestMCPLensesKeepOwnersApart(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ann, bob := s.owner("ann"), s.owner("bob")
	run, own := ann.say("Hi."), bob.say("Hi.")
	for tool, input := range map[string]string{
		"run_trace": `{"runId":"$run"}`, "run_summary": `{"runId":"$run"}`, "compare_runs": `{"left":"$own","right":"$run"}`,
		"conversation_status": `{"conversationId":"$conversation"}`, "conversation_cues": `{"conversationId":"$conversation"}`,
	} {
		call := func(c client, own doc) string {
			return c.mcp(nil).Call(t.Context(), "foundry_"+tool, fixture{"$run": run.at("id"), "$own": own.at("id"), "$conversation": run.at("conversationId")}.fill(input))
		}
		contains(t, call(ann, run), run.at("conversationId"))
		contains(t, call(bob, own), "error: there is no such")
	}
}

func TestCompareNamesOnlyTheWinnersThatItCanStandBy(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	clean, clumsy := s.say("call whoami\ncall tally"), s.say("call whoami\ncall nothing\ncall tally")
	stopped := s.start("hang")
	s.post("/api/runs/"+stopped.at("id")+"/cancel", nil).is(200)
	s.await(stopped, "cancelled")
	compare := func(left, right doc, more string) reply {
		return s.do("GET /api/compare?left="+left.at("id")+"&right="+right.at("id")+more, nil)
	}

	c := compare(clean, clumsy, "").is(200).has("quality.winner", "left", "quality.right", "1", "cost.winner", "none", "cost.left", "", "cost.why", "it was not measured for both runs")
	equal(t, "changes", c.each("steps.rows", "change"), []string{"changed", "same", "same", "right", "changed", "changed"})
	c.has("steps.rows.0.differs", `["input"]`, "steps.rows.4.differs", `["output"]`, "steps.same", "false")
	compare(clean, clean, "").is(200).has("steps.same", "true", "quality.winner", "tie", "latency.winner", "tie")

	compare(clean, clumsy, "&leftScore=0.2&rightScore=0.9").is(200).has("quality.winner", "right")
	compare(clean, clumsy, "&rightScore=0.9").is(200).has("quality.winner", "none")
	compare(clean, clumsy, "&leftScore=9&rightScore=1&says=no+tool&calls=tally").is(200).has("left.eligible", "false", "quality.winner", "right")
	compare(clean, clumsy, "&avoids=tally").is(200).has("quality.winner", "none", "latency.winner", "none")
	if c := compare(stopped, clumsy, "").is(200).has("quality.winner", "right"); c.at("latency.winner") == "left" {
		t.Errorf("a cancelled run won: %s", c.text)
	}
	for _, bad := range []string{"&leftScore=good", "&leftScore=NaN", strings.Repeat("&says=a", 21)} {
		compare(clean, clumsy, bad).is(422)
	}
}
