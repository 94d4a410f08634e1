package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// need builds each of these programs, once.
func (l *lab) need(ctx context.Context, names ...string) error {
	for _, name := range names {
		err, tried := l.built[name]
		if !tried && !l.noBuild {
			l.log("building %s", name)
			err = l.build(ctx, name)
			l.built[name] = err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) build(ctx context.Context, name string) error {
	if guest, ok := strings.CutSuffix(name, ".wasm"); ok {
		return l.buildPlugin(ctx, name, l.source("guests/"+guest))
	}
	switch name {
	case "foundry":
		return l.buildFoundry(ctx, name, l.profile != "")
	case "foundry-probed":
		return l.buildFoundry(ctx, name, true)
	case "node":
		return l.buildNode(ctx)
	case "fantasy", "extism":
		return l.goBuild(ctx, name, l.source("peers/outside/"+name))
	default:
		return l.goBuild(ctx, name, l.source("peers/"+name))
	}
}

func (l *lab) goBuild(ctx context.Context, name, dir string, flags ...string) error {
	return execute(l.command(ctx, dir, "go", append([]string{"build", "-buildvcs=false", "-o", l.program(name)}, flags...)...))
}

// buildPlugin builds as an author does, and leaves the compiled code in the cache.
func (l *lab) buildPlugin(ctx context.Context, name, dir string) error {
	if err := l.need(ctx, "foundry"); err != nil {
		return err
	}
	if err := execute(l.command(ctx, l.scratch, l.program("foundry"), "build", dir, "-o", l.program(name))); err != nil {
		return err
	}
	return execute(l.command(ctx, l.scratch, l.program("foundry"), "inspect", l.program(name)))
}

// buildFoundry builds the real binary. If it is to be probed, an overlay adds
// testdata/probe.go, and has main leave through that.
func (l *lab) buildFoundry(ctx context.Context, name string, probed bool) error {
	dir := filepath.Join(l.root, "host", "cmd", "foundry")
	if !probed {
		return l.goBuild(ctx, name, dir)
	}
	source, err := os.ReadFile(filepath.Join(dir, "main.go"))
	if err != nil {
		return err
	}
	patched, overlay := l.program("main.go.overlay"), l.program("overlay.json")
	if err := os.WriteFile(patched, bytes.ReplaceAll(source, []byte("os.Exit("), []byte("exitProfiled(")), 0o600); err != nil {
		return err
	}
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(dir, "main.go"): patched, filepath.Join(dir, "bench_probe.go"): l.source("testdata/probe.go"),
	}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(overlay, replace, 0o600); err != nil {
		return err
	}
	return l.goBuild(ctx, name, dir, "-overlay", overlay)
}

// buildNode compiles the npm peers. It installs them only for a new lock file or a new
// Node, since better-sqlite3 may take minutes to build.
func (l *lab) buildNode(ctx context.Context) error {
	dir := l.source("peers/node")
	version, err := l.command(ctx, dir, "node", "--version").Output()
	if err != nil {
		return fmt.Errorf("the npm peers need Node 20 or later: %w", err)
	}
	lock, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return err
	}
	stamp, want := filepath.Join(dir, "node_modules", ".installed"), slices.Concat(version, lock)
	if have, _ := os.ReadFile(stamp); !bytes.Equal(have, want) {
		l.log("installing the npm peers")
		if err := execute(l.command(ctx, dir, "npm", "ci", "--no-audit", "--no-fund")); err != nil {
			return err
		}
		if err := os.WriteFile(stamp, want, 0o600); err != nil {
			return err
		}
	}
	return execute(l.command(ctx, dir, "npm", "run", "build"))
}
