package build

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const getNode = "install it from https://nodejs.org"

var assemblyScript = language{
	name: "AssemblyScript", marker: "asconfig.json",
	find:     findASC,
	probe:    probeASC,
	inputs:   assemblyScriptInputs,
	runsFrom: func(dir string) []string { return above(dir, "node_modules") },
	build:    buildAssemblyScript,
}

// findASC returns the project's own compiler, else the one on PATH, else npm to install one with.
func findASC(dir string) (string, error) {
	if _, err := onPath("node", "Node.js", getNode); err != nil {
		return "", err
	}
	for _, script := range above(dir, filepath.Join("node_modules", "assemblyscript", "bin", "asc.js")) {
		if exists(script) {
			return script, nil
		}
	}
	if asc, err := onPath("asc", "", ""); err == nil {
		return asc, nil
	}
	return onPath("npm", "npm", getNode)
}

func isNPM(program string) bool { return strings.HasPrefix(filepath.Base(program), "npm") }

// ascCommand is how the compiler is run.
func ascCommand(program string, args ...string) (string, []string) {
	if filepath.Ext(program) == ".js" {
		return "node", append([]string{program}, args...)
	}
	return program, args
}

func probeASC(ctx context.Context, j *job) (string, error) {
	if isNPM(j.program) {
		release, err := j.version(ctx, "--version")
		return "npm " + release + ", which installs the compiler at the first build", err
	}
	program, args := ascCommand(j.program, "--version")
	j.program = program
	release, err := j.version(ctx, args...)
	return strings.Replace(release, "Version", "asc", 1), err
}

var relativeImport = regexp.MustCompile(`\b(?:from|import)\s*["'](\.\.?(?:/[^"'\n]*)?)["']`)

func assemblyScriptInputs(_ context.Context, dir string) ([]string, error) {
	return survey{takes: withExtension(".ts"), refers: func(file string) (paths []string) {
		if filepath.Ext(file) == ".json" {
			return asconfigPaths(file)
		}
		for _, path := range captures(relativeImport, file) {
			paths = append(paths, strings.TrimSuffix(path, ".ts")+".ts", path+"/index.ts")
		}
		return paths
	}}.from(dir, filepath.Join(dir, "asconfig.json"), filepath.Join(dir, "package.json"))
}

// asconfigPaths returns the local files and folders that a config names.
func asconfigPaths(file string) (paths []string) {
	type options struct{ Lib, Path, Transform any }
	var config struct {
		Extends, Entries any
		Options          options
		Targets          struct{ Release options }
	}
	content, _ := os.ReadFile(file)
	_ = json.Unmarshal(content, &config) // the compiler reports a bad file
	all, release := config.Options, config.Targets.Release
	for _, value := range []any{config.Extends, config.Entries, all.Lib, all.Path, all.Transform, release.Lib, release.Path, release.Transform} {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			if path, _ := item.(string); path != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func buildAssemblyScript(ctx context.Context, j *job) error {
	compiler, lock := j.program, filepath.Join(j.dir, "package-lock.json")
	if isNPM(compiler) && exists(filepath.Join(j.dir, "package.json")) {
		if err := j.show(ctx, compiler, "install", "--include=dev", "--no-audit", "--no-fund"); err != nil {
			return err
		}
		compiler, _ = findASC(j.dir)
	}
	if isNPM(compiler) {
		return errors.New("building it needs the AssemblyScript compiler; run in its folder: npm install --save-dev assemblyscript")
	}
	j.read = append(j.read, lock)
	program, args := ascCommand(compiler, "--target", "release", "--outFile", j.out, "--noColors")
	return j.show(ctx, program, args...)
}
