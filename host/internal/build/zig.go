package build

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var zig = language{
	name: "Zig", marker: "build.zig",
	find: func(string) (string, error) {
		return onPath("zig", "Zig", "install it from https://ziglang.org/download")
	},
	probe:  func(ctx context.Context, j *job) (string, error) { return j.version(ctx, "version") },
	inputs: zigInputs,
	build:  buildZig,
}

var (
	zigImport    = regexp.MustCompile(`@(?:import|embedFile)\(\s*"([^"\n]*[./][^"\n]*)"`)
	zigBuildPath = regexp.MustCompile(`\.path\s*[(=]\s*"([^"\n]+)"`)
)

func zigInputs(_ context.Context, dir string) ([]string, error) {
	return survey{takes: withExtension(".zig", ".zon", ".c", ".h"), refers: func(file string) []string {
		paths := captures(zigImport, file)
		if strings.HasPrefix(filepath.Base(file), "build.zig") {
			paths = append(paths, captures(zigBuildPath, file)...)
		}
		return paths
	}}.from(dir)
}

func buildZig(ctx context.Context, j *job) error {
	prefix := filepath.Dir(j.out)
	if err := j.show(ctx, j.program, "build", "--prefix", prefix, "--cache-dir", filepath.Join(j.entry, "zig"), "--color", "off", "--summary", "none"); err != nil {
		return err
	}
	var modules []string
	for _, folder := range []string{prefix, filepath.Join(prefix, "bin"), filepath.Join(prefix, "lib")} {
		for _, name := range namesIn(folder, "*.wasm") {
			modules = append(modules, filepath.Join(folder, name))
		}
	}
	if len(modules) != 1 {
		return fmt.Errorf("zig build installed %d modules; have build.zig install one, for a wasm32 target", len(modules))
	}
	j.out = modules[0]
	return nil
}
