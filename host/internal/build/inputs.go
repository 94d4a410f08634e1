package build

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxSurveyed bounds the files and folders that are looked at for one source.
	maxSurveyed = 50_000
	// maxScannedBytes bounds a file that is searched for references.
	maxScannedBytes = 16 << 20
)

// survey finds a build's inputs without its toolchain, which may be missing, slow, or
// in need of the network.
type survey struct {
	// takes reports whether a file in a surveyed folder is an input.
	takes func(name string) bool
	// refers returns the paths that a file names, relative to its folder. It may be nil.
	refers func(file string) []string
}

// from returns the roots, the files that it takes below them, the folders of those,
// and all that they refer to. A path that does not exist is kept, since it may appear.
func (s survey) from(roots ...string) ([]string, error) {
	var paths []string
	seen, budget := map[string]bool{}, maxSurveyed
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if seen[path] {
			continue
		}
		seen[path], paths = true, append(paths, path)
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved != path {
				queue = append(queue, resolved) // so that a link to a folder above is no endless tree
				continue
			}
			entries, _ := os.ReadDir(path)
			if budget -= len(entries); budget < 0 {
				return paths, fmt.Errorf("it is built from more than %d files, counting those in %s; move the plugin to a folder of its own", maxSurveyed, path)
			}
			for _, entry := range entries {
				name := entry.Name()
				if !hidden(name) && !byProduct(name) && (entry.IsDir() || entry.Type()&os.ModeSymlink != 0 || s.takes(name)) {
					queue = append(queue, filepath.Join(path, name))
				}
			}
		case s.refers != nil && info.Mode().IsRegular() && info.Size() <= maxScannedBytes:
			for _, ref := range s.refers(path) {
				queue = append(queue, resolve(filepath.Dir(path), ref))
			}
		}
	}
	return paths, nil
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func anyFile(string) bool { return true }

func withExtension(extensions ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(extensions, filepath.Ext(name)) }
}

// captures returns the first group of each match of a pattern in a file.
func captures(pattern *regexp.Regexp, file string) (found []string) {
	content, _ := os.ReadFile(file)
	for _, match := range pattern.FindAllSubmatch(content, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

// above returns each of the names in dir, and in every folder above it.
func above(dir string, names ...string) (paths []string) {
	for ; ; dir = filepath.Dir(dir) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
		if dir == filepath.Dir(dir) {
			return paths
		}
	}
}

func hidden(name string) bool { return name[0] == '.' }

// byProduct reports whether builds themselves make files or folders of this name.
func byProduct(name string) bool {
	return slices.Contains([]string{"target", "node_modules", "zig-out", "Cargo.lock", "package-lock.json"}, name) || filepath.Ext(name) == ".wasm"
}

// fingerprint hashes the content of a source's files, and the names in its folders.
func fingerprint(dir string, paths []string) string {
	return summarise(dir, paths, func(h io.Writer, path string, info os.FileInfo) {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			fmt.Fprint(h, info.Size())
			_, _ = io.Copy(h, file)
		}
	})
}

// Glance returns a text that changes when one of a source's inputs does. It reads no
// file, so it is cheap enough to poll.
func Glance(dir string, paths []string) string {
	return summarise(dir, paths, func(h io.Writer, _ string, info os.FileInfo) { fmt.Fprint(h, info.Size(), info.ModTime().UnixNano()) })
}

func summarise(dir string, paths []string, file func(io.Writer, string, os.FileInfo)) string {
	h := sha256.New()
	root, _ := os.Stat(dir)
	for _, path := range paths {
		fmt.Fprintf(h, "\n%q ", path)
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.Mode().IsRegular():
			file(h, path, info)
		case info.IsDir():
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				if name := entry.Name(); !hidden(name) && !strings.HasSuffix(name, "~") && (!os.SameFile(info, root) || !byProduct(name)) {
					fmt.Fprintf(h, "%q", name)
				}
			}
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}
