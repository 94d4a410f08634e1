package main_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/model/modeltest"
)

var kit = []string{"kit.wasm"}

func TestBadCallsBecomeErrorsThatTheModelCanActOn(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, r := p.try([]string{"kit.wasm", "--json"},
		`add {"a":"one","b":2}`, `add {"a":1}`, `count {"scope":"galaxy"}`, `add {"a":`, "subtract", `fail {"text":"out of stock"}`, `add {"a":1,"b":2}`)

	contains(t, results[0], "a: ", "number", "not run")
	contains(t, results[1], "required", `"b"`)
	contains(t, results[2], "scope: ", "conversation", "instance")
	contains(t, results[3], "JSON")
	contains(t, results[4], `no tool named "subtract"`, "add, ")
	contains(t, results[5], "out of stock")
	equal(t, "result of the good call", results[6], "3")
	equal(t, "tools that ran", field(t, "tool", r.events("tool.started")...), []string{"fail", "add"})
}

func TestPanicShowsItsMessageAndStackAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, r := p.try(kit, `explode {"text":"the gears jammed"}`, `add {"a":1,"b":2}`)

	r.notes("panic: the gears jammed", "main.explode", "kit/main.go:")
	contains(t, results[0], "the gears jammed")
	lacks(t, results[0], "goroutine")
	equal(t, "result after the panic", results[1], "3")
}

func TestCallThatPassesALimitFailsAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, _ := p.try([]string{"kit.wasm", "--call-timeout", "200ms"}, "spin")
	contains(t, results[0], "timed out after 200ms", "--call-timeout")

	p.configure("[plugins.kit]\nsource = 'kit.wasm'\ncall_timeout = '150ms'")
	results, _ = p.try(nil, "spin")
	contains(t, results[0], "timed out after 150ms")

	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nmemory_mib = 48")
	results, _ = p.try(nil, "hoard", `add {"a":1,"b":2}`)
	contains(t, results[0], "out of memory", "48 MiB", "memory_mib")
	equal(t, "result after the failure", results[1], "3")
}

func TestTurnLimitFailsTheRunAndLeavesTheConversationUsable(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[limits]\nmax_turns = 3")
	server := p.script(calls("now"))

	r := p.run("run", "kit.wasm", "--json", "--conversation", "c", "-p", "Go.").exits(1)

	contains(t, field(t, "error", r.endsWith("run.failed"))[0], "limit of 3 turns", "max_turns")
	equal(t, "model requests", len(server.Requests()), 3)
	p.script(says("Fine."))
	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Stop.").answers("Fine.")
}

func TestLargeResultIsCutForAModelButNotForCall(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[limits]\nmax_result_bytes = 101")
	const input = `{"text":"é","times":5000}`

	results, _ := p.try(kit, "echo "+input)

	kept, notice, _ := strings.Cut(results[0], "\n")
	equal(t, "text that is kept", kept, strings.Repeat("é", 50))
	contains(t, notice, "bytes 0 to 100 of 10000")
	p.run("call", "kit.wasm", "echo", input).answers(strings.Repeat("é", 5000))
}

func TestImageReachesTheModelAfterAllTheResults(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls("picture", `add {"a":1,"b":2}`), says("Nice chart."))

	p.run("run", "kit.wasm", "-p", "Go.").answers("Nice chart.").notes("A chart. [image]")

	messages := lastRequest(t, server).Messages
	equal(t, "images", messages[len(messages)-1].Images, []string{
		"data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\npixels")),
	})
	p.run("call", "kit.wasm", "picture").answers("A chart.").notes("1 image")
}

func TestBigIntegersAreNeverRounded(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, r := p.try([]string{"kit.wasm", "--json", "--context", `{"id":9007199254740995}`}, `next {"n":9007199254740993}`, "whoami")

	equal(t, "result", results[0], `{"n":9007199254740994}`)
	contains(t, results[1], `{"id":9007199254740995}`)
	r.prints(`{"n":9007199254740993}`)
	p.run("call", "kit.wasm", "next", `{"n": 9223372036854775806}`).answers(`{"n":9223372036854775807}`)
}

func TestEmptyResultAndEmptyAnswerDoNotSpoilTheConversation(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(`echo {"text":""}`), says(""), says("Still here."))

	equal(t, "output", p.run("run", "kit.wasm", "--conversation", "c", "-p", "Go.").exits(0).stdout, "")
	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Hello?").answers("Still here.")
}

