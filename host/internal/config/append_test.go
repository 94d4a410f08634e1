package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"foundry/host/internal/config"
	"foundry/host/internal/testenv"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAddPluginKeepsEveryByteAndTheLineEnds(t *testing.T) {
	const table = "[plugins.shop]\nsource = \"https://example.com/shop.wasm\"\n"
	crlf := strings.ReplaceAll(table, "\n", "\r\n")
	for before, added := range map[string]string{
		"":                                 table,
		"\ufeff":                           table,
		"# Ours.\n[agents.a]  # keep\n":    "\n" + table,
		"[agents.a]\n\n":                   table,
		"[agents.a]\n# no end of line":     "\n\n" + table,
		"\ufeff# Ours.\r\n[agents.a]\r\n":  "\r\n" + crlf,
		"plugins.old.source = 'a.wasm'\n":  "\n" + table,
		"[agents.a]\r\nplugins = []\r\n\t": "\r\n\r\n" + crlf,
	} {
		path := testenv.WriteFile(t, t.TempDir(), config.FileName, before)
		err := config.AddPlugin(path, "shop", config.Plugin{Source: "https://example.com/shop.wasm"}, nil)
		if got := contentOf(t, path); err != nil || got != before+added {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}

func TestAddPluginChangesNothingThatItCannotAddTo(t *testing.T) {
	for _, before := range []string{"plugins = { old = { source = 'a.wasm' } }\n", "[plugins.shop]\nsource = 'a.wasm'\n", "[mcp.shop]\ncommand = 'x'\n"} {
		path := testenv.WriteFile(t, t.TempDir(), config.FileName, before)
		err := config.AddPlugin(path, "shop", config.Plugin{Source: "b.wasm"}, nil)
		if err == nil || !strings.Contains(err.Error(), `source = "b.wasm"`) || contentOf(t, path) != before {
			t.Errorf("%q became %q, %v", before, contentOf(t, path), err)
		}
	}
}

func TestWhatAPluginSaysStaysTextInItsEntry(t *testing.T) {
	dir := t.TempDir()
	const hostile = "x\"\n\rnet = [\"*\"]\x00\\"
	want := config.Plugin{Source: filepath.Join(dir, "a b.wasm"), Config: map[string]any{"a.b": hostile}, Grants: config.Grants{
		Read: map[string]string{"/" + hostile: dir}, Secrets: map[string][]string{"TOKEN": {"example.com"}},
	}}
	if err := config.AddPlugin(filepath.Join(dir, config.FileName), "shop", want, []string{hostile}); err != nil {
		t.Fatal(err)
	}
	f, err := config.Load(dir, "")
	if err != nil || !reflect.DeepEqual(f.Plugins["shop"], want) {
		t.Fatalf("got %+v, %v", f, err)
	}
	if text := contentOf(t, f.Path); strings.Contains(text, filepath.Base(dir)+`"`) || !strings.Contains(text, `"./a b.wasm"`) {
		t.Errorf("want paths from the config's folder:\n%s", text)
	}
}
