package host_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

type listedPackage struct {
	ImportPath    string
	Imports, Deps []string
}

// listPackages lists the packages that match a pattern, without their tests.
func listPackages(t *testing.T, pattern string, env ...string) []listedPackage {
	t.Helper()
	cmd := exec.Command("go", "list", "-json=ImportPath,Imports,Deps", pattern)
	cmd.Dir, cmd.Env, cmd.Stderr = "..", append(os.Environ(), env...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var packages []listedPackage
	for dec := json.NewDecoder(strings.NewReader(string(output))); dec.More(); {
		var p listedPackage
		if err := dec.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

// within reports whether an import path is one of the roots, or below one.
func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImportsGoOneWay(t *testing.T) {
	testenv.DependOnSources()
	const internal = "foundry/host/internal/"
	wasm := []string{"github.com/tetratelabs", "github.com/extism"}
	sql := []string{"database/sql", "modernc.org/sqlite", "github.com/jackc", "github.com/pressly/goose"}
	sdk := []string{"foundry/sdk", "foundry/internal/rules"}
	javaScript := []string{"github.com/dop251"}
	onlyImporter := map[string][]string{internal + "plugin": wasm, internal + "store": sql, internal + "mcp": {"github.com/modelcontextprotocol"}, "foundry/scripting": javaScript}
	neverReaches := map[string][]string{
		internal + "loop":   slices.Concat(wasm, sql, javaScript, []string{"net/http", internal + "run", internal + "event"}),
		internal + "run":    slices.Concat(wasm, sql, javaScript, []string{"net/http", internal + "model", internal + "config"}),
		"foundry/scripting": slices.Concat(wasm, sql, []string{"foundry/host", "foundry/sdk"}),
		// The drivers know no JavaScript.
		"foundry/scripting/browser": javaScript,
		"foundry/scripting/sandbox": javaScript,
		internal + "workflow":       slices.Concat(wasm, sql, []string{internal + "config"}),
		internal + "plugin":         javaScript,
		"foundry/inspector":         {"foundry/host"},
		"foundry/plugins":           {"foundry/host"},
	}

	packages := append(listPackages(t, "./..."), listPackages(t, "./sdk/...", "GOOS=wasip1", "GOARCH=wasm")...)

	if !slices.ContainsFunc(packages, func(p listedPackage) bool { return p.ImportPath == internal+"loop" }) {
		t.Fatal("the list lacks the loop")
	}
	for _, p := range packages {
		for _, imported := range p.Imports {
			for owner, roots := range onlyImporter {
				// River is handed the store's transaction.
				shared := p.ImportPath == internal+"cluster" && imported == "github.com/jackc/pgx/v5"
				if within(imported, roots...) && !within(p.ImportPath, owner) && !shared {
					t.Errorf("%s imports %s, which only %s may", p.ImportPath, imported, owner)
				}
			}
			if within(imported, "github.com/riverqueue") && p.ImportPath != internal+"cluster" {
				t.Errorf("%s imports %s, which only package cluster may", p.ImportPath, imported)
			}
			if within(imported, "github.com/chromedp") && !within(p.ImportPath, "foundry/scripting/browser") {
				t.Errorf("%s imports %s, which only the browser's driver may", p.ImportPath, imported)
			}
			first, _, _ := strings.Cut(imported, "/")
			if standard := first != "foundry" && !strings.Contains(first, "."); within(p.ImportPath, sdk...) && !standard && !within(imported, sdk...) {
				t.Errorf("%s imports %s, which is neither the SDK nor the standard library", p.ImportPath, imported)
			}
		}
		for root, banned := range neverReaches {
			if i := slices.IndexFunc(p.Deps, func(dep string) bool { return within(dep, banned...) }); i >= 0 && within(p.ImportPath, root) {
				t.Errorf("%s reaches %s", p.ImportPath, p.Deps[i])
			}
		}
	}
}
