package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
