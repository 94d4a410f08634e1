package testenv

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// Main builds the real binary, puts its path into binary, runs a package's tests and exits.
// Tests that mostly wait say how many may run at once, and others give 0.
func Main(m *testing.M, binary *string, parallel int) {
	dir, err := os.MkdirTemp("", "foundry-binary-")
	if err == nil && parallel > 0 {
		err = flag.Set("test.parallel", strconv.Itoa(parallel)) // a -parallel on the command line, parsed later, wins
	}
	if err == nil {
		*binary, err = BuildFoundry(dir)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// DependOnSources keeps go test from reusing a result after the sources of the binary or of
// a plugin have changed. It goes by the files that a test looks at, so a test must call this.
func DependOnSources() { listSources() }

// repository is found before any test changes the working folder.
var repository = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

var listSources = sync.OnceFunc(func() {
	for _, dir := range []string{"host", "internal", "sdk", "scripting", "inspector", "plugins", "examples"} {
		_ = filepath.WalkDir(filepath.Join(repository, dir), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "node_modules" {
				return filepath.SkipDir
			}
			return nil
		})
	}
})
