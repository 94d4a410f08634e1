package main_test

import (
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// crew returns the arguments that run one of the crew's agents with the kit attached.
func crew(agent string, more ...string) []string {
	return append([]string{"crew.wasm", "kit.wasm", "--agent", agent}, more...)
}

// ask runs one turn with the message "Go."
func (p *project) ask(args ...string) result {
	p.t.Helper()
	return p.run(append([]string{"run", "-p", "Go."}, args...)...)
}

func offers(t *testing.T, req modeltest.Request, want bool, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if slices.Contains(req.Tools, tool) != want {
			t.Errorf("want %s on offer to be %t, among %v", tool, want, req.Tools)
		}
	}
}

func TestSeveralAgentsNeedAChoice(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("crew")

	p.ask("crew.wasm").exits(2).notes("assembled, informed", "--agent")
	p.ask("crew.wasm", "--agent", "informer").exits(2).notes(`did you mean "informed"?`)
}

func TestTwoToolsWithOneNameNeedAPrefix(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("twin.wasm", p.read("kit.wasm"))

	p.ask("kit.wasm", "twin.wasm").exits(2).notes(`"kit" and "twin"`, `prefix = "twin_" under [plugins.twin]`)

	p.configure("[plugins.twin]\nsource = 'twin.wasm'\nprefix = 'twin_'")
	results, _ := p.try([]string{"kit.wasm", "twin.wasm", "--set", "region=both", "--set", "twin.region=own"}, "whoami", "twin_whoami")
	contains(t, results[0], "region=both")
	contains(t, results[1], "region=own")
	p.run("call", "twin", "add", `{"a":1,"b":2}`).answers("3")
}

func TestAgentFromTheConfigHasItsPromptAndOnlyItsPlugins(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	p.configure(`
[plugins]
kit.source = "kit.wasm"
crew.source = "crew.wasm"

[agents.orders]
prompt = "Help with orders."
plugins = ["kit"]
max_turns = 2

[agents.informed]
prompt = "Mind the rain."
plugins = ["crew"]`)
	server := p.script(calls("now"))

	p.ask("--agent", "orders").exits(1).notes("limit of 2 turns")
	req := lastRequest(t, server)
	equal(t, "prompt", texts(req, "system"), []string{"Help with orders."})
	offers(t, req, true, "add")
	offers(t, req, false, "diary")

	server = p.script(says("Wet."))
	p.ask("--agent", "informed").answers("Wet.")
	req = lastRequest(t, server)
	equal(t, "adjusted prompt", texts(req, "system"), []string{"Mind the rain."})
	contains(t, string(req.Body), "sunny")
	offers(t, req, false, "add", "upgrade")
}

func TestSettingComesFromFlagOrConfigOrDefault(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	whoami := func(flags ...string) result {
		return p.run(append([]string{"call", "kit.wasm", "whoami"}, flags...)...)
	}

	whoami().exits(0).prints("region=nowhere")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nconfig = { region = 'eu' }")
	whoami().exits(0).prints("region=eu")
	whoami("--set", "region=a=b,c").exits(0).prints("region=a=b,c")

	whoami("--set", "regoin=us").exits(2).notes(`did you mean "region"?`)
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nconfig = { regoin = 'eu' }")
	whoami().exits(2).notes("foundry.toml:3:", `did you mean "region"?`)
}

func TestCallKnowsItsRunAndTheModelDoesNot(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls("whoami"), says("Done."))

	p.ask("kit.wasm", "--conversation", "c7", "--owner", "ann", "--context", "plan=gold", "--context", `{"seats":3}`).exits(0)

	lacks(t, string(server.Requests()[0].Body), "gold")
	equal(t, "run", texts(lastRequest(t, server), "tool"), []string{`agent=default conversation=c7 owner=ann region=nowhere context={"plan":"gold","seats":3}`})
}

func TestAssemblyFitsPromptAndToolsToTheContext(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")

	server := p.script(calls("upgrade"), says("Done."))
	p.ask(crew("assembled")...).exits(0)
	req := lastRequest(t, server)
	offers(t, req, false, "upgrade")
	offers(t, req, true, "add", "diary")
	contains(t, texts(req, "tool")[0], `no tool named "upgrade"`)

	server = p.script(calls("upgrade"), says("Done."))
	p.ask(crew("assembled", "--context", "plan=pro")...).exits(0)
	req = lastRequest(t, server)
	equal(t, "prompt", texts(req, "system"), []string{"Be of use. The customer pays."})
	equal(t, "result", texts(req, "tool"), []string{"upgraded"})
}

func TestAssemblyChoosesOnlyAmongWhatTheUserAttached(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	usual, big := p.script(says("Usual.")), modeltest.Script(t, says("Big."))
	p.configure("[models.big]\nprovider = 'openai'\nmodel = 'large'\nbase_url = %q", big.URL)

	p.ask(crew("assembled", "--context", "model=big")...).answers("Big.")
	p.ask(crew("assembled", "--context", "model=openai/other")...).exits(1).notes("not under [models]")
	p.ask(crew("assembled", "--context", "plan=greedy")...).exits(1).notes(`"unlisted"`, "not offered")
	p.ask(crew("assembled", "--context", "plan=broken")...).exits(1).notes("no such plan")
	equal(t, "requests to the default model", len(usual.Requests()), 0)
}

func TestContextComesLastIsFreshAndIsNeverKept(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	server := p.script(calls("now"), says("Done."))

	p.ask(crew("informed", "--conversation", "c")...).exits(0)
	p.run(append([]string{"run", "-p", "More."}, crew("informed", "--conversation", "c")...)...).exits(0)

	requests := server.Requests()
	for i, want := range []string{`sunny on turn 1 of "Go."`, `sunny on turn 2 of "Go."`, `sunny on turn 1 of "More."`} {
		last := requests[i].Messages[len(requests[i].Messages)-1]
		equal(t, "role of the context", last.Role, "user")
		contains(t, last.Text, want)
		equal(t, "copies of the context", strings.Count(string(requests[i].Body), "sunny"), 1)
		equal(t, "prompt", texts(requests[i], "system"), []string{"Mind the weather."})
	}
	equal(t, "role before the context", requests[1].Messages[len(requests[1].Messages)-2].Role, "tool")
}

func TestFailingContextProviderIsSkippedUnlessRequired(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	server := p.script(says("Done."))

	p.ask(crew("strict")...).exits(1).notes(`"vital"`, "the source is down")
	equal(t, "model requests", len(server.Requests()), 0)

	skipped := p.ask(crew("tolerant", "--json")...).exits(0).events("context.skipped")
	equal(t, "skipped", field(t, "name", skipped...), []string{"broken", "writer"})
	contains(t, strings.Join(field(t, "error", skipped...), "\n"), "the source is down", "read-only")
	contains(t, string(lastRequest(t, server).Body), "sunny")
	lacks(t, string(lastRequest(t, server).Body), "wrote state", "source is down")

	p.configure("[limits]\ncontext_timeout = '100ms'")
	p.ask(crew("patient")...).answers("Done.").notes("late", "was skipped", "context_timeout")
}
