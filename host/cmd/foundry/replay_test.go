package main_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host"
	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// example puts NAME.wasm in the working folder, from the Go example of that name.
func (p *project) example(name string) *project {
	testenv.WriteFile(p.t, p.dir, name+".wasm", testenv.GoPlugin(p.t, "foundry/examples/"+name))
	return p
}

// files lists what a project and its home hold, with their sizes and times.
func (p *project) files() string {
	var list strings.Builder
	_ = filepath.WalkDir(filepath.Dir(p.dir), func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(&list, path, info.Size(), info.ModTime())
		}
		return err
	})
	return list.String()
}

// replaysElsewhere exports the last run, and replays the file where there is no
// journal, config, plugin or key. It returns the file.
func (p *project) replaysElsewhere(flags ...string) string {
	p.t.Helper()
	times, err := strconv.Atoi(cmp.Or(os.Getenv("FOUNDRY_TEST_REPLAYS"), "3"))
	if err != nil {
		p.t.Fatal(err)
	}
	away := newProject(p.t)
	p.run(append([]string{"export", "last", "-o", away.path("0.json")}, flags...)...).exits(0).notes("It holds the conversation")
	for i := 1; i < times; i++ {
		if err := os.Link(away.path("0.json"), away.path(fmt.Sprint(i, ".json"))); err != nil {
			p.t.Fatal(err)
		}
	}
	before := away.files()
	away.run("test", ".").exits(0).prints(fmt.Sprintf("\n%d passed\n", times))
	equal(p.t, "the files after a replay", away.files(), before)
	file, _, _ := strings.Cut(away.read("0.json"), `"modules": {`)
	lacks(p.t, file, p.dir, modelKey)
	return file
}

// replays checks that the last run replays identically, and has steps with these titles.
func (p *project) replays(titles ...string) {
	p.t.Helper()
	p.run("replay", "last").exits(0).prints("identical")
	p.run("replay", "last", "--steps").exits(0).prints(titles...)
}

func TestExampleSupportReplaysAndFailsAtTheStepThatChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t).example("support")
	model := p.script(calls(`lookup_order {"id":"A-1001"}`), calls(`refund {"id":"A-1001"}`), says("Done."))
	p.run("run", "support.wasm", "-p", "Refund it.", "--context", "plan=pro").answers("Done.")
	p.replaysElsewhere()
	p.run("export", "last", "-o", "tests/pro.json").exits(0)
	lacks(t, p.read("tests/pro.json"), `"modules"`)
	p.run("run", "support.wasm", "-p", "Refund it.").answers("Done.")
	p.run("export", "last", "-o", "tests/free.json").exits(0)
	asked := len(model.Requests())

	// One word of the free plan's prompt, and one of the refund's result.
	changed := strings.NewReplacer("Refunds need the pro plan", "Refunds want the pro plan", "Refunded %s for order", "Returned %s for order").Replace(p.read("support.wasm"))
	p.write("changed.wasm", changed)
	p.run("replay", "last", "changed.wasm").exits(1).prints("at step 1,", "the prompt differs", "\n-Refunds need the pro plan", "\n+Refunds want the pro plan")
	d := decode[struct {
		Divergence struct {
			Step     int
			In, Diff string
		}
	}](t, p.run("replay", "tests/pro.json", "changed.wasm", "--json").exits(1).stdout).Divergence
	equal(t, "the divergence", fmt.Sprint(d.Step, " ", d.In), "7 result")
	contains(t, d.Diff, `-{"output":{"content":[{"type":"text","text":"Refunded $89.00`, `+{"output":{"content":[{"type":"text","text":"Returned $89.00`)

	// A replay prefers the recorded build, and a test takes the source as it is now.
	p.write("support.wasm", changed)
	p.run("replay", "tests/pro.json").exits(0)
	p.run("test", "--junit", "report.xml").exits(1).prints("FAIL     tests/pro.json", "at step 7, the tool refund in support, the result differs", "2 failed")
	contains(t, p.read("report.xml"), `tests="2" failures="2"`, "Returned $89.00")
	p.run("test", "--update").exits(0).prints("2 updated")
	contains(t, p.read("tests/pro.json"), "Returned $89.00")
	p.run("test").exits(0).prints("2 passed")
	equal(t, "the model's requests", len(model.Requests()), asked)

	p.run("fork", "last", "--at", "1", "changed.wasm").answers("Done.")
	contains(t, texts(lastRequest(t, model), "system")[0], "Refunds want")
}

