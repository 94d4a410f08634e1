package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
)

type writeInput struct {
	Path    string `json:"path" jsonschema:"the file, relative to the working folder"`
	Content string `json:"content" jsonschema:"all that the file will hold"`
}

func write(_ context.Context, in writeInput) (string, error) {
	rel, err := resolve(in.Path)
	if err != nil {
		return "", err
	}
	if err := checkMounted(); err != nil {
		return "", err
	}
	verb := "Created"
	info, err := os.Stat(onDisk(rel))
	if err == nil {
		verb = "Replaced"
	}
	if err == nil && !info.Mode().IsRegular() || strings.HasSuffix(in.Path, "/") {
		return "", fmt.Errorf("%q does not name a regular file", in.Path)
	}
	if err := os.MkdirAll(onDisk(path.Dir(rel)), 0o755); err != nil {
		return "", writeError(rel, err)
	}
	if err := save(rel, in.Content); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s %s (%s).", verb, rel, formatSize(int64(len(in.Content)))), nil
}

// save writes in place. WASI cannot set a file's mode, so renaming a new file
// over the old one would lose it.
func save(rel, content string) error {
	if err := os.WriteFile(onDisk(rel), []byte(content), 0o644); err != nil {
		return writeError(rel, err)
	}
	return nil
}
