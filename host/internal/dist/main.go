// Dist builds the release archives: for each system, a binary that carries the first-party
// plugins compiled, with the README and the docs. Run it from the root of the repository.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"foundry/host/internal/build"
	"foundry/host/internal/bundle"
	"foundry/host/internal/cache"
)

func main() {
	out := flag.String("o", "dist", "write the archives to this `folder`")
	targets := flag.String("targets", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64", "build for these `systems`")
	flag.Parse()
	log.SetFlags(0)
	if err := release(*out, strings.Split(*targets, ",")); err != nil {
		log.Fatal(err)
	}
}

func release(out string, targets []string) error {
	scratch, err := os.MkdirTemp("", "foundry-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	documents, err := readDocuments()
	if err != nil {
		return fmt.Errorf("%w; run this from the root of the repository", err)
	}
	overlay, err := compilePlugins(scratch)
	if err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		goos, goarch, _ := strings.Cut(target, "/")
		program, pack, extension := "foundry", tarball, ".tar.gz"
		if goos == "windows" {
			program, pack, extension = "foundry.exe", zipFile, ".zip"
		}
		binary, err := compileHost(goos, goarch, overlay, filepath.Join(scratch, program))
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		name := fmt.Sprintf("foundry-%s-%s", goos, goarch)
		archive, err := pack(name, append([]member{{program, 0o755, binary}}, documents...))
		if err == nil {
			err = build.WriteFiles(out, bundle.Files{name + extension: archive})
		}
		if err != nil {
			return err
		}
		log.Printf("%s  %.1f MiB", filepath.Join(out, name+extension), float64(len(archive))/(1<<20))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name+extension)
	}
	return build.WriteFiles(out, bundle.Files{"SHA256SUMS": sums})
}

func readDocuments() (members []member, err error) {
	licences, _ := filepath.Glob("LICENSE*")
	for _, root := range append(licences, "README.md", "docs") {
		err := fs.WalkDir(os.DirFS("."), root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(name)
			members = append(members, member{name, 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

// compilePlugins builds the plugins just as a binary without them would, and returns the
// overlay that shows them to go:embed.
func compilePlugins(scratch string) (overlay string, err error) {
	files, replace := bundle.Files{}, map[string]string{}
	for _, name := range bundle.Plugins() {
		module, err := bundle.Plugin(context.Background(), name, func() (*cache.Cache, error) { return cache.Open(scratch) }, func() {})
		if err != nil {
			return "", fmt.Errorf("plugin %s: %w", name, err)
		}
		var packed bytes.Buffer
		if err := compress(&packed, module); err != nil {
			return "", err
		}
		file := bundle.CompiledFile(name)
		files[file], replace[filepath.Join("host", "internal", "bundle", file)] = packed.Bytes(), filepath.Join(scratch, file)
	}
	if files["overlay.json"], err = json.Marshal(map[string]any{"Replace": replace}); err != nil {
		return "", err
	}
	return filepath.Join(scratch, "overlay.json"), build.WriteFiles(scratch, files)
}

func compress(to *bytes.Buffer, data []byte) error {
	w := gzip.NewWriter(to)
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

func compileHost(goos, goarch, overlay, file string) ([]byte, error) {
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-overlay", overlay, "-o", file, "./host/cmd/foundry")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}
