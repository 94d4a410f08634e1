package main_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

// needs skips the test without a program, and keeps the toolchains' own folders in reach
// from a home that is empty.
func (p *project) needs(programs ...string) {
	p.t.Helper()
	for _, program := range programs {
		testenv.Program(p.t, program)
	}
	home, _ := os.UserHomeDir()
	p.env["CARGO_HOME"], p.env["RUSTUP_HOME"] = filepath.Join(home, ".cargo"), filepath.Join(home, ".rustup")
	for _, name := range []string{"CARGO_HOME", "RUSTUP_HOME", "WASI_SDK_PATH", "WASI_SYSROOT"} {
		if value := os.Getenv(name); value != "" {
			p.env[name] = value
		}
	}
	p.env["CARGO_TARGET_DIR"], p.env["ZIG_GLOBAL_CACHE_DIR"] = filepath.Join(testenv.CacheDir(), "cargo"), filepath.Join(testenv.CacheDir(), "zig")
}

func (p *project) needsRust() {
	p.t.Helper()
	p.needs("cargo", "rustc")
	libraries, _ := exec.Command("rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown").Output()
	if _, err := os.Stat(strings.TrimSpace(string(libraries))); err != nil && os.Getenv("CI") != "true" {
		p.t.Skip("this test needs Rust's target wasm32-unknown-unknown")
	}
}

func (p *project) edit(name, from, to string) {
	p.t.Helper()
	text := p.read(name)
	if !strings.Contains(text, from) {
		p.t.Fatalf("%s has no %q", name, from)
	}
	p.write(name, strings.Replace(text, from, to, 1))
}

// The tutorial does the same for Go. Watching is alike for all languages, so dev is tried on C and Go.
func TestNewProjectBuildsRunsAndPassesItsOwnTest(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct {
		needs           func(*project)
		test, file, sum string
	}{
		"c":              {func(p *project) { p.needs("clang", "wasm-ld") }, "sh test.sh", "agent.c", "a + b"},
		"rust":           {(*project).needsRust, "cargo test --quiet", "src/lib.rs", "input.a + input.b"},
		"assemblyscript": {func(p *project) { p.needs("node", "npm", "asc") }, "npm test --no-update-notifier", "assembly/index.ts", "asNumber() + call"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			c.needs(p)
			p.env["FOUNDRY"] = binary
			p.write("Cargo.toml", "[workspace]") // which does not list the project
			p.run("new", "Fresh "+language, "--lang", language).exits(0).prints("cd 'Fresh " + language).hides("needs")
			p.dir = p.path("Fresh " + language)
			p.slowly(binary, "build", "-o", "../out/agent.wasm").exits(0).prints("agent.wasm", "sha256")
			p.run("check", "--strict", "../out/agent.wasm").exits(0).prints("Passed")
			p.run("run", "-p", "add a=2 b=3").answers("add returned: 5").hides("Building")
			p.slowly(strings.Fields(c.test)...).exits(0)

			p.edit(c.file, c.sum, "undeclared + "+c.sum)
			p.slowly(binary, "call", ".", "add").exits(2).notes("does not build", "undeclared", filepath.Base(c.file))
		})
	}
}

// slowly runs what may outlast patience: a cold build, or one that waits for another
// test's lock on Cargo's folder.
func (p *project) slowly(command ...string) result {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.command().Env
	return launch(p.t, cmd).wait()
}

// reloads has dev serve a project whose tool add needs approval, and then turns its sum into a product.
func (p *project) reloads(file, sum, product string) {
	t := p.t
	s := p.startServer("dev")
	begin := func() string {
		id := decode[struct{ ID string }](t, s.expect(202, "POST /api/runs", `{"message":"add a=2 b=3"}`)).ID
		s.awaitEvent(id, "run.waiting")
		return id
	}
	finish := func(id string) string {
		p.run("approve", id).exits(0)
		return s.awaitEvent(id, "run.completed")
	}
	underWay := begin()

	p.edit(file, sum, "undeclared + "+sum+" +")
	s.stderr.await("keeps serving")
	s.stderr.await(filepath.Base(file))
	contains(t, s.expect(200, "GET /api/plugins", ""), `"buildError"`, filepath.Base(file))
	contains(t, finish(begin()), "add returned: 5")

	p.edit(file, "undeclared + "+sum+" +", product)
	s.stderr.await("Reloaded")
	lacks(t, s.expect(200, "GET /api/plugins", ""), `"buildError"`)
	contains(t, finish(begin()), "add returned: 6")
	contains(t, finish(underWay), "add returned: 5")

	p.write("foundry.toml", p.read("foundry.toml")+"\n")
	s.stderr.await("restart foundry dev")
}

