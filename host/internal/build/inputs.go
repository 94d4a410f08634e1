package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"foundry/host/internal/cache"
)

type goModule struct {
	Version string
	GoMod   string
	Replace *goModule
}

type goPackage struct {
	Dir                                         string
	Standard                                    bool
	Module                                      *goModule
	GoFiles, IgnoredGoFiles, SFiles, EmbedFiles []string
}

// inputs lists the files and folders that a build reads and that can change. A
// module with a version cannot, and go.mod names that version.
func inputs(ctx context.Context, dir string) ([]string, error) {
	output, err := goCommand(ctx, dir, "list", "-e", "-deps", "-buildvcs=false", "-json=Dir,Standard,Module,GoFiles,IgnoredGoFiles,SFiles,EmbedFiles", ".")
	if err != nil {
		return nil, err
	}
	var paths []string
	for dec := json.NewDecoder(bytes.NewReader(output)); dec.More(); {
		var p goPackage
		if err := dec.Decode(&p); err != nil {
			return nil, err
		}
		module := p.Module
		if module != nil && module.Replace != nil {
			module = module.Replace
		}
		if p.Standard || module == nil || module.Version != "" {
			continue
		}
		paths = append(paths, module.GoMod)
		for _, name := range slices.Concat(p.GoFiles, p.IgnoredGoFiles, p.SFiles, p.EmbedFiles) {
			// The folder too, since a new file in it may be part of the build.
			file := filepath.Join(p.Dir, name)
			paths = append(paths, file, filepath.Dir(file))
		}
	}
	for above := dir; ; above = filepath.Dir(above) {
		// Any of these, were it to appear, would change what is built.
		paths = append(paths, filepath.Join(above, "go.work"), filepath.Join(above, "go.mod"), filepath.Join(above, "vendor", "modules.txt"))
		if above == filepath.Dir(above) {
			break
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Inputs returns the files and folders that a source folder is built from, as far as
// they can be found, without building it. The cache may be nil.
func Inputs(ctx context.Context, dir string, store *cache.Cache) []string {
	if !hasGoFiles(dir) {
		return nil
	}
	if store != nil {
		entry, _ := store.Entry("builds", digest([]byte(dir)))
		if s, fresh := readStamp(filepath.Join(entry, "stamp")); fresh {
			return s.Inputs
		}
	}
	paths, _ := inputs(ctx, dir) // what cannot be listed cannot be built here either
	return paths
}

// fingerprint hashes the content of files, and the visible names in folders.
func fingerprint(paths []string) string {
	h := sha256.New()
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		fmt.Fprintf(h, "%q %d %s", path, len(content), content)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.Name()[0] != '.' {
				fmt.Fprintf(h, "%q", entry.Name())
			}
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}
