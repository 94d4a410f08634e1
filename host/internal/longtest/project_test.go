package longtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

// project is a folder of one test's own, with the crew plugin, a model and a world.
type project struct {
	t     *testing.T
	dir   string
	model *modeltest.Server
	world *world
}

// setup is what a test adds to the config: to the default model, to the plugin, and after them.
type setup struct{ model, crew, rest string }

// compile fills the shared cache, so that parallel tests do not all compile the plugin.
var compile sync.Once

func newProject(t *testing.T, brain func(request) turn, s setup) *project {
	t.Helper()
	testenv.DependOnSources()
	p := &project{t: t, dir: t.TempDir(), model: modeltest.Func(t, brain), world: newWorld(t)}
	p.write("crew.wasm", string(testenv.GoPlugin(t, "./testdata/crew")))
	compile.Do(func() { p.run("inspect", "crew.wasm").exits(0) })
	p.configure(s)
	return p
}

// configure writes foundry.toml, in which $WORLD stands for the world's address.
func (p *project) configure(s setup) {
	config := modelTable("default", p.model) + s.model + `
		[plugins.crew]
		source = "crew.wasm"
		net = ["$WORLD"]
		config.world = "http://$WORLD"
		call_timeout = "5m"
		` + s.crew + "\n" + s.rest
	p.write("foundry.toml", strings.ReplaceAll(config, "$WORLD", p.world.addr))
}

func modelTable(key string, server *modeltest.Server) string {
	return fmt.Sprintf("\n[models.%s]\nprovider = \"openai\"\nmodel = %[1]q\nbase_url = %q\n", key, server.URL)
}

func (p *project) write(name, content string) { testenv.WriteFile(p.t, p.dir, name, content) }

func (p *project) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

// process is foundry under way. Its output goes to files, which can be read meanwhile.
type process struct {
	t    *testing.T
	cmd  *exec.Cmd
	logs string
	wait func() result
}

const token = "a-token-for-the-tests-of-long-runs"

// start starts foundry, which is killed when the test ends.
func (p *project) start(args ...string) *process {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	proc := &process{t: p.t, cmd: exec.CommandContext(ctx, binary, args...), logs: p.t.TempDir()}
	proc.cmd.Dir = p.dir
	proc.cmd.Env = []string{
		"HOME=" + p.dir, "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"FOUNDRY_CACHE=" + testenv.CacheDir(), "FOUNDRY_TOKEN=" + token, "OPENAI_API_KEY=sk-for-the-fake-model",
	}
	stdout, stderr := proc.create("stdout"), proc.create("stderr")
	defer stdout.Close()
	defer stderr.Close()
	proc.cmd.Stdout, proc.cmd.Stderr = stdout, stderr
	proc.wait = sync.OnceValue(func() result {
		defer cancel()
		_ = proc.cmd.Wait() // the result has the status
		return result{p.t, args, proc.cmd.ProcessState.ExitCode(), proc.read("stdout"), proc.read("stderr")}
	})
	if err := proc.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { proc.wait() })
	return proc
}

func (proc *process) create(stream string) *os.File {
	file, err := os.Create(filepath.Join(proc.logs, stream))
	if err != nil {
		proc.t.Fatal(err)
	}
	return file
}

func (proc *process) read(stream string) string {
	data, err := os.ReadFile(filepath.Join(proc.logs, stream))
	if err != nil {
		proc.t.Error(err)
	}
	return string(data)
}

// kill ends the process with no warning.
func (proc *process) kill() {
	proc.t.Helper()
	if err := proc.cmd.Process.Kill(); err != nil {
		proc.t.Fatal(err)
	}
	proc.wait()
}

func (p *project) run(args ...string) result {
	p.t.Helper()
	return p.start(args...).wait()
}

// begin starts a run of an agent.
func (p *project) begin(agent, message string, flags ...string) *process {
	p.t.Helper()
	return p.start(append([]string{"run", "--agent", agent, "-p", message}, flags...)...)
}

// ask runs an agent to its end.
func (p *project) ask(agent, message string, flags ...string) result {
	p.t.Helper()
	return p.begin(agent, message, flags...).wait()
}

// result is how a command ended. Its checks return it, so that they chain.
type result struct {
	t              *testing.T
	args           []string
	status         int
	stdout, stderr string
}

func (r result) exits(status int, notes ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("foundry %.200q: status %d, want %d\n--- stdout\n%.3000s\n--- stderr\n%s",
			r.args, r.status, status, r.stdout, r.stderr[max(0, len(r.stderr)-3000):])
	}
	contains(r.t, r.stderr, notes...)
	return r
}

// answers checks that the command succeeded, and printed exactly one text.
func (r result) answers(text string) result {
	r.t.Helper()
	equal(r.t, "the answer", r.exits(0).stdout, text+"\n")
	return r
}

// mentions checks that the command succeeded, and printed these texts.
func (r result) mentions(parts ...string) result {
	r.t.Helper()
	contains(r.t, r.exits(0).stdout, parts...)
	return r
}

type run struct {
	ID, ConversationID, Agent, Status, Output, Error string
	ParentRunID, RootRunID                           string
	Turns                                            int
	Usage                                            struct{ InputTokens, OutputTokens int }
	Cost                                             *float64
}

// event is an event with the fields of its data that the tests read.
type event struct {
	Type, RunID string
	Data        struct {
		Tool, Output, Error, Message, Model, Purpose, Reason, Name string
		SubagentRunID, ApprovalID                                  string
		DurationMS                                                 float64
		Cost                                                       *float64
	}
}

// events returns those of one type that a stored run has of its own.
func (p *project) events(id, eventType string) []event {
	p.t.Helper()
	var events []event
	for line := range strings.Lines(p.run("show", id, "--json").exits(0).stdout) {
		events = append(events, decode[event](p.t, line))
	}
	own := events[0].RunID
	return slices.DeleteFunc(events, func(e event) bool { return e.Type != eventType || e.RunID != own })
}

// children returns the ids of the runs that a run has delegated to.
func (p *project) children(id string) (ids []string) {
	p.t.Helper()
	for _, e := range p.events(id, "tool.started") {
		if e.Data.SubagentRunID != "" {
			ids = append(ids, e.Data.SubagentRunID)
		}
	}
	return ids
}