func (s served) awaitEvent(runID, eventType string) string {
	s.t.Helper()
	events := s.open("GET /api/events?runId="+runID, "", "text/event-stream")
	defer events.Body.Close()
	for lines := bufio.NewScanner(events.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), `"`+eventType+`"`) {
			return lines.Text()
		}
		lacks(s.t, lines.Text(), `"run.failed"`)
	}
	s.t.Fatalf("the run had no %s", eventType)
	return ""
}

func TestBuildCommandOfTheConfigIsRunWatchedAndProtected(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.needs("clang", "wasm-ld")
	p.run("new", "src", "--lang", "c").exits(0)
	p.write("plugin/notes.txt", "")
	p.configure(`[plugins.sums]
source = "plugin"
approve = ["add"]
build = ["clang", "--target=wasm32-wasi", "-mexec-model=reactor", "-I../src/sdk", "../src/agent.c", "-o", "{out}"]
inputs = ["src/sdk"]`)

	p.run("build", "sums").exits(0).prints("sums.wasm")
	results, _ := p.try([]string{"kit.wasm", "--allow-write", ".:/work"},
		`write_file {"path":"/work/src/agent.c","text":"x"}`, `write_file {"path":"/work/src/sdk/foundry.h","text":"x"}`, `write_file {"path":"/work/src/README.md","text":"x"}`)
	lacks(t, results[0]+results[1], "written")
	equal(t, "a file that is no input", results[2], "written")

	delete(p.env, "FOUNDRY_MODEL")
	p.reloads("src/agent.c", "a + b", "a * b")
}

func TestPluginInZigPassesTheCheck(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.needs("zig")
	example := filepath.Join(repository, "examples", "zig")

	p.run("check", "--strict", example).exits(0).prints("Passed", "2 trial calls")
	for _, want := range []string{"sheep: 2", "sheep: 4"} {
		p.run("run", example, "--conversation", "farm", "-p", "count thing=sheep by=2").answers("count returned: " + want)
	}
}

func TestNewReplacesNothingAndNamesAMissingToolchain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("mine/README.md", "mine")
	p.write("mine/main.go", "mine")
	p.write("mine/.gitignore", "mine")
	p.run("new", "mine").exits(2).notes("already has main.go,", "nothing was written")
	equal(t, "the files", p.read("mine/main.go")+p.read("mine/.gitignore"), "minemine")
	p.lacksFile("mine/go.mod")
	p.run("new", "mine/README.md").exits(2).notes("is a file")
	p.run("new", "other", "--lang", "rsut").exits(2).notes(`did you mean "rust"`)
	p.lacksFile("other")

	p.env["PATH"] = p.home
	for language, remedy := range map[string]string{"go": "go.dev/dl", "rust": "rustup.rs", "c": "apt install clang", "assemblyscript": "nodejs.org"} {
		p.run("new", "in-"+language, "--lang", language).exits(0).notes(remedy)
		p.run("build", "in-"+language).exits(2).notes("not on PATH", remedy)
		p.lacksFile("in-" + language + ".wasm")
	}
}

func TestBuildWritesOnlyAPluginAndOnlyOverAModule(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.needs("clang", "wasm-ld")
	p.write("plain/plain.c", `__attribute__((export_name("f"))) void f(void) {}`)
	p.run("build", "plain").exits(2).notes("not a plugin")
	p.lacksFile("plain.wasm")

	p.run("new", "fetch", "--lang", "c").exits(0)
	p.run("build", "fetch").exits(0).hides("first-party")
	p.run("call", "fetch.wasm", "add", `{"a":1,"b":2}`).answers("3")

	p.run("new", "sums", "--lang", "c").exits(0)
	p.run("build", "sums", "-o", "sums/agent.c").exits(2).notes("does not end in .wasm")
	p.run("build", "sums", "-o", "out/").exits(0).notes("Building sums")
	p.run("build", "out/sums.wasm").exits(2).notes("is a file")
	p.configure("[plugins.sums]\nsource = 'sums'\nbuild = ['make']")
	p.run("build", "sums").exits(2).notes("foundry.toml:3", "{out}")
}

