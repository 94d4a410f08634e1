package build

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"foundry/host/internal/cache"
)

// Embedded returns the module that one package of a Go module builds to. The files of
// that module are given by their slash-separated paths, and it is built once for them.
func Embedded(ctx context.Context, files map[string][]byte, pkg string, store *cache.Cache, onBuild func()) ([]byte, error) {
	key := []byte(pkg)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		key = fmt.Appendf(key, " %q %s", name, digest(files[name]))
	}
	entry, err := store.Entry("builds", digest(key))
	if err != nil {
		return nil, err
	}
	if s, fresh := readStamp(entry, ""); fresh {
		if module := s.module(entry); module != nil {
			return module, nil
		}
	}
	program, err := golang.find("")
	if err != nil {
		return nil, fmt.Errorf("building it needs %w", err)
	}
	onBuild()
	root, err := os.MkdirTemp(entry, "source-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := WriteFiles(root, files); err != nil {
		return nil, err
	}
	j := &job{dir: filepath.Join(root, filepath.FromSlash(pkg)), program: program, entry: entry, env: []string{"GOWORK=off", "GOFLAGS=-mod=readonly"}}
	module, err := j.compile(ctx, &golang)
	if err == nil {
		stamp{Sources: fingerprint("", nil)}.save(entry, module)
	}
	return module, err
}

// WriteFiles writes new files, given by their slash-separated paths, below a folder.
func WriteFiles(root string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(root, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}
