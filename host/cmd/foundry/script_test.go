package main_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/sdk/api"
)

func init() { packages["errand"] = "foundry/host/cmd/foundry/testdata/errand" }

// runsScript is a call of one of the execute_ tools, as calls takes it.
func runsScript(tool, code string) string {
	input, _ := json.Marshal(map[string]string{"code": code}) // plain data
	return tool + " " + string(input)
}

func TestScriptPrintsItsValueAndNeedsNoConfig(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("hello.js", "\ufeffconsole.log('working\\x1b[2J');\r\n({who: args.who, text: '\\u202e'})")

	p.run("script", "hello.js", "--arg", "who=a=b").answers(`{"who":"a=b","text":"\u202e"}`).notes("  working").hides("\x1b")
	p.run("show", "last").exits(0).prints("hello.js")
	p.pipe("[typeof browser, typeof sandbox, fns()]", "script", "-").answers(`["undefined","undefined",[]]`)
	p.pipe("1\nbrowser.open({})", "script", "-").exits(1).notes("at line 2", "2 | browser.open({})", "Pass --browser", "It had no effects.")
	p.pipe("sleep(1e7)", "script", "-", "--call-timeout", "100ms").exits(1).notes("took longer than 100ms")

	p.write("binary.js", "\xff\xfe")
	p.write("huge.js", strings.Repeat(" ", 513<<10))
	for want, args := range map[string][]string{
		"missing.js":       {"missing.js"},
		"not UTF-8":        {"binary.js"},
		"larger than":      {"huge.js"},
		"KEY=VALUE":        {"hello.js", "--arg", "who"},
		"add --browser":    {"hello.js", "--headed"},
		"a profile's name": {"hello.js", "--browser", "--profile", "../x"},
		"--out":            {"hello.js", "--out", "hello.js"},
		"not under":        {"hello.js", "--agent", "nobody"},
		"UNSET":            {"hello.js", "--secret", "UNSET@127.0.0.1"},
	} {
		p.run(append([]string{"script"}, args...)...).exits(2).notes(want)
	}

	proc := p.start("script", p.write("wait.js", "console.log('waiting'); for (;;) sleep(1000)"))
	proc.stderr.await("waiting")
	proc.interrupt().exits(130)
}

func TestScriptsConfigIsChecked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for config, want := range map[string]string{
		"[browser]\nremote = 'ws://127.0.0.1:1'": "allow_remote = true",
		"[browser]\nproxy = '127.0.0.1:1'":       "socks5://",
		"[sandbox]\nbackend = 'dokcer'":          "docker",
		"[scripts]\nmemory_mib = 1":              "at least 128",
		"[agents.a]\nnet = ['http://x']":         "no scheme",
		"[agents.a]\nprofile = 'a/b'":            "a profile's name",
		"[agents.a]\napprove = ['pay']":          "its plugin's table",
	} {
		p.write("foundry.toml", config)
		p.pipe("1", "script", "-").exits(2).notes("foundry.toml:2", want)
	}
}

func TestOnlyAgentsThatAreGrantedThemHaveTheScriptTools(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	server := p.script(says("Hi."))
	offered := func(args ...string) []string {
		p.run(append([]string{"run", "-p", "Hi."}, args...)...).answers("Hi.")
		return lastRequest(t, server).Tools
	}
	equal(t, "with a flag alone", offered("--browser"), []string{"execute_browser"})

	p.configure("[agents.plain]\n[agents.coder]\nsandbox = true\nexecute_tools = true\napprove = ['execute_sandbox']")
	equal(t, "with no grant", offered("--agent", "plain"), nil)
	equal(t, "from the config", offered("--agent", "coder"), []string{"execute_sandbox", "execute_tools"})

	p.script(calls(runsScript("execute_tools", "[typeof sandbox, fns()]"), runsScript("execute_sandbox", "1")))
	p.run("run", "--agent", "coder", "-p", "Go.").exits(3).notes(`["undefined",[]]`, "execute_sandbox (plugin foundry:scripts) needs approval")
}

func TestARunawayScriptIsAToolErrorAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("[agents.a]\nexecute_tools = true")

	results, _ := p.try(nil,
		runsScript("execute_tools", "const kept = 1"),
		runsScript("execute_tools", "kept + 1"),
		runsScript("execute_tools", "'x'.repeat(1<<30)"),
		runsScript("execute_tools", "typeof kept"),
	)

	equal(t, "a variable of the last script", results[1], "2")
	contains(t, results[2], "more than 256 MiB of memory", "variables of earlier scripts are gone")
	equal(t, "the next script", results[3], `"undefined"`)
}

func TestAScriptCallsToolsUnderTheJournal(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, r := p.try([]string{"kit.wasm", "--execute-tools", "--json"},
		runsScript("execute_tools", `console.log("go"); [tools.add({a: 1, b: 2}), tools.next({n: 1}).n, tools.echo({text: "x", times: 200000}).length]`),
		runsScript("execute_tools", "tools.announce({text: 'a'})\ntools.add({a: 'one'})"),
		runsScript("execute_tools", "tools.fail({text: 'broken'})"),
		runsScript("execute_tools", "tools.pay({to: 'x'})"),
		runsScript("execute_tools", "tools.execute_tools({code: '1'})"),
	)

	equal(t, "the values", results[0], "[\"3\",2,200000]\nLog:\ngo")
	contains(t, results[1], "at line 2", "do not fit the schema", "which stay:\n"+`- announce {"text":"a"}`)
	contains(t, results[2], "tools.fail: broken", "may have happened in part")
	contains(t, results[3], "needs approval", "Call the tool directly", "It had no effects.")
	contains(t, results[4], "has no member", "its functions are tools.")
	started := r.events("tool.started")
	equal(t, "the calls", field(t, "tool", started[:4]...), []string{"execute_tools", "add", "next", "echo"})
	equal(t, "a call's parent", field(t, "parentCallId", started[1]), field(t, "callId", started[0]))
	equal(t, "why calls failed", field(t, "reason", r.events("tool.failed")...), []string{"invalid", "error", "error", "error", "denied", "error", "error"})
}