func TestExampleResearchReplaysWithItsSubagents(t *testing.T) {
	t.Parallel()
	p := newProject(t).example("research")
	p.useModel(modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		switch reads, begins := strings.Contains(fmt.Sprint(req.Tools), "search_notes"), len(texts(req, "tool")) == 0; {
		case reads && begins:
			return calls(`search_notes {"words":"lease"}`)
		case reads:
			return says(`{"findings":[{"claim":"So it says.","note":"N5"}]}`)
		case begins:
			return calls(`advocate {"message":"For."}`, `skeptic {"message":"Against."}`)
		}
		return says(`{"answer":"Keep both.","confidence":"low","for":[],"against":[]}`)
	}))
	p.run("run", "research.wasm", "-p", "Replace the van.").exits(0)
	contains(t, p.replaysElsewhere(), `"subagent": {`, "search_notes")
	p.run("run", "research.wasm", "-p", "Replace the van.", "--budget", "turns=4").exits(1).notes("budget")
	p.replays("the subagent skeptic")
}

func TestExampleIntakeReplaysAndForksWithItsGuidance(t *testing.T) {
	t.Parallel()
	p := newProject(t).example("intake")
	var next atomic.Pointer[modeltest.Turn]
	model := p.useModel(modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		if len(req.Tools) == 0 {
			return says(`{"claims":[]}`)
		}
		return *cmp.Or(next.Swap(nil), new(says("Noted.")))
	}))
	for _, turn := range []modeltest.Turn{
		calls(`lookup_policy {"number":"HP-1001"}`),
		calls(`form_update {"form":"claim","version":0,"action":"start","answers":[{"field":"policy","value":"HP-1001"},{"field":"email","value":"a@b.c"},`+
			`{"field":"cause","value":"water"},{"field":"date","value":"2026-03-01"},{"field":"estimate","value":900}]}`, `facts_record {"text":"A pipe burst."}`, "goals_read"),
	} {
		next.Store(&turn)
		p.run("run", "intake.wasm", "--conversation", "claim", "-p", "Here.").answers("Noted.")
		p.replays("a side request")
	}
	contains(t, p.replaysElsewhere(), `"kind": "guidance"`, `"read": [`)

	next.Store(new(calls(`form_read {"form":"claim"}`, "facts_read")))
	p.run("fork", "last", "--at", "1").answers("Noted.")
	results := texts(lastRequest(t, model), "tool")
	lacks(t, strings.Join(results, "\n"), "a@b.c", "A pipe burst")
	contains(t, results[len(results)-1], "HP-1001")
	p.replays()
}

func TestExampleTriageReplaysWithoutItsServerOrToken(t *testing.T) {
	t.Parallel()
	const token = "github-token-7be1d20a"
	p := newProject(t)
	p.needsRust()
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `[{"name": "bug", "description": %q}]`, r.Header.Get("Authorization"))
	}))
	defer github.Close()
	p.env["GITHUB_TOKEN"] = token
	p.configure("[plugins.triage]\nsource = %q\nnet = [%q]\nsecrets = { GITHUB_TOKEN = [%[2]q] }\nconfig = { repo = 'acme/app', api = %q }",
		filepath.Join(repository, "examples", "triage"), github.Listener.Addr(), github.URL)
	results, _ := p.try([]string{"--yes"}, "list_labels", `label_issue {"number":7,"labels":["bug"]}`)
	equal(t, "the result", results[1], "#7 now has: bug")
	github.Close()
	lacks(t, p.replaysElsewhere(), token)
}

func TestExampleZigReplays(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.needs("zig")
	p.run("run", filepath.Join(repository, "examples", "zig"), "-p", "count thing=sheep by=2").answers("count returned: sheep: 2")
	p.replaysElsewhere()
}

