package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"unicode/utf8"
)

// root is where the host mounts the folder. Tests point it elsewhere.
var root = "/work"

const (
	// maxOutput keeps a result well under the size at which the host cuts it,
	// which would take the marker at its end.
	maxOutput = 48 << 10
	// sniffSize is how much of a file decides whether it is binary, as in Git.
	sniffSize = 8000
)

// resolve returns a model's path as a clean one, relative to the root.
func resolve(name string) (string, error) {
	rel := path.Clean(name)
	if inside, ok := strings.CutPrefix(rel+"/", root+"/"); ok {
		rel = path.Clean(inside)
	}
	if rel == "/" {
		rel = "."
	}
	if path.IsAbs(rel) || rel == ".." || strings.HasPrefix(rel, "../") {
		return "", fmt.Errorf("%s is outside the working folder; give a path relative to it, such as docs/notes.md", name)
	}
	return rel, nil
}

func onDisk(rel string) string { return path.Join(root, rel) }

// locate resolves a path that must exist.
func locate(name string) (rel string, info fs.FileInfo, err error) {
	if rel, err = resolve(name); err != nil {
		return "", nil, err
	}
	if info, err = os.Stat(onDisk(rel)); err != nil {
		return "", nil, readError(rel, err)
	}
	return rel, info, nil
}

// locateFile resolves the path of a regular file that must exist.
func locateFile(name string) (rel string, info fs.FileInfo, err error) {
	switch rel, info, err = locate(name); {
	case err != nil:
		return "", nil, err
	case info.IsDir():
		return "", nil, fmt.Errorf("%s is a folder; use list to see what it holds", rel)
	case !info.Mode().IsRegular():
		return "", nil, fmt.Errorf("%s is not a regular file", rel)
	}
	return rel, info, nil
}

func checkMounted() error {
	if _, err := os.Stat(root); err != nil {
		return fmt.Errorf("no folder is granted at %s; add --allow-read DIR, or --allow-write DIR to change files too", root)
	}
	return nil
}

func readError(rel string, err error) error {
	if err := checkMounted(); err != nil {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; use list to see what does", rel)
	}
	return fmt.Errorf("cannot read %s: %w", rel, cause(err))
}

func writeError(rel string, err error) error {
	if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot write %s: the folder is read-only, or the file is protected; to change files, add --allow-write DIR", rel)
	}
	return fmt.Errorf("cannot write %s: %w", rel, cause(err))
}

// cause drops the guest's path from an error, since the model knows only relative ones.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func isBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), sniffSize)], 0) >= 0
}

// runeStart moves i back to the start of the character that it is in.
func runeStart(text []byte, i int) int {
	for back := 0; back < utf8.UTFMax-1 && 0 < i && i < len(text) && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}

func formatSize(size int64) string {
	switch {
	case size < 1<<10:
		return fmt.Sprintf("%d B", size)
	case size < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(size)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(size)/(1<<20))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
