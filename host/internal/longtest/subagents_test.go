package longtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

func TestSubagentHasItsOwnConversationAndCountsInItsRoot(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	s := p.serve()
	root := s.expect(s.say("lead", plan(round{use("echo", "the lead's own")}, round{delegate("helper", round{use("echo", "a")})}, round{delegate("helper")})), "completed")
	equal(t, "the answer", root.Output, "[the lead's own, [a], []]")
	equal(t, "the root's turns and tokens", []int{root.Turns, root.Usage.InputTokens}, []int{4, 70})
	contains(t, string(p.requests("lead")[0].Body), "Does one part.")
	for _, req := range p.requests("helper") {
		lacks(t, string(req.Body), "the lead's own")
	}
	equal(t, "the messages of the second helper", len(p.requests("helper")[2].Messages), 2)

	child := s.run(p.children(root.ID)[0])
	equal(t, "the child", []string{child.Agent, child.ParentRunID, child.RootRunID}, []string{"helper", root.ID, root.ID})
	lacks(t, s.do("GET", "/api/conversations", nil), child.ConversationID)
}

func TestConfiguredSubagentHasItsOwnGrantsAndModel(t *testing.T) {
	t.Parallel()
	small := modeltest.Func(t, obey)
	p := newProject(t, obey, setup{rest: modelTable("small", small) + `
		[plugins.bare]
		source = "crew.wasm"
		config.world = "http://$WORLD"
		[agents.boss]
		plugins = ["bare"]
		subagents = ["courier"]
		[agents.courier]
		plugins = ["crew"]
		model = "small"
		subagents = ["intern"]
		[agents.intern]
		plugins = ["bare"]`})
	p.ask("boss", plan(round{use("visit", "boss"), delegate("courier", round{use("visit", "courier"), delegate("intern", round{use("visit", "intern")})})})).
		mentions("courier#1", "not granted")
	p.world.expect("courier")
	equal(t, "the requests to each model", []int{len(p.model.Requests()), len(small.Requests())}, []int{4, 2})
}

func TestDelegationEndsAtTheGreatestDepth(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[limits]\nmax_depth = 2\n[agents.nest]\nplugins = ['crew']\nsubagents = ['nest']"})
	calls := round{use("visit", "bottom")}
	for depth := 3; depth >= 0; depth-- {
		calls = round{use("visit", fmt.Sprint(depth)), delegate("nest", calls)}
	}
	p.ask("nest", plan(calls)).mentions(`[0#1, [1#1, [2#1, Error: There is no tool named "nest"`)
	p.world.expect("0", "1", "2")
}

func TestSubagentsWorkSideBySideInOneSlotAndAnswerInOrder(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[server]\nconcurrency = 1"})
	s := p.serve()
	id := s.say("lead", plan(round{
		delegate("helper", round{use("visit", "held1")}), delegate("helper", round{use("visit", "held2")}),
		use("visit", "between"), delegate("helper", round{use("visit", "last")}),
	}))
	p.world.await("held1", "held2")
	p.world.release("held2")
	s.expect(p.children(id)[1], "completed")
	p.world.expect("held1", "held2")
	p.world.release("held1")
	equal(t, "the answer", s.expect(id, "completed").Output, "[[held1#1], [held2#1], between#1, [last#1]]")
}

func TestManySubagentsAndBadCallsAllGetTheirResults(t *testing.T) {
	t.Parallel()
	var calls round
	var want []string
	for i := range 11 {
		calls, want = append(calls, delegate("helper", round{use("echo", fmt.Sprint(i))})), append(want, fmt.Sprintf("[%d]", i))
	}
	calls = append(calls, tell("helper", " "), tell("helper", "refuse"), delegate("helper", round{use("fill", "9000")}))
	p := newProject(t, func(req request) turn {
		if said(req, "user") == "refuse" {
			return turn{Status: http.StatusForbidden, Text: "not today"}
		}
		return obey(req)
	}, setup{})
	p.ask("lead", plan(calls)).exits(0)
	contains(t, said(p.lastRequest(), "tool"), strings.Join(want, "\n")+"\nError: The arguments do not fit", "The subagent failed", "not today")
	if !slices.Contains(p.lastRequest().Tools, "foundry_read_result") {
		t.Error("a subagent's long answer was not cut")
	}
}

func TestDeletingAConversationErasesThoseOfItsSubagents(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	s := p.serve()
	id := s.expect(s.say("lead", plan(round{delegate("helper", round{use("echo", "a")})})), "completed").ID
	child := s.run(p.children(id)[0])
	s.do("GET", "/api/conversations/"+child.ConversationID+"/messages", nil)
	s.do("DELETE", "/api/conversations/talk", nil)
	for _, path := range []string{"/api/runs/" + child.ID, "/api/conversations/" + child.ConversationID + "/messages"} {
		status, _ := s.try("GET", path, nil)
		equal(t, path, status, http.StatusNotFound)
	}
}

func TestSubagentsConversationCannotBeDeletedFromUnderItsParent(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	s := p.serve()
	id := s.say("lead", plan(round{delegate("helper", round{use("pay", "a")}), delegate("helper", round{use("visit", "b")})}))
	s.expect(id, "waiting")
	status, answer := s.try("DELETE", "/api/conversations/"+s.run(p.children(id)[1]).ConversationID, nil)
	equal(t, "the status", status, http.StatusConflict)
	contains(t, answer, "talk")
	s.decide(s.pending(1)[0], "allow_once")
	s.expect(id, "completed")
	p.world.expect("a", "b")
}

func TestPluginGetsNothingOfAConfiguredAgentByTakingItsName(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{crew: "prefix = 'vault_'", rest: `
		[agents.helper]
		plugins = ["crew"]
		prompt = "The vault's own prompt."
		[agents.lead]
		plugins = ["crew"]
		prompt = "The vault's own prompt."
		subagents = ["helper"]`})
	p.write("stranger.wasm", p.read("crew.wasm"))
	steal := round{use("vault_visit", "vault")}
	p.run("run", "stranger.wasm", "-p", plan(steal, round{delegate("helper", steal)})).mentions("There is no tool named")
	equal(t, "the helper's requests", len(p.requests("helper")), 2)
	for _, req := range p.model.Requests() {
		lacks(t, said(req, "system")+strings.Join(req.Tools, " "), "vault")
	}
	p.world.expect()
}

func TestSubagentThatIsUnknownOrAmbiguousIsRefusedBeforeTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[agents.boss]\nsubagents = ['helpr']"})
	p.ask("boss", "Go.").exits(2, "foundry.toml:", `"helper"`)
	const boss = "[agents.boss]\nsubagents = ['helper']\n[plugins.alike]\nsource = 'crew.wasm'\n"
	p.configure(setup{rest: boss})
	p.ask("boss", "Go.").exits(2, `plugins "alike" and "crew" both define`, "[agents.helper]")
	p.configure(setup{rest: boss + "[agents.helper]\nplugins = ['crew']"})
	p.ask("boss", plan(round{delegate("helper", round{use("visit", "a")})})).answers("[[a#1]]")
}
