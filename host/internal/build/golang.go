package build

import (
	"context"
	"encoding/json"
	"errors"
	"go/version"
	"path/filepath"
	"slices"
	"strings"
)

const (
	getGo = "install it from https://go.dev/dl"
	// oldestGo is the first release that can fetch the newer one that a go.mod names.
	oldestGo = "go1.21"
)

var golang = language{
	name: "Go", marker: "*.go",
	find:      func(string) (string, error) { return onPath("go", "Go", getGo) },
	probe:     probeGo,
	variables: []string{"GOFLAGS", "GOEXPERIMENT", "GOTOOLCHAIN", "GOWORK"},
	inputs:    goInputs,
	build: func(ctx context.Context, j *job) error {
		_, err := goCommand(ctx, j, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-o", j.out, ".")
		return err
	},
}

func probeGo(ctx context.Context, j *job) (string, error) {
	release, err := j.version(ctx, "env", "GOVERSION")
	if version.IsValid(release) && version.Compare(release, oldestGo) < 0 {
		return release, &MissingError{"a newer Go than " + release, getGo}
	}
	return release, err
}

func goCommand(ctx context.Context, j *job, args ...string) (string, error) {
	j.env = append(j.env, "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	output, err := j.run(ctx, j.program, args...)
	if err != nil && (strings.Contains(err.Error(), "go.mod file not found") || strings.Contains(err.Error(), "package foundry/sdk is not in std")) {
		return "", errors.New(`it needs a go.mod that finds the SDK; start from foundry new, or add the lines "require foundry v0.0.0" and "replace foundry => PATH/TO/FOUNDRY"`)
	}
	return output, err
}

type goModule struct {
	Version string
	GoMod   string
	Replace *goModule
}

type goPackage struct {
	Dir                                         string
	Standard                                    bool
	Module                                      *goModule
	GoFiles, IgnoredGoFiles, SFiles, EmbedFiles []string
}

// goInputs leaves out a module with a version, which cannot change: go.mod names that version.
func goInputs(ctx context.Context, dir string) ([]string, error) {
	output, err := goCommand(ctx, &job{dir: dir, program: "go"}, "list", "-e", "-deps", "-buildvcs=false", "-json=Dir,Standard,Module,GoFiles,IgnoredGoFiles,SFiles,EmbedFiles", ".")
	// Any of these, were it to appear, would change what is built.
	paths := append(above(dir, "go.work", "go.mod", filepath.Join("vendor", "modules.txt")), dir, filepath.Join(dir, "go.sum"))
	for dec := json.NewDecoder(strings.NewReader(output)); err == nil && dec.More(); {
		var p goPackage
		err = dec.Decode(&p)
		module := p.Module
		if module != nil && module.Replace != nil {
			module = module.Replace
		}
		if p.Standard || module == nil || module.Version != "" {
			continue
		}
		paths = append(paths, module.GoMod)
		for _, name := range slices.Concat(p.GoFiles, p.IgnoredGoFiles, p.SFiles, p.EmbedFiles) {
			// The folder too, since a new file in it may be part of the build.
			file := filepath.Join(p.Dir, name)
			paths = append(paths, file, filepath.Dir(file))
		}
	}
	return paths, err
}