func TestFirstPartyPluginIsFoundByNameAndNothingPassesForIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run("call", "memory", "remember", `{"text":"Tuesdays"}`).exits(0).hides("in this folder")

	p.dir = p.path("elsewhere")
	p.write("memory", manifestModule(t, oneTool))
	p.run("call", "memory", "recall").exits(0).prints("Tuesdays").notes("write ./memory").hides("Building")
	p.run("call", "foundry:memory", "recall").exits(0).prints("Tuesdays")
	p.run("inspect", "./memory").exits(0).prints("trip").hides("recall")
	p.run("inspect", "memroy").exits(2).notes(`did you mean the plugin "memory"`)
	p.run("inspect", "foundry:../sdk").exits(2).notes("no first-party plugin")

	r := p.run("run", "./memory", "memory", "--json", "-p", "recall").exits(0)
	equal(t, "the second plugin's name", field(t, "plugin", r.events("tool.completed")...), []string{"memory-2"})

	p.configure("[plugins.notes]\nsource = 'foundry:memory'\napprove = ['recall']")
	p.run("run", "memory", "-p", "recall").exits(3)
}

func TestRunOfAFirstPartyPluginGoesOnInAnotherProcess(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(`pay {"to":"north"}`, `remember {"text":"paid"}`), says("Done."))
	p.run("run", "kit.wasm", "memory", "-p", "Go.").exits(3)
	p.run("approve", "last").answers("Done.")
	p.run("call", "memory", "recall").exits(0).prints("paid")
}

func TestDoctorTellsWhatIsAbsentFromWhatIsBroken(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.env["PATH"] = p.home
	p.run("doctor").exits(0).prints("offline stand-in", "go.dev/dl", "rustup.rs", "memory").hides("problem")
	p.lacksFile(".foundry")

	p.write("crate/Cargo.toml", "")
	p.write("shop.wasm", "changed")
	p.write(".env", "SHOP_TOKEN=tok-5a7c91d3e\nOPENAI_API_KEY="+modelKey)
	p.configure(`[models.good]
provider = "openai"
model = "one"
[models.keyless]
provider = "anthropic"
model = "two"
[plugins.crate]
source = "crate"
[mcp.files]
command = "no-such-server"
[browser]
path = "no-such-browser"
[agents.web]
browser = true
[plugins.gone]
source = "gone.wasm"
[plugins.shop]
source = "shop.wasm"
sha256 = "%s"
raw_secrets = ["SHOP_TOKEN", "UNSET_TOKEN"]`, strings.Repeat("0", 64))
	r := p.run("doctor", "--json").exits(2).hides("tok-5a7c91d3e", modelKey)
	got := map[string]string{}
	for _, c := range decode[struct{ Checks []map[string]string }](t, r.stdout).Checks {
		got[c["name"]] = c["status"] + ": " + c["detail"]
	}
	for name, parts := range map[string][]string{
		"good": {"ok: openai/one"}, "keyless": {"problem", "ANTHROPIC_API_KEY"}, "keys": {"OPENAI_API_KEY"},
		"crate": {"problem", "rustup.rs"}, "gone": {"problem", "gone.wasm"}, "shop": {"problem", "pinned"},
		"SHOP_TOKEN": {"ok: set"}, "UNSET_TOKEN": {"problem"}, "Rust": {"absent"},
		"files": {"problem", "no-such-server"}, "browser": {"problem", "no-such-browser"}, "sandbox": {"absent"},
	} {
		contains(t, got[name], parts...)
	}

	p.configure("[plugin.x]")
	p.run("doctor").exits(2).prints("foundry.toml:1", "Toolchains")
}