func TestGuestHasTheRealClock(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	before := time.Now().Add(-time.Second)

	r := p.run("call", "kit.wasm", "now").exits(0)

	if got, err := time.Parse(time.RFC3339Nano, strings.TrimSpace(r.stdout)); err != nil || got.Before(before) || got.After(time.Now()) {
		t.Errorf("want the present time from %s", r)
	}
}

func TestInterruptDuringAStreamKeepsTheConversation(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(modeltest.Turn{Text: "An unfinished sentence ", Hang: true}, says("Back again."))
	proc := p.start("run", "kit.wasm", "--json", "--conversation", "c", "-p", "First")
	proc.stdout.await("model.delta")

	proc.interrupt().exits(130).endsWith("run.cancelled")

	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Second").answers("Back again.")
	contains(t, string(lastRequest(t, server).Body), "First", "Second")
	lacks(t, string(lastRequest(t, server).Body), "unfinished")
}

func TestInterruptDuringAToolAnswersEveryOpenCall(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls(`add {"a":1,"b":2}`, "spin", "now"), says("Back again."))
	proc := p.start("run", "kit.wasm", "--conversation", "c", "-p", "First")
	proc.stderr.await("→ spin")

	equal(t, "output", proc.interrupt().exits(130).notes("Stopped.").stdout, "")

	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Second").answers("Back again.")
	results := texts(lastRequest(t, server), "tool")
	equal(t, "finished call", results[0], "3")
	contains(t, results[1], "outcome unknown")
	contains(t, results[2], "did not run")
}

func TestCallPrintsTheResultOrFailsWithOne(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(says("Unreachable."))

	p.run("call", "kit.wasm", "add", `{"a": 1.5, "b": 2}`).answers("3.5")
	p.pipe(`{"text": "piped"}`, "call", "kit.wasm", "echo", "-").answers("piped")
	p.run("call", "kit.wasm", "pay", `{"to":"Ann"}`).answers("payment 1 went to Ann")
	equal(t, "output", field(t, "output", p.run("call", "kit.wasm", "echo", `{"text":"x"}`, "--json").exits(0).endsWith("run.completed")), []string{"x"})

	p.run("call", "kit.wasm", "fail", `{"text":"out of stock"}`).exits(1).notes("out of stock")
	p.run("call", "kit.wasm", "explode", `{"text":"jammed"}`).exits(1).notes("panic: jammed", "main.explode")
	p.run("call", "kit.wasm", "add", `{"a":1}`).exits(1).notes(`"b"`)
	p.run("call", "kit.wasm", "ecoh").exits(2).notes(`did you mean "echo"?`)
	p.run("call", "kit.wasm", "add", "{a:1}").exits(2).notes("not a JSON object")
	equal(t, "model requests", len(server.Requests()), 0)
}

func TestStateIsSharedAsWidelyAsItsScope(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\n[agents.a]\nplugins = ['kit']\n[agents.b]\nplugins = ['kit']")
	count := func(agent, conversation string) string {
		results, _ := p.try([]string{"--agent", agent, "--conversation", conversation},
			`count {"scope":"conversation"}`, `count {"scope":"instance"}`, `count {"scope":"plugin"}`)
		return strings.Join(results, " ")
	}

	equal(t, "first run", count("a", "one"), "1 1 1")
	equal(t, "same conversation", count("a", "one"), "2 2 2")
	equal(t, "same agent", count("a", "two"), "1 3 3")
	equal(t, "other agent", count("b", "three"), "1 1 4")
}

func TestStateRefusesAStaleVersionAndAReadOnlyCall(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, _ := p.try(kit, `swap {"version":0}`, `swap {"version":0}`, `swap {"version":99}`,
		`count_read_only {"scope":"plugin"}`, `count {"scope":"plugin"}`)

	equal(t, "swaps", results[:3], []string{"stored", "conflict", "conflict"})
	contains(t, results[3], "read-only")
	equal(t, "count", results[4], "1")
}

func TestStateFollowsThePluginsIdentityAndNotItsOwnName(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("other/kit.wasm", p.read("kit.wasm"))
	count := func(plugin string) result { return p.run("call", plugin, "count", `{"scope":"plugin"}`) }

	count("kit.wasm").answers("1")
	count(p.path("other") + "/../kit.wasm").answers("2")
	count("other/kit.wasm").answers("1")

	p.configure("[plugins.shop]\nsource = 'kit.wasm'")
	count("shop").answers("1")
	count("kit.wasm").answers("2")
	p.configure("[plugins.shop]\nsource = 'other/kit.wasm'")
	count("shop").answers("3")
}
