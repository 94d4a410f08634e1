package main_test

import (
	"os"
	"testing"
)

func TestAddOnATerminalWritesOnlyWhatIsAgreedTo(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("files")
	p.write("docs/a.txt", "alpha")

	c := p.onTerminal("add", "files.wasm")
	c.answer("Grant it?", ctrlC)
	c.exits(130)
	if _, err := os.Stat(p.path("foundry.toml")); err == nil {
		t.Fatal("an interrupted add wrote the config")
	}

	c = p.onTerminal("add", "files.wasm", "--name", "notes")
	c.answer("Grant it?", "y"+enter)
	c.answer("Which folder?", "docs"+enter)
	c.answer("Grant it?", "n"+enter)
	c.exits(0)
	contains(t, p.read("foundry.toml"), "\nread = { \"/work\" = \"./docs\" }\n", `# Asked for, and not granted: write = { "/work" = "FOLDER" }`)
	p.run("call", "notes", "read", `{"path":"a.txt"}`).exits(0).prints("alpha")
}
