package bundle_test

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/bundle"
)

func TestGoProjectHasEveryFileOfTheSDK(t *testing.T) {
	files, err := bundle.Project("go", "x")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "list", "-f", `{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`, "foundry/sdk/...")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	listing, err := cmd.Output()
	if err != nil || len(listing) == 0 {
		t.Fatal(err)
	}
	for _, file := range strings.Fields(string(listing)) {
		if files[strings.TrimPrefix(file, "foundry/")] == nil {
			t.Errorf("%s is not embedded; add it to sdk/sources.go", file)
		}
	}
}

func TestGoProjectImportsNothingOfFoundryThatItLacks(t *testing.T) {
	files, err := bundle.Project("go", "x")
	if err != nil {
		t.Fatal(err)
	}
	folders := map[string]bool{}
	for name := range files {
		folders["foundry/"+path.Dir(name)] = true
	}
	for name, content := range files {
		if path.Ext(name) != ".go" {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, content, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			if imported := strings.Trim(spec.Path.Value, `"`); strings.HasPrefix(imported, "foundry/") && !folders[imported] {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestEveryProjectIsWholeAndHasNoDisguisedFile(t *testing.T) {
	for _, language := range bundle.Languages {
		files, err := bundle.Project(language, "shop")
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"README.md", "foundry.toml", ".gitignore", "sdk/foundry.schema.json"} {
			if len(files[name]) == 0 {
				t.Errorf("%s has no %s", language, name)
			}
		}
		for name, content := range files {
			if filepath.Ext(name) == ".tmpl" || strings.Contains(name, "template") || strings.Contains(string(content), "__NAME__") {
				t.Errorf("%s: %s is still a template", language, name)
			}
		}
	}
}

func TestProjectNameSuitsEveryLanguage(t *testing.T) {
	for folder, want := range map[string]string{
		"My Agent_2": "my-agent-2", "2048": "agent-2048", "日本": "agent", "test": "test-agent", `a"b`: "a-b", "Café Été": "cafe-ete", "aux": "aux-agent",
		strings.Repeat("x", 55) + "-long": strings.Repeat("x", 55),
	} {
		if got := bundle.ProjectName(folder); got != want {
			t.Errorf("%q gives %q, want %q", folder, got, want)
		}
	}
}
