package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"foundry/host/internal/suggest"
)

// ownVariables are those that Foundry reads for itself.
var ownVariables = []string{"FOUNDRY_MODEL", "FOUNDRY_TOKEN", "FOUNDRY_DATABASE_URL", "FOUNDRY_CACHE"}

// maxValueLines bounds a quoted value of several lines, such as a private key.
const maxValueLines = 200

// LoadEnv returns a lookup of the environment, and behind it of the .env in dir.
// The process's own environment is left alone, so that .env cannot steer the Go
// toolchain or move the cache.
func LoadEnv(dir string, getenv func(string) string) (func(string) string, error) {
	path := filepath.Join(dir, ".env")
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return getenv, nil // a Python environment is often a folder of this name
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if line, err := checkEnv(text); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, line, err)
	}
	values, err := godotenv.Unmarshal(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errNotAssignment)
	}
	return func(name string) string { return cmp.Or(getenv(name), values[name]) }, nil
}

// errNotAssignment replaces the library's errors, which quote the rest of the
// file, secrets and all.
var errNotAssignment = errors.New("expected NAME=value, with any quote closed; start a comment with #")

// checkEnv reads one assignment at a time, to find the line of the first bad one.
func checkEnv(text string) (line int, err error) {
	lines := strings.SplitAfter(text, "\n")
	for start, end := 0, 1; start < len(lines); end++ {
		if end > len(lines) || end-start > maxValueLines {
			return start + 1, errNotAssignment
		}
		values, err := godotenv.Unmarshal(strings.Join(lines[start:end], "") + "\n")
		if err != nil {
			continue // a quoted value may go on
		}
		for name := range values {
			nearest, likely := suggest.Nearest(strings.TrimPrefix(name, "FOUNDRY_"), ownSuffixes())
			switch {
			case name == "" || strings.ContainsAny(name, " \t"):
				return start + 1, errNotAssignment
			case strings.HasPrefix(name, "FOUNDRY_") && likely && !slices.Contains(ownVariables, name) && len(name) <= len("FOUNDRY_"+nearest)+1:
				return start + 1, fmt.Errorf("unknown key %q; did you mean %q?", name, "FOUNDRY_"+nearest)
			}
		}
		start = end
	}
	return 0, nil
}

func ownSuffixes() []string {
	suffixes := make([]string, len(ownVariables))
	for i, name := range ownVariables {
		suffixes[i] = strings.TrimPrefix(name, "FOUNDRY_")
	}
	return suffixes
}

// SecretValue returns a secret's value, from where the config says or else from
// the variable of its name.
func (f *File) SecretValue(name string, getenv func(string) string) (string, error) {
	source := f.Secrets[name]
	if source.File == "" {
		variable := cmp.Or(source.Env, name)
		if value := getenv(variable); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the secret %s is not set; set %s in the environment or in .env, or give its file under [secrets.%s]", name, variable, name)
	}
	text, err := readText(source.File)
	if text = strings.TrimRight(text, "\n"); err == nil && text == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", f.Errorf([]string{"secrets", name, "file"}, "the file of the secret %s cannot be read: %w", name, err)
	}
	return text, nil
}
