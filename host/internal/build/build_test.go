package build_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/build"
	"foundry/host/internal/cache"
	"foundry/host/internal/testenv"
)

// workshop is a plugin's module, a module that it replaces, and a cache.
type workshop struct {
	t      *testing.T
	root   string
	cache  *cache.Cache
	source build.Source
}

func newWorkshop(t *testing.T) *workshop {
	store, err := cache.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &workshop{t, root, store, build.Source{Dir: filepath.Join(root, "app")}}
	w.write("lib/go.mod", "module lib\ngo 1.26\n")
	w.write("lib/lib.go", "package lib\nvar Word = \"first word\"\n")
	w.write("app/go.mod", "module app\ngo 1.26\nrequire lib v0.0.0\nreplace lib => ../lib\n")
	w.write("app/text/prompt.txt", "first prompt")
	w.write("app/main.go", "package main\nimport (_ \"embed\"; \"lib\")\n//go:embed text/prompt.txt\nvar prompt string\nfunc init() { println(prompt, lib.Word) }\nfunc main() {}\n")
	return w
}

func (w *workshop) write(name, content string) string {
	return testenv.WriteFile(w.t, w.root, name, content)
}

func (w *workshop) try(ctx context.Context) (result *build.Result, built bool, err error) {
	result, err = build.Build(ctx, w.source, w.cache, func() { built = true })
	return result, built, err
}

// expect builds, and checks whether the toolchain ran and that the module holds a text.
func (w *workshop) expect(wantBuilt bool, text string) *build.Result {
	w.t.Helper()
	result, built, err := w.try(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	if holds := bytes.Contains(result.Module, []byte(text)); built != wantBuilt || !holds {
		w.t.Errorf("built: %t, want %t; holds %q: %t", built, wantBuilt, text, holds)
	}
	return result
}

func TestModuleIsBuiltAgainOnlyWhenAnInputChanges(t *testing.T) {
	w := newWorkshop(t)
	w.expect(true, "first word")
	w.write("app/.foundry/journal", "not an input")
	w.write("app/.env", "not an input")
	inputs := w.expect(false, "first word").Inputs

	dependency := w.write("lib/lib.go", "package lib\nvar Word = \"other word\"\n")
	w.expect(true, "other word")
	embedded := w.write("app/text/prompt.txt", "other prompt")
	w.expect(true, "other prompt")
	w.write("app/more.go", "package main\nfunc init() { println(\"a new file\") }\n")
	w.expect(true, "a new file")

	if !slices.Contains(inputs, dependency) || !slices.Contains(inputs, embedded) {
		t.Errorf("the inputs are %v", inputs)
	}
}

func TestDamagedModuleInTheCacheIsBuiltAgain(t *testing.T) {
	w := newWorkshop(t)
	w.expect(true, "first word")
	modules, _ := filepath.Glob(filepath.Join(w.cache.Dir(), "builds", "*", "module"))
	if len(modules) != 1 || os.Truncate(modules[0], 100) != nil {
		t.Fatalf("cannot damage %v", modules)
	}
	w.expect(true, "first word")
}

func TestWithoutGoOnlyAnUnchangedFolderLoads(t *testing.T) {
	w := newWorkshop(t)
	w.expect(true, "first word")
	t.Setenv("PATH", t.TempDir())

	w.expect(false, "first word")
	w.write("app/text/prompt.txt", "other prompt")
	if _, _, err := w.try(t.Context()); err == nil || !strings.Contains(err.Error(), "needs Go") {
		t.Errorf("got %v", err)
	}
}

func TestCancelledBuildIsNotReportedAsBroken(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := newWorkshop(t).try(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
