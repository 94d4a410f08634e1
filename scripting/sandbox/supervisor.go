package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"foundry/scripting/sandbox/internal/guest"
)

// builderImage builds the supervisor on a machine that has no Go.
const builderImage = "docker.io/library/golang:1.26-alpine"

// buildSupervisor returns the path of a supervisor that runs in any of the engine's
// containers, and builds it the first time. This program will not do: it may be made
// for another system, or need a C library that the image lacks.
func (e engine) buildSupervisor(ctx context.Context, cacheDir string) (string, error) {
	if cacheDir == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cacheDir = filepath.Join(userCache, "foundry")
	}
	cacheDir, err := filepath.Abs(filepath.Join(cacheDir, "sandbox"))
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	names, _ := fs.Glob(guest.Source, "*.go")
	for _, name := range names {
		source, _ := guest.Source.ReadFile(name)
		hash.Write(source)
	}
	path := filepath.Join(cacheDir, fmt.Sprintf("supervisor-%s-%x", e.arch, hash.Sum(nil)[:12]))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return "", err
	}
	module, err := os.MkdirTemp(cacheDir, "build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(module)
	if err := errors.Join(
		os.CopyFS(filepath.Join(module, "guest"), guest.Source),
		os.WriteFile(filepath.Join(module, "go.mod"), []byte("module supervisor\n\ngo 1.26.0\n"), 0o600),
		os.WriteFile(filepath.Join(module, "main.go"), []byte("package main\n\nimport _ \"supervisor/guest\"\n\nfunc main() {}\n"), 0o600),
	); err != nil {
		return "", err
	}
	if output, err := e.buildCommand(ctx, module).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the supervisor for its containers: %w: %s", err, bytes.TrimSpace(output))
	}
	built := filepath.Join(module, "supervisor")
	_ = os.Chmod(built, 0o755) // The container's user may be another. A container builds it so already.
	return path, os.Rename(built, path)
}

func (e engine) buildCommand(ctx context.Context, module string) *exec.Cmd {
	env := []string{"GOOS=linux", "GOARCH=" + e.arch, "CGO_ENABLED=0", "GOFLAGS=-mod=mod", "GOWORK=off"}
	build := []string{"go", "build", "-buildvcs=false", "-o", "supervisor", "."}
	if _, err := exec.LookPath("go"); err != nil {
		run := []string{e.program, "run", "--rm", "--network", "none", "--security-opt", "label=disable", "--mount", bindMount(module, "/src"), "--workdir", "/src"}
		for _, entry := range env {
			run = append(run, "--env", entry)
		}
		build = append(append(run, builderImage), build...)
	}
	cmd := exec.CommandContext(ctx, build[0], build[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = module, append(os.Environ(), env...), time.Second
	return cmd
}
