package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// CacheDir returns a value for FOUNDRY_CACHE that test binaries share, so that each
// Go plugin is compiled once. A test of the cache itself uses a folder of its own.
func CacheDir() string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("foundry-test-cache-%d", os.Getuid()))
}

// BuildFoundry builds the real binary into dir, and returns its path. It is for TestMain.
func BuildFoundry(dir string) (string, error) {
	path := filepath.Join(dir, "foundry")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "foundry/host/cmd/foundry")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return path, nil
}

// WriteFile writes a file, with any missing folders, and returns its path.
func WriteFile[T string | []byte](t testing.TB, dir, name string, content T) string {
	t.Helper()
	path := filepath.Join(dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
