package longtest

import (
	"net/http"
	"testing"

	"foundry/host/internal/model/modeltest"
)

func (p *project) replays(titles ...string) {
	p.t.Helper()
	p.run("replay", "last").mentions("identical")
	p.run("replay", "last", "--steps").mentions(titles...)
}

func TestACompactedConversationReplays(t *testing.T) {
	t.Parallel()
	p := newProject(t, (&walker{steps: 30}).reply, setup{model: knownWindow})
	p.ask("lead", "Walk.", "--conversation", "talk").answers("Arrived.")
	p.replays("a side request")
	p.ask("lead", "Are we there?", "--conversation", "talk").exits(0)
	p.replays()
}

func TestHooksPoliciesFallbackAndASubagentThatWaitsReplay(t *testing.T) {
	t.Parallel()
	refuse := func(request) turn { return turn{Status: http.StatusUnauthorized, Text: "No."} }
	p := newProject(t, refuse, setup{model: "fallback = 'spare'", crew: "config.rule = 'deny:visit'", rest: modelTable("spare", modeltest.Func(t, obey))})
	p.ask("lead", "/usr x").exits(0)
	p.replays("the hook usr")

	task := plan(round{use("visit", "a"), delegate("helper", round{use("pay", "b")}), delegate("helper", round{use("echo", "c")})})
	p.ask("lead", task).exits(3)
	p.run("approve", "last").exits(0)
	p.replays("the policy rules", "a wait for the approval of pay", "the resumption")
	p.ask("lead", task).exits(3)
	p.run("cancel", "last").exits(0)
	p.replays("the subagent helper")
	p.world.expect("b")
}
