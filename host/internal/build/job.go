package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// job is one use of a toolchain.
type job struct {
	dir, program string
	// entry is the source's folder in the cache, which lasts from one build to the next.
	entry string
	// out is where the module goes, in a folder that is removed afterwards.
	out string
	env []string
	// read gathers the inputs that only the build itself can tell.
	read []string
}

func (j *job) compile(ctx context.Context, lang *language) ([]byte, error) {
	scratch, err := os.MkdirTemp(j.entry, "build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	j.out = filepath.Join(scratch, "plugin.wasm")
	if err := lang.build(ctx, j); err != nil {
		// A toolchain that lacks a part says so in words that do not name the remedy.
		_, lack := lang.probe(ctx, &job{dir: j.dir, program: j.program})
		if _, missing := errors.AsType[*MissingError](lack); missing && ctx.Err() == nil {
			return nil, fmt.Errorf("building it needs %w", lack)
		}
		return nil, err
	}
	module, err := os.ReadFile(j.out)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("its build succeeded but wrote no module; have the command write it to %s", OutputMark)
	}
	return module, err
}

const (
	// maxReportBytes bounds what is shown of a failed build.
	maxReportBytes = 32 << 10
	// pipeGrace is how long a program's children may keep its output open after it.
	pipeGrace = 2 * time.Second
)

// run runs a program in the source folder, and returns its standard output.
func (j *job) run(ctx context.Context, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := j.exec(ctx, &stdout, &stderr, program, args...)
	return stdout.String(), err
}

// show is run for a program that may report on either stream.
func (j *job) show(ctx context.Context, program string, args ...string) error {
	var both bytes.Buffer
	return j.exec(ctx, &both, &both, program, args...)
}

func (j *job) exec(ctx context.Context, stdout, stderr *bytes.Buffer, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = j.dir, stdout, stderr, pipeGrace
	cmd.Env = append(append(cmd.Environ(), "NO_COLOR=1", "FOUNDRY_DATABASE_URL="), j.env...)
	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		// The cause is not wrapped: a program that does not exist must not read as a source that does not.
		return fmt.Errorf("it does not build (%s: %s):\n%s", filepath.Base(program), err.Error(), abridge(strings.TrimSpace(stderr.String())))
	}
}

// abridge keeps both ends of a report: a compiler's first error matters most, and make's last.
func abridge(report string) string {
	if len(report) <= maxReportBytes {
		return report
	}
	return strings.ToValidUTF8(report[:maxReportBytes/2]+"\n[...]\n"+report[len(report)-maxReportBytes/2:], "")
}

// version returns the first line that the program prints.
func (j *job) version(ctx context.Context, args ...string) (string, error) {
	output, err := j.run(ctx, j.program, args...)
	if err != nil {
		_, report, _ := strings.Cut(err.Error(), "\n")
		return "", fmt.Errorf("%s does not run; install it again: %s", j.program, report)
	}
	line, _, _ := strings.Cut(output, "\n")
	return strings.TrimSpace(line), nil
}
