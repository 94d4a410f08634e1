package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func open(t *testing.T, root string) *Cache {
	t.Helper()
	c, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNewEntryEvictsTheOneOfItsKindUsedLongestAgo(t *testing.T) {
	c := open(t, t.TempDir())
	entry := func(kind string, key any) string {
		dir, err := c.Entry(kind, fmt.Sprint(key))
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	dirs := []string{entry("other", 0)}
	for i := range maxEntries {
		dirs = append(dirs, entry("code", i))
	}
	for i, dir := range dirs {
		if err := os.Chtimes(dir, time.Time{}, time.Unix(int64(i+1)*3600, 0)); err != nil {
			t.Fatal(err)
		}
	}

	entry("code", 0)
	entry("code", "new")

	for _, dir := range dirs {
		if _, err := os.Stat(dir); (err != nil) != (dir == filepath.Join(c.Dir(), "code", "1")) {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestCacheThatOthersCanWriteIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	root := t.TempDir()
	if err := os.Chmod(open(t, root).Dir(), 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(root); err == nil || !strings.Contains(err.Error(), "other users") || !strings.Contains(err.Error(), "FOUNDRY_CACHE") {
		t.Errorf("got %v", err)
	}
}

func TestWriteFileReplacesAndLeavesNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, content := range []string{"a long first text", "second"} {
		if err := WriteFile(path, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(content) != "second" || len(entries) != 1 {
		t.Errorf("got %q among %v", content, entries)
	}
}
