// Package build turns a plugin's source folder into a module. A source folder is
// trusted as a Makefile is: its toolchain runs outside the sandbox.
package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"foundry/host/internal/cache"
)

// Source is a folder to build.
type Source struct {
	// Dir is a canonical path.
	Dir string
	// Command takes the place of the language's own build. It runs in Dir, and
	// writes the module to the path that replaces [OutputMark].
	Command []string
	// Inputs are more files and folders that the build reads, as absolute paths.
	Inputs []string
	// Force runs the toolchain even if no input has changed.
	Force bool
}

// Result is a built module.
type Result struct {
	Module []byte
	// Inputs are the files and folders that it was built from.
	Inputs []string
}

// Build returns the module that a source builds to. It runs the toolchain, after
// calling onBuild, only if an input has changed.
func Build(ctx context.Context, src Source, store *cache.Cache, onBuild func()) (*Result, error) {
	lang, err := languageOf(src)
	if err != nil {
		return nil, err
	}
	entry, err := src.entry(store)
	if err != nil {
		return nil, err
	}
	program, missing := lang.find(src.Dir)
	s := stamp{Toolchain: identify(program, lang.variables)}
	if old, fresh := readStamp(entry, src.Dir); fresh && !src.Force && (missing != nil || old.Toolchain == s.Toolchain) {
		if module := old.module(entry); module != nil {
			return &Result{Module: module, Inputs: old.Inputs}, nil
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("building it needs %w", missing)
	}
	onBuild()
	listed, err := src.list(ctx, lang)
	if err != nil {
		return nil, err
	}
	before := fingerprint(src.Dir, listed)
	j := &job{dir: src.Dir, program: program, entry: entry}
	module, err := j.compile(ctx, lang)
	if err != nil {
		return nil, err
	}
	s.Inputs = sortedSet(listed, j.read)
	s.Sources = fingerprint(src.Dir, s.Inputs)
	// After an edit during the build, the module may be of either state.
	if fingerprint(src.Dir, listed) == before {
		// The build may have installed the compiler.
		program, _ = lang.find(src.Dir)
		s.Toolchain = identify(program, lang.variables)
		s.save(entry, module)
	}
	return &Result{Module: module, Inputs: s.Inputs}, nil
}

// Inputs returns the files and folders that a source is built from, as far as they
// can be found without building it. The cache may be nil.
func Inputs(ctx context.Context, src Source, store *cache.Cache) []string {
	lang, err := languageOf(src)
	if err != nil {
		return nil
	}
	var last stamp
	if store != nil {
		entry, _ := src.entry(store)
		var fresh bool
		if last, fresh = readStamp(entry, src.Dir); fresh {
			return last.Inputs
		}
	}
	listed, _ := src.list(ctx, lang) // what cannot be listed cannot be built here either
	return sortedSet(listed, last.Inputs)
}

// Trusted returns all that a plugin must not write if the source's next build is to
// be trusted: its inputs, and the folders that its toolchain runs code from.
func Trusted(ctx context.Context, src Source, store *cache.Cache) []string {
	paths := Inputs(ctx, src, store)
	if lang, err := languageOf(src); err == nil && lang.runsFrom != nil {
		paths = append(paths, lang.runsFrom(src.Dir)...)
	}
	return paths
}

func (src Source) entry(store *cache.Cache) (string, error) {
	return store.Entry("builds", digest(fmt.Appendf(nil, "%q %q %q", src.Dir, src.Command, src.Inputs)))
}

func (src Source) list(ctx context.Context, lang *language) ([]string, error) {
	paths, err := lang.inputs(ctx, src.Dir)
	if err != nil {
		return nil, err
	}
	named, err := survey{takes: anyFile}.from(src.Inputs...)
	return sortedSet(paths, named), err
}

// stamp says what a cached module was built from.
type stamp struct {
	Inputs    []string `json:"inputs"`
	Sources   string   `json:"sources"`
	Toolchain string   `json:"toolchain"`
	Module    string   `json:"module"`
}

// readStamp reports whether there is a stamp, and its inputs are as they were.
func readStamp(entry, dir string) (s stamp, fresh bool) {
	encoded, err := os.ReadFile(filepath.Join(entry, "stamp"))
	fresh = err == nil && json.Unmarshal(encoded, &s) == nil && fingerprint(dir, s.Inputs) == s.Sources
	return s, fresh
}

// module returns the cached module, or nil if it is gone or damaged.
func (s stamp) module(entry string) []byte {
	if module, err := os.ReadFile(filepath.Join(entry, "module")); err == nil && digest(module) == s.Module {
		return module
	}
	return nil
}

// save is best effort: a module that cannot be cached is built again next time.
func (s stamp) save(entry string, module []byte) {
	s.Module = digest(module)
	if encoded, err := json.Marshal(s); err == nil && cache.WriteFile(filepath.Join(entry, "module"), module) == nil {
		_ = cache.WriteFile(filepath.Join(entry, "stamp"), encoded)
	}
}

var errNoLanguage = errors.New("the folder has no Go files, Cargo.toml, asconfig.json, build.zig or C files; " +
	`give a .wasm file or a plugin's folder, or add build = ["COMMAND", "` + OutputMark + `"] to its table in foundry.toml`)

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
