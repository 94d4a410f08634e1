package main_test

import (
	"os"
	"path/filepath"
	"testing"

	"foundry/host/internal/model/modeltest"
)

func TestBadConfigNamesFileAndLineAndExitsWithTwo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for text, want := range map[string][]string{
		"[plugins.kit]\nsource = 'kit.wasm'\nnett = []":        {"foundry.toml:3:", `"nett"`, `did you mean "net"?`},
		"# Shop\n[plugins.kit]\n\nsource = 7":                  {"foundry.toml:4:", "plugins.kit.source", "string"},
		"\ufeff[limits]\r\n\r\nmax_turns = 'ten'\r\n":          {"foundry.toml:3:", "whole number"},
		"[agents.a]\nprompt = 'unclosed\nplugins = []":         {"foundry.toml:2:", "not valid TOML"},
		"[models.default]\nmodel = 'x'\nprovider = 'anthropc'": {"foundry.toml:3:", `did you mean "anthropic"?`},
	} {
		p.write("foundry.toml", text)
		p.ask().exits(2).notes(want...)
	}
	p.configure("")
	p.write(".env", "A=1\nOPENAI_API_KEY sk-do-not-print\n")
	p.ask().exits(2).notes(".env:2:", "NAME=value").hides("sk-do-not-print")
}

func TestConfigAndDotenvSavedOnWindowsWork(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := modeltest.Script(t, says("Hello."))
	p.write("foundry.toml", "\ufeff[plugins.kit]\r\nsource = 'kit.wasm'\r\n[agents.a]\r\nplugins = ['kit']\r\nprompt = '''\r\nOne.\r\nTwo.'''\r\n")
	p.write(".env", "\ufeffFOUNDRY_MODEL=openai/fake\r\nOPENAI_BASE_URL="+server.URL+"\r\nexport OPENAI_API_KEY=\"from-the-file\"\r\n")

	p.ask().answers("Hello.")
	req := lastRequest(t, server)
	equal(t, "prompt", texts(req, "system"), []string{"One.\nTwo."})
	equal(t, "key", req.Header.Get("Authorization"), "Bearer from-the-file")

	p.env["OPENAI_API_KEY"] = "from-the-shell"
	p.ask().exits(0)
	equal(t, "key that wins", lastRequest(t, server).Header.Get("Authorization"), "Bearer from-the-shell")
}

func TestDotenvCannotMoveTheCache(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	delete(p.env, "FOUNDRY_CACHE")
	p.env["LOCALAPPDATA"] = p.home
	p.write("tiny.wasm", manifestModule(t, oneTool))
	p.write(".env", "FOUNDRY_CACHE=planted\nXDG_CACHE_HOME='"+filepath.ToSlash(p.path("planted"))+"'\n")

	p.run("inspect", "tiny.wasm").exits(0)

	p.lacksFile("planted")
	if entries, err := os.ReadDir(p.home); err != nil || len(entries) == 0 {
		t.Errorf("want the cache in the home folder, got %v, %v", entries, err)
	}
}
