// Package build turns a plugin's source folder into a module. A source folder is
// trusted as a Makefile is: its toolchain runs outside the sandbox.
package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"foundry/host/internal/cache"
)

// stamp says what a cached module was built from.
type stamp struct {
	Inputs    []string `json:"inputs"`
	Sources   string   `json:"sources"`
	Toolchain string   `json:"toolchain"`
	Module    string   `json:"module"`
}

// Result is a built module.
type Result struct {
	Module []byte
	// Inputs are the files and folders that it was built from.
	Inputs []string
}

// Go returns the module that the Go package in dir builds to. It runs the
// toolchain, after calling onBuild, only if an input has changed.
func Go(ctx context.Context, dir string, store *cache.Cache, onBuild func()) (*Result, error) {
	if !hasGoFiles(dir) {
		return nil, errors.New("the folder has no Go files; give a .wasm file, or the folder of a plugin's main package")
	}
	entry, err := store.Entry("builds", digest([]byte(dir)))
	if err != nil {
		return nil, err
	}
	stampFile, moduleFile := filepath.Join(entry, "stamp"), filepath.Join(entry, "module")
	tool := toolchain()
	if result := cached(stampFile, moduleFile, tool); result != nil {
		return result, nil
	}
	if tool == "" {
		return nil, errors.New("building it needs Go, which is not on PATH; install it from https://go.dev/dl, or give a .wasm file")
	}
	onBuild()
	s := stamp{Toolchain: tool}
	if s.Inputs, err = inputs(ctx, dir); err != nil {
		return nil, err
	}
	// Taken before the build, so that an edit during it is noticed next time.
	s.Sources = fingerprint(s.Inputs)
	module, err := compile(ctx, dir, entry)
	if err != nil {
		return nil, err
	}
	s.Module = digest(module)
	// A module that cannot be cached is built again next time.
	if encoded, err := json.Marshal(s); err == nil && cache.WriteFile(moduleFile, module) == nil {
		_ = cache.WriteFile(stampFile, encoded)
	}
	return &Result{Module: module, Inputs: s.Inputs}, nil
}

func hasGoFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".go") {
			return true
		}
	}
	return false
}

// readStamp reports whether there is a stamp, and its inputs are as they were.
func readStamp(file string) (s stamp, fresh bool) {
	encoded, err := os.ReadFile(file)
	fresh = err == nil && json.Unmarshal(encoded, &s) == nil && fingerprint(s.Inputs) == s.Sources
	return s, fresh
}

func cached(stampFile, moduleFile, tool string) *Result {
	s, fresh := readStamp(stampFile)
	if !fresh || tool != "" && tool != s.Toolchain {
		return nil
	}
	if module, err := os.ReadFile(moduleFile); err == nil && digest(module) == s.Module {
		return &Result{Module: module, Inputs: s.Inputs}
	}
	return nil
}

// toolchain identifies the go command without running it, and is "" if there is none.
func toolchain() string {
	path, err := exec.LookPath("go")
	if err != nil {
		return ""
	}
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), os.Getenv("GOFLAGS"), os.Getenv("GOEXPERIMENT"), os.Getenv("GOTOOLCHAIN"), os.Getenv("GOWORK"))
}

func compile(ctx context.Context, dir, scratch string) ([]byte, error) {
	out, err := os.MkdirTemp(scratch, "build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(out)
	file := filepath.Join(out, "plugin.wasm")
	if _, err := goCommand(ctx, dir, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-o", file, "."); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

func goCommand(ctx context.Context, dir string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	report := strings.TrimSpace(stderr.String())
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case strings.Contains(report, "go.mod file not found") || strings.Contains(report, "package foundry/sdk is not in std"):
		return nil, errors.New(`it needs a go.mod that finds the SDK; add the lines "require foundry v0.0.0" and "replace foundry => PATH/TO/FOUNDRY"`)
	default:
		return nil, fmt.Errorf("it does not build (%w):\n%s", err, report)
	}
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
