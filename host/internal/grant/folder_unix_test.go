//go:build unix

package grant

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAFIFOIsNotOpened(t *testing.T) {
	dir := t.TempDir()
	for _, path := range under(dir, "pipe", ".git") {
		must(t, syscall.Mkfifo(path, 0o644))
	}
	f := mount(t, dir, true, Protection{})
	allRefused(t, "pipe", touch(f, "pipe", os.O_RDONLY), touch(f, "pipe", os.O_WRONLY))
	for _, err := range []error{
		func() error { _, err := f.ReadDir("pipe"); return err }(),
		func() error { _, err := OpenFolder(Mount{Dir: filepath.Join(dir, "pipe")}, Protection{}); return err }(),
	} {
		equal(t, errors.Is(err, syscall.ENOTDIR), true)
	}
}