// pendingApproval waits for the approval that a run asks for next.
func (s served) pendingApproval(runID string, after int64) (id string, sequence int64) {
	s.t.Helper()
	e := s.followUntil(runID, "approval.requested", after)
	return field(s.t, "approvalId", e)[0], e.Sequence
}

// followUntil follows a run until it has an event of a type.
func (s served) followUntil(runID, eventType string, after int64) api.Event {
	s.t.Helper()
	res := s.open(fmt.Sprintf("GET /api/events?runId=%s&after=%d", runID, after), "", "text/event-stream")
	defer res.Body.Close()
	lines := bufio.NewScanner(res.Body)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			switch e := decode[api.Event](s.t, data); e.Type {
			case eventType:
				return e
			case "run.completed", "run.failed":
				s.t.Fatalf("the run ended with no %s: %s", eventType, e.Data)
			}
		}
	}
	s.t.Fatalf("the stream ended with no %s", eventType)
	return api.Event{}
}

func (s served) startRun(conversation string) string {
	s.t.Helper()
	return decode[struct{ ID string }](s.t, s.expect(202, "POST /api/runs", `{"message":"Go.","conversationId":"`+conversation+`"}`)).ID
}

func TestAnApprovalPausesAScript(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	code := `["ann", "bob", "cy", "di"].map(to => { try { return tools.pay({to}) } catch (e) { return e.message } })`
	model := p.script(calls(runsScript("execute_tools", code)), says("Done."))
	s := p.startServer("dev", "kit.wasm", "--execute-tools")
	runID := s.startRun("c")

	var after int64
	for _, decision := range []string{`"allow_once"`, `"deny","reason":"Not Bob."`, `"allow_always"`} {
		var id string
		id, after = s.pendingApproval(runID, after)
		contains(t, s.expect(200, "GET /api/runs/"+runID, ""), `"status":"running"`)
		s.expect(200, "POST /api/approvals/"+id, `{"decision":`+decision+`}`)
	}
	s.followUntil(runID, "run.completed", after)

	contains(t, texts(lastRequest(t, model), "tool")[0], "payment 1 went to ann", "The reason: Not Bob.", "payment 2 went to cy", "payment 3 went to di")
}

func TestAKilledScriptIsNotRunAgainAndItsOpenCallIsInDoubt(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	arrived := make(chan struct{})
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if visits.Add(1) == 2 {
			close(arrived)
			<-r.Context().Done()
		}
	}))
	defer site.Close()
	p := newProject(t).install("kit")
	post := func(path string) string { return fmt.Sprintf(`{"url":"%s/%s","method":"POST"}`, site.URL, path) }
	model := p.script(calls(runsScript("execute_tools", "tools.http("+post("first")+"); tools.http("+post("second")+")")), calls("http "+post("second")))
	proc := p.start("run", "kit.wasm", "--execute-tools", "--allow-net", site.Listener.Addr().String(), "-p", "Go.")
	select {
	case <-arrived:
	case <-proc.done:
		t.Fatal(proc.wait())
	}
	proc.kill()

	p.run("resume", "last").exits(3).notes("An earlier call with the same input was interrupted")

	contains(t, texts(lastRequest(t, model), "tool")[0], "interrupted, outcome unknown", "/first", "/second")
	equal(t, "visits", visits.Load(), 2)
}

func TestAPluginRunsScriptsWithWhatItAsksForAndIsGranted(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("errand")
	const input = `{"source": "[args.n + 1, typeof browser, typeof sandbox]", "args": {"n": 1}}`

	p.run("inspect", "errand.wasm").exits(0).prints("browser: driving Chromium", "To fetch the report.", "--browser")
	p.run("call", "errand.wasm", "run", input).exits(1).notes("tried to run a script", "add --browser, or browser = true under [plugins.errand]")
	p.run("call", "errand.wasm", "run", input, "--browser", "--sandbox").answers(`{"Value":[2,"object","undefined"]}`)
	p.run("call", "errand.wasm", "peek", input, "--browser").exits(1).notes("not read-only")

	p.configure("[scripts]\ntimeout = '1s'\n[plugins.errand]\nsource = 'errand.wasm'\nbrowser = true\nevaluate = true")
	p.run("call", "errand", "run", `{"source": "sleep(300)", "times": 1000}`).exits(1).notes("took longer than 1s")
	p.configure("[plugins.errand]\nsource = 'errand.wasm'\nbrowser = true\nevaluate = true")
	results, _ := p.try(nil, `run {"source": "1\nbrowser.evaluate({})"}`, runsScript("execute_browser", "1"))
	contains(t, results[0], "at line 2", "not granted")
	contains(t, results[1], `no tool named "execute_browser"`)
}
