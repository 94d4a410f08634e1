package main_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"foundry/host/internal/lens"
)

func TestEachLensGivesTheSameDataOnEverySurface(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	args := []string{"kit.wasm", "--conversation", "c", "--lenses", "--yes", "--json"}
	_, first := p.try(args, `add {"a":1,"b":2}`, `pay {"to":"ann"}`, `fail {"text":"no"}`, `add {"a":"one"}`)
	last := first.endsWith("run.completed")
	runID := `{"runId":"` + last.RunID + `"}`
	agentSaw, _ := p.try(args, "run_trace "+runID, "run_summary "+runID, "conversation_status", "conversation_cues")

	server := p.startServer("serve", "kit.wasm")
	client, _ := p.startMCP(nil, "kit.wasm")
	chat := p.onTerminal(append([]string{"run"}, args...)...)
	same := func(what, got, want string) {
		t.Helper()
		equal(t, what, decode[any](t, got), decode[any](t, want))
	}
	printed := map[string]string{}
	for _, l := range []struct{ command, arg, route, tool, input, agent string }{
		{"trace", last.RunID, "runs/" + last.RunID + "/trace", "run_trace", runID, agentSaw[0]},
		{"summary", last.RunID, "runs/" + last.RunID + "/summary", "run_summary", runID, agentSaw[1]},
		{"status", "", "conversations/c/observability", "conversation_status", `{"conversationId":"c"}`, ""},
		{"cues", "", "conversations/c/cues", "conversation_cues", `{"conversationId":"c"}`, ""},
	} {
		want := strings.TrimSpace(p.run(l.command, cmp.Or(l.arg, "c"), "--json").exits(0).stdout)
		same(l.command+" by the API", server.expect(200, "GET /api/"+l.route, ""), want)
		same(l.command+" by MCP", client.Call(t.Context(), "foundry_"+l.tool, l.input), want)
		chat.answer("> ", "/"+l.command+" "+l.arg+enter)
		chat.await(want)
		if printed[l.command] = want; l.agent != "" {
			same(l.command+" to the agent", l.agent, want)
		}
	}
	same("the last event's summary", string(decode[struct{ Summary json.RawMessage }](t, last.Data).Summary), printed["summary"])
	// The agent looked while its own run was open.
	during, after := decode[lens.Overview](t, agentSaw[2]), decode[lens.Overview](t, printed["status"])
	equal(t, "the earlier run to the agent", during.Runs[1:], after.Runs[1:])
	equal(t, "the agent's cue", decode[lens.CueLedger](t, agentSaw[3]).Cues[0].Progress.RunID, after.Latest.RunID)

	compared := p.run("compare", last.RunID, "last", "--json", "--calls", "pay").exits(0).stdout
	same("compare by the API", server.expect(200, "GET /api/compare?calls=pay&left="+last.RunID+"&right="+after.Latest.RunID, ""), compared)
	same("compare by MCP", client.Call(t.Context(), "foundry_compare_runs", `{"calls":["pay"],"left":"`+last.RunID+`","right":"`+after.Latest.RunID+`"}`), compared)

	p.run("summary", last.RunID).exits(0).prints("20 in, 10 out", "not measured: a model has no price", "3 allowed, 1 denied (1 invalid), 1 sent for approval, 0 unclassified")
	p.run("trace", last.RunID).exits(0).prints("approval allowed", "invalid")
	p.run("status").exits(0).prints("2: 0 active, 2 completed", "nothing")
	p.run("cues", "last").exits(0).prints("user: Send a message.")
	p.run("compare", last.RunID, "last", "--calls", "pay").exits(0).prints("left: an invariant failed in the right run", "none: it was not measured for both runs")
	p.run("status", "none").exits(2).notes("no conversation")
}
