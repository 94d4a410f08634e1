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

// language is one way to build a folder.
type language struct {
	name string
	// marker is a pattern for the name of a file that tells the language.
	marker string
	// find returns the program that builds dir, without running it.
	find func(dir string) (string, error)
	// probe runs that program, and returns its version if it can build a module.
	probe func(ctx context.Context, j *job) (string, error)
	// variables are those of the environment that change what is built.
	variables []string
	// inputs lists the files and folders that a build reads and that can change.
	inputs func(ctx context.Context, dir string) ([]string, error)
	// runsFrom lists folders that the toolchain writes itself, and runs code from. It may be nil.
	runsFrom func(dir string) []string
	// build leaves the module at j.out.
	build func(ctx context.Context, j *job) error
}

// C comes last, since a project in another language may hold C files too.
var languages = []*language{&golang, &rust, &assemblyScript, &zig, &clang}

func languageOf(src Source) (*language, error) {
	if len(src.Command) > 0 {
		return custom(src), nil
	}
	for _, lang := range languages {
		if len(namesIn(src.Dir, lang.marker)) > 0 {
			return lang, nil
		}
	}
	return nil, errNoLanguage
}

// namesIn lists the entries of a folder that match a pattern.
func namesIn(dir, pattern string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok && !hidden(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// MissingError names a part of a toolchain that is not installed.
type MissingError struct{ What, Remedy string }

func (e *MissingError) Error() string { return e.What + "; " + e.Remedy }

// onPath finds a program, or says how to get it.
func onPath(program, title, remedy string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", &MissingError{title + ", which is not on PATH", remedy}
	}
	return path, nil
}

// identify tells one toolchain from another without running it.
func identify(program string, variables []string) string {
	var id strings.Builder
	if info, err := os.Stat(program); err == nil {
		fmt.Fprint(&id, info.Size(), info.ModTime().UnixNano())
	}
	for _, name := range variables {
		fmt.Fprintf(&id, " %q", os.Getenv(name))
	}
	return id.String()
}

// Toolchain is what is installed for one language.
type Toolchain struct {
	Language string `json:"language"`
	Version  string `json:"version,omitempty"`
	// Problem says why it cannot build a module, and what to do.
	Problem string `json:"problem,omitempty"`
}

// Toolchains tries each language's toolchain, as seen from dir.
func Toolchains(ctx context.Context, dir string) []Toolchain {
	var all []Toolchain
	for _, lang := range languages {
		all = append(all, lang.toolchain(ctx, dir))
	}
	return all
}

// ToolchainOf tries the toolchain that a source needs.
func ToolchainOf(ctx context.Context, src Source) Toolchain {
	lang, err := languageOf(src)
	if err != nil {
		return Toolchain{Problem: err.Error()}
	}
	return lang.toolchain(ctx, src.Dir)
}

func (lang *language) toolchain(ctx context.Context, dir string) Toolchain {
	t := Toolchain{Language: lang.name}
	program, err := lang.find(dir)
	if err == nil {
		t.Version, err = lang.probe(ctx, &job{dir: dir, program: program})
	}
	if _, missing := errors.AsType[*MissingError](err); missing {
		t.Problem = "needs " + err.Error()
	} else if err != nil {
		t.Problem = err.Error()
	}
	return t
}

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