func TestExampleOfAnEmbeddingProgramReplaysWithoutIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	clock := host.NewTool("clock", "Tell the time.", func(context.Context, api.Run, struct{}) (string, error) { return time.Now().String(), nil })
	h, err := host.Open(t.Context(), host.Config{DataDir: p.path("data"), Model: "offline", Tools: []host.Tool{clock}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = h.Run(t.Context(), host.Request{Message: "clock"})
	if err := cmp.Or(err, h.Close()); err != nil {
		t.Fatal(err)
	}
	p.write("run.json", p.run("export", "last", "--data", "data").exits(0).stdout)
	p.run("replay", "run.json").exits(0).prints("with 1 of the calls answered from the record")
}

func TestExampleOfClockRandomnessFilesStateAndHTTPReplaysWithNoneOfThem(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	testenv.WriteFile(t, p.dir, "probe.wasm", testenv.GoPlugin(t, "foundry/host/internal/plugin/testdata/probe"))
	p.write("data/note", "first line\nsecond line")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served at ", time.Now()) }))
	defer site.Close()
	survey := fmt.Sprintf(`survey {"url":%q}`, site.URL)
	results, _ := p.try([]string{"probe.wasm", "--allow-write", "data:/data", "--allow-net", site.Listener.Addr().String()}, survey, survey, "panic", survey)
	contains(t, results[3], "second line", "served at")
	site.Close()
	if err := os.RemoveAll(p.path("data")); err != nil {
		t.Fatal(err)
	}
	file := p.replaysElsewhere()
	contains(t, file, `["first line","second line"]`, `"$text": "served at`)

	// The real code runs: with another file, it gives another result.
	p.write("run.json", strings.Replace(p.run("export", "last").exits(0).stdout, `["first line","second line"]`, `["first line","latter line"]`, 1))
	p.run("replay", "run.json").exits(1).prints("at step 2, the tool survey", "+latter line")
	p.lacksFile("data")

	// What has become a secret since is left out too.
	p.env["NOTE"], p.env["PAGE"] = "first line\nsecond line", "served at "
	p.configure("[secrets]\nNOTE.env = 'NOTE'\nPAGE.env = 'PAGE'")
	lacks(t, p.run("export", "last", "--data", filepath.Join(p.home, "foundry")).exits(0).prints("survey").stdout, "second line", "served at")
}

func TestReplayCoversApprovalsScriptsMCPAndFailures(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	const config = "[plugins.kit]\nsource = 'kit.wasm'\napprove = [%s]\n[limits]\nmax_result_bytes = 2000\n" +
		"[mcp.far]\ncommand = %q\nargs = ['mcp', 'kit.wasm', '--data', 'far']\npass_env = ['FOUNDRY_CACHE']\nallow = ['now']\n" +
		"[agents.default]\nprompt = %q\nplugins = ['kit']\nmcp = ['far']\nexecute_tools = true"
	p.configure(config, "'add'", binary, "Be brief.")
	p.script(
		calls("far_now", "picture", "nothing", `explode {"text":"boom"}`, `echo {"text":"long ","times":1000}`, `execute_tools {"code":"tools.picture({}); tools.now({})"}`),
		calls(`add {"a":1,"b":2}`, `add {"a":3,"b":4}`, `pay {"to":"eve"}`), says("Done."),
	)
	p.run("run", "-p", "Go.").exits(3)
	p.run("approve", "last", "--always").exits(3)
	p.replays("a wait for the approval of pay")
	p.run("deny", "last", "--reason", "Not her.").answers("Done.")

	p.configure(config, "'add'", "no-such-program", "Be brief.")
	p.replays("the tool now in far", "a script's call of now", "an image", "the resumption")
	p.configure(config, "'add'", binary, "Be kind.")
	p.run("replay", "last").exits(1).prints("at step 1,", "-Be brief.\n+Be kind.")
	p.run("replay", "last", "--as-recorded").exits(0)
	p.configure(config, "", binary, "Be brief.")
	p.run("replay", "last").exits(1).prints("-a wait for the approval of add", "+the tool add in kit")

	p.script(modeltest.Turn{Status: http.StatusUnauthorized, Text: "No."})
	p.run("run", "kit.wasm", "--config", p.write("empty.toml", ""), "-p", "Go.").exits(1)
	p.replays()
}

func TestReplayCoversARunThatWasKilledOrCancelled(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls("now", "spin"), calls("now", "spin"), modeltest.Turn{Text: "Well", Hang: true})
	proc := p.start("run", "kit.wasm", "-p", "Go.", "--json")
	proc.stdout.await("spinning")
	proc.kill()
	proc = p.start("resume", "last", "--yes", "--json")
	proc.stdout.await("spinning")
	proc.interrupt().exits(130)
	p.replays("the resumption", "a repeat of an interrupted call of spin")
}

func TestAPluginWithARawSecretIsAnsweredFromTheRecord(t *testing.T) {
	t.Parallel()
	const secret = "crew-secret-93d1f7aa"
	p := newProject(t).install("crew")
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	p.env["CREW_TOKEN"] = secret
	p.configure("[plugins.crew]\nsource = 'crew.wasm'\nraw_secrets = ['CREW_TOKEN']\nnet = [%q]\nsecrets = { CREW_TOKEN = [%[1]q] }", site.Listener.Addr())
	p.try([]string{"--agent", "informed"}, fmt.Sprintf(`sign_in {"url":%q}`, site.URL))
	lacks(t, p.replaysElsewhere(), secret, "Authorization")
	p.run("replay", "last").exits(0).prints("with 3 of the calls answered")
}

