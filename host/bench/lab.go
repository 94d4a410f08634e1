package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// lab is what the measures share: the model server, the built programs and a scratch folder.
type lab struct {
	options
	model *model
	// root is the repository, and scratch a folder in dir that is removed at the end.
	root, scratch string
	// built has the outcome of each build so far, by name.
	built map[string]error
}

func openLab(ctx context.Context, opts options) (*lab, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "foundry").Output()
	if err != nil {
		return nil, fmt.Errorf("cannot find Foundry's sources: %w; run this in the repository, with go on PATH", err)
	}
	l := &lab{options: opts, root: string(bytes.TrimSpace(root)), built: map[string]error{}}
	for _, dir := range []*string{&l.dir, &l.profile} {
		if *dir == "" {
			continue
		}
		if *dir, err = filepath.Abs(*dir); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(*dir, 0o700); err != nil {
			return nil, err
		}
	}
	if l.scratch, err = os.MkdirTemp(l.dir, "scratch"); err != nil {
		return nil, err
	}
	l.model, err = startModel()
	return l, err
}

func (l *lab) close() {
	l.model.server.Close()
	os.RemoveAll(l.scratch)
}

// source returns a path in host/bench, and program that of something built.
func (l *lab) source(path string) string  { return filepath.Join(l.root, "host", "bench", path) }
func (l *lab) program(name string) string { return filepath.Join(l.dir, name) }

// foreign are the prefixes of variables that could send a contender's requests, traces
// or journal elsewhere.
var foreign = []string{"FOUNDRY_", "OTEL_", "OPENAI_", "LANGCHAIN_", "LANGSMITH_"}

func (l *lab) command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		return slices.ContainsFunc(foreign, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	}), "FOUNDRY_CACHE="+l.program("cache"), "FOUNDRY_TOKEN="+token, "BENCH_MODEL="+l.model.url)
	return cmd
}

func execute(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(output))
	}
	return nil
}

func (l *lab) log(format string, args ...any) { fmt.Fprintf(l.progress, format+"\n", args...) }
