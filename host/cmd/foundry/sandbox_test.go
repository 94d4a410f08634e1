package main_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

// sandboxProject is a project whose sandboxes use bubblewrap, and have python3 and curl.
func sandboxProject(t *testing.T) *project {
	t.Helper()
	for _, program := range []string{"bwrap", "/usr/bin/python3", "/usr/bin/curl"} {
		testenv.Program(t, program)
	}
	if output, err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this test needs a bwrap that may make namespaces: %s", output)
	}
	return newProject(t)
}

// inSandbox runs a script in which id is a sandbox, and fails(f) is the message that f throws.
func (p *project) inSandbox(source string, args ...string) result {
	p.t.Helper()
	p.write("sandbox.js", `const {id} = sandbox.create({}), fails = f => { try { f() } catch (e) { return e.message } }; `+source)
	return p.run(append([]string{"script", "sandbox.js", "--sandbox"}, args...)...)
}

// hasValue checks the value of a script, whatever its layout.
func (r result) hasValue(want string) {
	r.t.Helper()
	if got := r.exits(0).stdout; strings.Join(strings.Fields(got), "") != strings.Join(strings.Fields(want), "") {
		r.t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestSandboxFunctionsKeepTheirShapesAndTheWorkspaceOutlivesTheRun(t *testing.T) {
	t.Parallel()
	p := sandboxProject(t)
	p.env["PRIVATE"] = "of the host"
	p.inSandbox(`[
		id,
		sandbox.writeFile({id, path: "src/a.txt", content: "é\n"}),
		sandbox.writeFile({id, path: "b.bin", content: "/wA=", encoding: "base64"}),
		sandbox.exec({id, command: "cat a.txt -; echo $A$PRIVATE >&2; exit 3", cwd: "src", stdin: "in", env: {A: "set"}}),
		sandbox.exec({id, command: "sleep 600", timeoutMs: 50}),
		sandbox.listFiles({id, recursive: true}),
		fails(() => sandbox.readFile({id, path: "b.bin"})),
		sandbox.listFiles(sandbox.create({name: "other"})),
	]`).hasValue(`[
		"main", {"path": "src/a.txt", "size": 3}, {"path": "b.bin", "size": 2},
		{"exitCode": 3, "stdout": "é\nin", "stderr": "set\n"},
		{"exitCode": 124, "stdout": "", "stderr": "", "timedOut": true},
		{"files": [{"path": "b.bin", "type": "file", "size": 2}, {"path": "src", "type": "directory", "size": 0}, {"path": "src/a.txt", "type": "file", "size": 3}]},
		"sandbox.readFile: \"b.bin\" is not UTF-8 text; read it with encoding: \"base64\"",
		{"files": []}
	]`)
	p.inSandbox(`[
		sandbox.list({}),
		sandbox.readFile({id, path: "/workspace/src/a.txt"}),
		sandbox.close({id}),
		sandbox.readFile({id, path: "b.bin", encoding: "base64"}).content,
		sandbox.removeFile({id, path: "src", recursive: true}),
		sandbox.exec({id, command: "ls"}).stdout,
		sandbox.destroy({id}),
		fails(() => sandbox.exec({id, command: "ls"})),
		fails(() => sandbox.exec({id: "..", command: "ls"})),
		/small letters/.test(fails(() => sandbox.create({name: "../up"}))),
		["a", "b", "c", "d", "e"].map(name => fails(() => sandbox.create({name})) ?? "ok").slice(3),
	]`).hasValue(`[
		[{"id": "main", "running": true}, {"id": "other", "running": false}],
		{"path": "/workspace/src/a.txt", "content": "é\n"}, {"id": "main", "running": false}, "/wA=", {"path": "src"}, "b.bin\n",
		{"id": "main", "running": false},
		"sandbox.exec: there is no sandbox \"main\"; the ids are other",
		"sandbox.exec: there is no sandbox \"..\"; the ids are other",
		true, ["ok", "sandbox.create: 4 sandboxes are running, which is the most; end one with sandbox.close"]
	]`)
}

func TestSandboxServicesAndBackgroundCommandsGoByName(t *testing.T) {
	t.Parallel()
	sandboxProject(t).inSandbox(`
		const web = {id, name: "web", port: 8000, command: "exec python3 -m http.server $PORT", timeoutMs: 120000};
		const started = sandbox.startService(web);
		const {name} = sandbox.exec({id, background: true, command: "until [ -e go ]; do sleep 0.01; done; seq 3; curl -so /dev/null localhost:8000/asked"});
		[
			/^http:..127.0.0.1:\d+$/.test(started.url),
			fails(() => sandbox.startService(web)),
			sandbox.wait({id, name, timeoutMs: 1}),
			sandbox.writeFile({id, path: "go", content: ""}) && sandbox.wait({id, name}),
			sandbox.serviceLogs({id, name, tail: 1}).stdout,
			sandbox.serviceLogs({id, name: "web"}).stderr.includes("GET /asked"),
			sandbox.services({id}).map(s => [s.name, s.running]),
			sandbox.stopService({id, name: "web"}),
			fails(() => sandbox.stopService({id, name: "wbe"})),
			sandbox.startService(web).url === started.url,
		]`).hasValue(`[
		true, "sandbox.startService: \"web\" is running already; stop it with sandbox.stopService, or give another name",
		{"name": "job-1", "running": true, "stdout": "", "stderr": ""},
		{"name": "job-1", "running": false, "exitCode": 0, "stdout": "1\n2\n3\n", "stderr": ""},
		"3\n", true, [["web", true], ["job-1", false]], {"name": "web", "running": false, "port": 8000},
		"sandbox.stopService: there is no service \"wbe\"; the names are web, job-1", true
	]`)
}

func TestSandboxReachesOnlyWhatIsGranted(t *testing.T) {
	t.Parallel()
	p := sandboxProject(t)
	serve := func() string {
		return strings.TrimPrefix(newSite(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }).url, "http://")
	}
	whole, part, none := serve(), serve(), serve()
	r := p.inSandbox(fmt.Sprintf(`
		const curl = line => sandbox.exec({id, command: "curl -fs " + line}).stdout, proxied = line => curl("--noproxy '' " + line);
		[curl("%[1]s"), proxied("-p %[1]s"), proxied("%[2]s/open"), proxied("%[2]s/shut"), proxied("-p %[2]s/open"), curl("%[2]s/open"), curl("%[3]s"), proxied("%[3]s")]`,
		whole, part, none), "--allow-net", whole, "--allow-net", "GET "+part+"/open")
	r.hasValue(`["reached", "reached", "reached", "", "", "", "", ""]`)
	r.notes("--allow-net " + none)
}

func TestSandboxFailureListsWhatItHadDone(t *testing.T) {
	t.Parallel()
	sandboxProject(t).inSandbox("sandbox.exec({id, command: 'ln -s / root'});\nsandbox.readFile({id, path: 'root/etc/passwd'})").
		exits(1).notes("line 2", "leads out of the workspace", "in the sandbox main, run ln -s / root")
}

func TestSandboxRefusesWithNoBackEnd(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.env["PATH"] = p.home
	p.inSandbox(`sandbox.exec({id, command: "true"})`, "--data", "data").exits(1).notes("commands never run without one", "docker is not on PATH")
	if left, _ := filepath.Glob(p.path("data/workspaces/*/*/sandboxes/*")); len(left) > 0 {
		t.Errorf("the failed start has left %v", left)
	}
}

func TestSandboxIsLentFoldersButNeverTheProjectsSecrets(t *testing.T) {
	t.Parallel()
	p := sandboxProject(t)
	p.write("tools/version", "7")
	for _, name := range []string{"tools", "tools/version"} {
		if err := os.Chmod(p.path(name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(p.dir, p.path("self")); err != nil {
		t.Fatal(err)
	}
	const config = "[sandbox]\nread = { '/opt/tools' = %q }\nenv = { TOOLS = '/opt/tools' }"
	p.configure(config, "tools")
	p.inSandbox(`sandbox.exec({id, command: "cat $TOOLS/version"}).stdout`).hasValue(`"7"`)
	for _, dir := range []string{".", "..", "self", ".foundry/workspaces"} {
		p.configure(config, dir)
		p.inSandbox(`id`).exits(2).notes("for Foundry's secrets or data")
	}
}