func TestADamagedOrNewerRecordingGetsAClearError(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.try([]string{"kit.wasm"}, "now")
	file := p.run("export", "last").exits(0).stdout
	for want, content := range map[string]string{
		"damaged (line":             file[:len(file)/2],
		"version 2, and this":       strings.Replace(file, `"version": 1`, `"version": 2, "novel": true`, 1),
		`unknown field "stepz"`:     strings.Replace(file, `"steps"`, `"stepz"`, 1),
		"it is not a recording":     string(bytes.Repeat([]byte{0, 1}, 50)),
		"is not the one that its h": strings.Replace(p.run("export", "last", "--modules", "always").stdout, `"H4sIAAAAAAAA/`, `"H4sIAAAAAAAA/AAAA`, 1),
	} {
		p.write("bad.json", content)
		p.run("replay", "bad.json").exits(2).notes("cannot replay bad.json", want)
		p.run("test", "bad.json", "--config", p.write("elsewhere/foundry.toml", "")).exits(1).prints("ERROR", want)
	}
	away := newProject(t)
	away.write("run.json", file)
	away.run("replay", "run.json").exits(2).notes("kit.wasm is not here", "--modules always")
	away.run("replay", "run.json", p.path("kit.wasm")).exits(0)
}

func TestARecordingCannotHaveAPluginBuiltOrDownloaded(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.try([]string{"kit.wasm"}, "now")
	bare, carrying := p.run("export", "last").exits(0).stdout, p.run("export", "last", "--modules", "always").exits(0).stdout

	away := newProject(t)
	away.write("tool/go.mod", "module tool")
	away.write("tool.json", `{"wasm": [{"path": "kit.wasm"}]}`)
	away.write("kit.wasm", p.read("kit.wasm"))
	sources := []string{"tool", "tool.json"}
	if os.Symlink("tool.json", away.path("link.wasm")) == nil {
		sources = append(sources, "link.wasm")
	}
	for _, source := range sources {
		away.write("bare.json", strings.Replace(bare, `"kit.wasm"`, strconv.Quote(source), 1))
		lacks(t, away.run("replay", "bare.json").exits(2).notes("cannot have a plugin built or downloaded").stderr, "Building")
		// A test is of the source as it is now, so the carried module is no way out.
		away.write("carrying.json", strings.Replace(carrying, `"kit.wasm"`, strconv.Quote(source), 1))
		away.run("test", "carrying.json").exits(1).prints("ERROR", "--plugin")
	}
	away.run("replay", "carrying.json").exits(0)
	away.run("test", "bare.json", "--plugin", "tool.json").exits(0)
}

func TestAForkGoesOnFromAStepAndLeavesTheOriginal(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(`pay {"to":"ann"}`), calls(`pay {"to":"bob"}`, `pay {"to":"cy"}`), says("Paid."))
	p.run("run", "kit.wasm", "--yes", "--conversation", "first", "-p", "Pay them.").answers("Paid.")
	original := p.run("export", "last").stdout
	id := decode[struct{ Run struct{ ID string } }](t, original).Run.ID

	// Steps 1 to 3 are the first turn, 5 and 6 bob's payment, and 7 and 8 cy's.
	model := p.script(says("Again."))
	p.run("fork", id, "--at", "8", "--yes").answers("Again.").notes("from step 7", `pay {"to":"cy"}`)
	equal(t, "the results", texts(lastRequest(t, model), "tool"), []string{"payment 1 went to ann", "payment 2 went to bob", "payment 3 went to cy"})
	equal(t, "the messages", texts(lastRequest(t, model), "user"), []string{"Pay them."})
	p.replays("the tool pay")

	p.run("fork", id, "--at", "5", "-p", "Stop.", "--model", "openai/other").answers("Again.")
	req := lastRequest(t, model)
	equal(t, "the messages", texts(req, "user"), []string{"Pay them.", "Stop."})
	contains(t, p.run("show", "last").stdout, "openai/other")
	contains(t, texts(req, "tool")[2], "did not run")

	model = p.script(calls(`pay {"to":"dee"}`), says("Again."))
	p.run("fork", id, "--at", "1", "-p", "Pay Dee.", "--yes").answers("Again.")
	req = lastRequest(t, model)
	equal(t, "the conversation", append(texts(req, "user"), texts(req, "tool")...), []string{"Pay Dee.", "payment 1 went to dee"})

	p.run("fork", id, "--at", "11").exits(2).notes("steps 1 to 10")
	p.run("fork", id, "--at", "10").exits(2).notes("the end of the run")
	equal(t, "the original", p.run("export", id).stdout, original)
	p.run("call", "kit.wasm", "pay", `{"to":"eve"}`, "--conversation", "first").answers("payment 4 went to eve")
	p.replays("the approval of pay")
}
