package main_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNewMovesIntoAFreshRepository(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("README.md", "Mine.")
	p.write(".gitignore", "*.wasm\nnotes")
	p.run("new", "./").exits(0).notes("Keeping the README.md", "to .gitignore").hides("cd ")
	equal(t, "the README", p.read("README.md"), "Mine.")
	equal(t, "what is ignored", p.read(".gitignore"), "*.wasm\nnotes\n.foundry/\n.env\n")
	contains(t, p.read("main.go"), `"project"`)
	p.lacksFile("go.work")
}

func TestNewProjectIsWholeInsideAGoWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("go.work", "go 1.26.0\nuse ./other\n")
	p.write("other/go.mod", "module other\n")
	p.run("new", "inner").exits(0)
	p.dir = p.path("inner")
	p.slowly("go", "list", "-deps", ".").exits(0).prints("foundry/sdk", "example.com/inner")
}

func TestSlipsOfANewAuthorGetTheirRemedy(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run("new", "").exits(2).notes("name is empty")
	p.lacksFile("main.go")
	p.run("new", "--", "-x").exits(0).prints("cd ./-x")
	p.run("new", "web", "--lang", "ts").exits(2).notes(`"assemblyscript"`)
	p.run("add", "registry.example/notes:1").exits(2).notes("put oci:// before")
	p.run("build", "ftp://registry.example/other.wasm").exits(2).notes("downloaded, not built")
}

func TestSchemaPrintsTheGeneratedFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, name := range []string{"abi", "config"} {
		want, err := os.ReadFile(filepath.Join(repository, "sdk", "schemas", name+".json"))
		if err != nil || p.run("schema", name).exits(0).stdout != string(want) {
			t.Errorf("the schema %s is not the generated file: %v", name, err)
		}
	}
	p.run("schema", "confg").exits(2).notes(`did you mean "config"`)
}

func TestPluginWithNoRuntimeIsToldWhyItFailed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.needs("clang", "wasm-ld")
	p.run("new", ".", "--lang", "c").exits(0)
	p.edit("agent.c", "  foundry_reply(", `  if (a && !fopen("/work/notes.txt", "r")) foundry_fail(call, "no notes"); foundry_reply(`)
	p.run("call", ".", "add", `{"a":1,"b":0}`).exits(1).notes("/work/notes.txt", "--allow-read DIR:/work")

	// Rust and AssemblyScript trap like this when their memory cannot grow.
	p.write("hog.wasm", speaker(t, soundTool, "(loop $l (br_if $l (i32.ge_s (memory.grow (i32.const 256)) (i32.const 0)))) unreachable"))
	p.run("call", "hog.wasm", "t").exits(1).notes("may have run out of memory", "memory_mib")
	p.write("bug.wasm", speaker(t, soundTool, "unreachable"))
	p.run("call", "bug.wasm", "t").exits(1).notes("unreachable").hides("memory")
}
