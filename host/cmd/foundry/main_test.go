// These tests drive the real binary, as a user would.
package main_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

var (
	// binary is the foundry under test, and repository the root of its sources.
	binary, repository string
	// toolchainEnv keeps Go's own caches in reach from a home that is empty.
	toolchainEnv map[string]string
)

func TestMain(m *testing.M) {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	testenv.Main(m, &binary, 0)
}

func setUp() error {
	settings, err := exec.Command("go", "env", "-json", "GOCACHE", "GOENV", "GOMODCACHE", "GOPATH", "GOTOOLCHAIN", "GOFLAGS", "GOTELEMETRYDIR").Output()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(settings, &toolchainEnv); err != nil {
		return err
	}
	// Go's telemetry would else write to a test's home while that is being removed.
	toolchainEnv["TEST_TELEMETRY_DIR"] = toolchainEnv["GOTELEMETRYDIR"]
	toolchainEnv["GOPROXY"] = "off"
	for _, name := range []string{"PATH", "PATHEXT", "SYSTEMROOT", "TMPDIR", "TMP", "TEMP"} {
		toolchainEnv[name] = os.Getenv(name)
	}
	repository, err = filepath.Abs("../../..")
	return err
}

// project is a working folder and a home of one test's own.
type project struct {
	t         *testing.T
	dir, home string
	// env is the whole environment of the commands.
	env map[string]string
}

func newProject(t *testing.T) *project {
	t.Helper()
	testenv.DependOnSources()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &project{t: t, dir: filepath.Join(root, "project"), home: filepath.Join(root, "home"), env: maps.Clone(toolchainEnv)}
	for _, dir := range []string{p.dir, p.home} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	p.env["HOME"], p.env["XDG_DATA_HOME"], p.env["USER"] = p.home, p.home, "tester"
	p.env["FOUNDRY_CACHE"] = testenv.CacheDir()
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, filepath.FromSlash(name)) }

// write writes a file in the working folder, and returns its path.
func (p *project) write(name, content string) string {
	p.t.Helper()
	return testenv.WriteFile(p.t, p.dir, name, content)
}

func (p *project) read(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(p.path(name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(content)
}

// configure writes foundry.toml.
func (p *project) configure(format string, args ...any) {
	p.t.Helper()
	p.write("foundry.toml", fmt.Sprintf(format, args...))
}

var packages = map[string]string{
	"kit":  "foundry/host/internal/testenv/testdata/kit",
	"crew": "foundry/host/internal/testenv/testdata/crew",
}

// compiled holds a *sync.Once for each plugin, so that parallel tests do not all compile it.
var compiled sync.Map

// install puts NAME.wasm in the working folder for each name: kit, crew, or a folder of plugins/.
func (p *project) install(names ...string) *project {
	p.t.Helper()
	for _, name := range names {
		path := testenv.WriteFile(p.t, p.dir, name+".wasm", testenv.GoPlugin(p.t, cmp.Or(packages[name], "foundry/plugins/"+name)))
		once, _ := compiled.LoadOrStore(name, new(sync.Once))
		once.(*sync.Once).Do(func() { newProject(p.t).run("inspect", path).exits(0) })
	}
	return p
}

// modelKey is the key that useModel gives to the fake model.
const modelKey = "sk-model-key-0f3a9c71"

// useModel makes a fake server the default model.
func (p *project) useModel(server *modeltest.Server) *modeltest.Server {
	p.env["FOUNDRY_MODEL"], p.env["OPENAI_BASE_URL"], p.env["OPENAI_API_KEY"] = "openai/fake", server.URL, modelKey
	return server
}

// script makes the default model a new one that takes these turns. The last repeats.
func (p *project) script(turns ...modeltest.Turn) *modeltest.Server {
	return p.useModel(modeltest.Script(p.t, turns...))
}

func says(text string) modeltest.Turn { return modeltest.Turn{Text: text} }

// calls is a turn of tool calls, each written as `NAME` or `NAME {"json": "arguments"}`.
func calls(specs ...string) modeltest.Turn {
	var turn modeltest.Turn
	for _, spec := range specs {
		name, arguments, _ := strings.Cut(spec, " ")
		turn.Calls = append(turn.Calls, modeltest.Call{Name: name, Arguments: cmp.Or(arguments, "{}")})
	}
	return turn
}

// lastRequest returns what the model was sent last.
func lastRequest(t *testing.T, server *modeltest.Server) modeltest.Request {
	t.Helper()
	requests := server.Requests()
	if len(requests) == 0 {
		t.Fatal("the model was never asked")
	}
	return requests[len(requests)-1]
}

// texts returns the text of each of a request's messages in one role.
func texts(req modeltest.Request, role string) []string {
	var all []string
	for _, m := range req.Messages {
		if m.Role == role {
			all = append(all, m.Text)
		}
	}
	return all
}

// try has a model make the calls in one turn of foundry run, which must complete,
// and returns the result that the model was shown for each.
func (p *project) try(args []string, specs ...string) ([]string, result) {
	p.t.Helper()
	server := p.script(calls(specs...), says("Done."))
	r := p.run(append([]string{"run", "-p", "Go."}, args...)...).exits(0)
	results := texts(lastRequest(p.t, server), "tool")
	if len(results) < len(specs) {
		p.t.Fatalf("the model saw %d results of %d calls\n%s", len(results), len(specs), r)
	}
	return results[len(results)-len(specs):], r
}
