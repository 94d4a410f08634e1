package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// copySupport makes a module of the example, in the folder support.
func (p *project) copySupport() {
	p.t.Helper()
	if err := os.CopyFS(p.path("support"), os.DirFS(filepath.Join(repository, "examples", "support"))); err != nil {
		p.t.Fatal(err)
	}
	p.write("support/go.mod", "module support\n\ngo 1.26.0\n\nrequire foundry v0.0.0\n\nreplace foundry => "+`"`+filepath.ToSlash(repository)+`"`+"\n")
}

func TestExampleRunsFromItsSourceFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	support := filepath.Join(repository, "examples", "support")

	p.run("run", support, "-p", "lookup_order id=A-1001").exits(0).prints("Trail backpack").notes(offlineNotice)

	server := p.script(calls(`refund {"id":"A-1002"}`, `lookup_order {"id":"B-7"}`), says("Refunded."))
	p.ask(support, "--context", "plan=pro", "--set", "shop=Peak Gear").answers("Refunded.").notes("Refunded $54.50", "a tool failed")
	req := lastRequest(t, server)
	contains(t, texts(req, "system")[0], "You work for Peak Gear.")
	contains(t, req.Messages[len(req.Messages)-1].Text, "Refunded in this conversation: A-1002.")
}

func TestSourceFolderIsBuiltOnceAndAgainAfterAnEdit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.copySupport()
	lookUp := func() result { return p.run("call", "support", "lookup_order", `{"id":"A-1001"}`) }

	lookUp().exits(0).prints("Trail backpack").notes("Building support")
	lookUp().exits(0).prints("Trail backpack").hides("Building", "Compiling")

	p.write("support/orders.go", strings.Replace(p.read("support/orders.go"), "Trail backpack", "Trail rucksack", 1))
	lookUp().exits(0).prints("Trail rucksack").notes("Building support")

	p.write("support/typo.go", "package main\n\nvar _ = undeclared\n")
	lookUp().exits(2).notes("typo.go:3:", "undeclared")
}

func TestSourceFolderOfAPluginCannotBeWrittenThroughAGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.copySupport()
	p.configure("[plugins.support]\nsource = 'support'")
	before := p.read("support/main.go")

	results, _ := p.try([]string{"kit.wasm", "--allow-write", ".:/work"},
		`write_file {"path":"/work/support/main.go","text":"x"}`, `write_file {"path":"/work/support/new.go","text":"x"}`)

	lacks(t, strings.Join(results, "\n"), "written")
	equal(t, "source", p.read("support/main.go"), before)
	p.lacksFile("support/new.go")
}

func (p *project) lacksFile(name string) {
	p.t.Helper()
	if _, err := os.Lstat(p.path(name)); err == nil {
		p.t.Errorf("%s exists", name)
	}
}

func TestWhatAConfiguredPluginIsBuiltFromCannotBeWrittenThoughItIsNotLoaded(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("go.mod", "module mine\n\ngo 1.26\n")
	p.write("agent/main.go", "package main\n\nimport _ \"mine/lib\"\n\nfunc main() {}\n")
	p.write("lib/lib.go", "package lib\n")
	p.write("vendor/README", "")
	p.configure("[plugins.mine]\nsource = 'agent'")

	results, _ := p.try([]string{"kit.wasm", "--allow-write", ".:/work"},
		`write_file {"path":"/work/lib/lib.go","text":"x"}`, `write_file {"path":"/work/go.mod","text":"x"}`,
		`write_file {"path":"/work/vendor/modules.txt","text":"x"}`, `write_file {"path":"/work/notes.txt","text":"x"}`)

	lacks(t, strings.Join(results[:3], "\n"), "written")
	equal(t, "a file that no plugin is built from", results[3], "written")
}
