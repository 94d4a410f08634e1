package main_test

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"foundry/sdk/api"
)

func (p *project) hash(name string) string {
	p.t.Helper()
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.read(name))))
}

func TestInspectShowsTheWholePluginAndWritesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")

	p.run("inspect", "kit.wasm").exits(0).prints(
		"toolkit 1.2.3", p.hash("kit.wasm"), "echo(text, times?) [read-only]", "pay(to) [needs approval]", `region = "nowhere"`, "no network, no files, no secrets")
	p.run("inspect", "crew.wasm").exits(0).prints(
		"assembled [assembled for each run]", "prompt: Mind the weather.", "vital [required]", "heckler on run.started, run.completed",
		"secret CREW_TOKEN, sent to api.example.com", "To sign in.", "--secret CREW_TOKEN@api.example.com")
	p.lacksFile("../home/foundry")

	report := decode[struct {
		SHA256   string
		Manifest api.Manifest
	}](t, p.run("inspect", "kit.wasm", "--json").exits(0).stdout)
	equal(t, "hash", report.SHA256, p.hash("kit.wasm"))
	equal(t, "name", report.Manifest.Name, "toolkit")
}

func TestInspectAgainstShowsHowPermissionsChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("old.wasm", manifestModule(t, `{"abi":1,"tools":[{"name":"pay","needsApproval":true}],
		"permissions":{"net":[{"rule":"api.example.com"},{"rule":"old.example.org"}],"files":[{"path":"/work"}]}}`))
	p.write("new.wasm", manifestModule(t, `{"abi":1,"tools":[{"name":"pay"}],
		"permissions":{"net":[{"rule":"*.example.com","reason":"For mirrors."}],"files":[{"path":"/work","write":true}]}}`))

	p.run("inspect", "new.wasm", "--against", "old.wasm").exits(0).
		prints("+ net *.example.com", "For mirrors.", "+ write /work", "- net old.example.org", "+ pay\n", "- pay [needs approval]").
		hides("- net api.example.com", "- read")
	p.run("inspect", "new.wasm", "--against", "new.wasm").exits(0).prints("unchanged")
}

func TestPinnedPluginRunsOnlyUnchanged(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	pin := p.hash("kit.wasm")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nsha256 = %q", strings.ToUpper(pin))
	p.run("call", "kit", "add", `{"a":1,"b":2}`).answers("3")

	p.write("kit.wasm", p.read("crew.wasm"))

	p.run("call", "kit", "diary").exits(2).notes(p.hash("crew.wasm"), "pinned")
	p.ask("./kit.wasm").exits(2).notes("pinned")
	p.run("inspect", "kit").exits(0).prints(p.hash("crew.wasm")).notes("will not run")
}

func TestVersionNamesTheABIAndThePlatform(t *testing.T) {
	t.Parallel()
	p := newProject(t)

	p.run("version").exits(0).prints("foundry ", "ABI 1", runtime.GOOS+"/"+runtime.GOARCH)
	equal(t, "ABI", decode[struct{ ABI int }](t, p.run("version", "--json").exits(0).stdout).ABI, api.ABI)
}

func TestCompletionOffersKeysAndRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[models.tiny]\nprovider = 'offline'\n[plugins.shop]\nsource = 'kit.wasm'\n[agents.orders]\nplugins = ['shop']")
	id := p.run("run", "--json", "-p", "now").exits(0).endsWith("run.completed").RunID

	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		p.run("completion", shell).exits(0).prints("__complete")
	}
	p.run("__complete", "ins").exits(0).prints("inspect")
	p.run("__complete", "run", "").exits(0).prints("shop\n")
	p.run("__complete", "run", "--agent", "").exits(0).prints("orders\n")
	p.run("__complete", "run", "--model", "").exits(0).prints("tiny\n")
	p.run("__complete", "show", "").exits(0).prints(id)
}
