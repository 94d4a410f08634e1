package server_test

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/mcp/mcptest"
)

func (c client) mcp(user mcptest.User) *mcptest.Client {
	c.t.Helper()
	return mcptest.OverHTTP(c.t, c.url+"/api/mcp", c.token, user)
}

const hostTools = "foundry_compare_runs foundry_conversation_cues foundry_conversation_status foundry_run_summary foundry_run_trace foundry_wait"

var runInText = regexp.MustCompile(`run_\w+`)

func TestMCPOffersEachTokenWhatItCouldReachElsewhere(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk+"[plugins.twin]\nsource = \"desk.wasm\"\n")
	limited := s.as(s.post("/api/owner-tokens", object{"owner": "ann", "agents": []string{"other"}}).is(201).at("token"))

	equal(t, "a reader's", s.named("reader", "read").mcp(nil).Tools(), hostTools)
	equal(t, "a limited owner's", limited.mcp(nil).Tools(), "ask_other "+hostTools)
	runner := s.named("runner", "run").mcp(nil)
	contains(t, runner.Tools(), "ask_clerk ask_default")
	lacks(t, runner.Tools(), "refund")
	contains(t, s.mcp(nil).Tools(), "ask_default", "desk_refund", "twin_refund")

	contains(t, runner.Call(t.Context(), "desk_refund", `{"amount":1}`), "refused: ", "unknown tool")
	contains(t, limited.mcp(nil).Call(t.Context(), "ask_default", `{"message":"Hi."}`), "refused: ", "unknown tool")
	equal(t, "runs", len(s.get("/api/runs").each("runs", "id")), 0)
}

func TestMCPKeepsOwnersApart(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ann, bob := s.owner("ann").mcp(nil), s.owner("bob").mcp(nil)

	answer, conversation, _ := strings.Cut(ann.Call(t.Context(), "ask_default", `{"message":"call whoami"}`), "\nconversationId: ")
	contains(t, answer, "owner=ann")
	again := `{"message":"More.","conversationId":"` + conversation + `"}`
	wait := `{"runId":"` + s.get("/api/runs").at("runs.0.id") + `"}`

	equal(t, "another's conversation", bob.Call(t.Context(), "ask_default", again), "error: there is no such conversation")
	equal(t, "another's run", bob.Call(t.Context(), "foundry_wait", wait), "error: there is no such run")
	contains(t, ann.Call(t.Context(), "foundry_wait", wait), "owner=ann")
	contains(t, ann.Call(t.Context(), "ask_default", again), "Heard: More.", conversation)
}

func TestMCPPutsAnApprovalOnlyToThoseWhoMayDecide(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const pay = `{"message":"call pay"}`
	runner := s.named("runner", "run").mcp(func(string) bool {
		t.Error("a token without the role approve was asked")
		return true
	})

	waiting := runner.Call(t.Context(), "ask_default", pay)
	contains(t, waiting, "error: pay needs a person's approval", "POST /api/approvals/apr_")
	id := runInText.FindString(waiting)
	approval := s.pending(s.get("/api/runs/" + id))
	forged := s.named("forger", "run").with("Mcp-Protocol-Version", "2025-11-25").post("/api/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{
		"name": "ask_default", "requestState": id + " " + approval.at("id"),
		"inputResponses": object{approval.at("id"): object{"action": "accept", "content": object{"allow": true}}},
	}})
	contains(t, forged.text, "may not decide")
	equal(t, "payments", s.tallied.Load(), 0)
	s.decide(approval, "allow_once").is(200)
	contains(t, runner.Call(t.Context(), "foundry_wait", `{"runId":"`+id+`"}`), "pay 1")

	contains(t, s.mcp(func(string) bool { return false }).Call(t.Context(), "ask_default", pay), "was denied")
	contains(t, s.mcp(func(question string) bool { return strings.HasPrefix(question, "pay ") }).Call(t.Context(), "ask_default", pay), "pay 2")
	equal(t, "runs", len(s.get("/api/runs").each("runs", "id")), 3)
}

func TestHangingUpOnAnMCPCallCancelsItsRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ctx, hangUp := context.WithCancel(t.Context())
	go func() {
		<-s.held
		hangUp()
	}()
	s.mcp(nil).Call(ctx, "ask_default", `{"message":"call hold"}`)
	s.await(s.get("/api/runs").sub("runs.0"), "cancelled")
}
