// Package rig runs the real binary for tests, among servers that the tests own: a
// scripted model, and one on which a plugin's tools have their effects.
package rig

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

// binary is the foundry under test.
var binary string

// Main builds the binary, and runs a package's tests.
func Main(m *testing.M) {
	// The tests mostly wait for leases to lapse. A -parallel on the command line, parsed later, wins.
	err := flag.Set("test.parallel", "48")
	var dir string
	if err == nil {
		dir, err = os.MkdirTemp("", "foundry-rig-")
	}
	if err == nil {
		binary, err = testenv.BuildFoundry(dir)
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

// dependOnSources keeps go test from reusing a result after the binary's sources
// have changed. It goes by the files that a test looks at.
var dependOnSources = sync.OnceFunc(func() {
	for _, dir := range []string{"../..", "../../../sdk", "../../../internal"} {
		_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { return nil })
	}
})

// Setting reads a positive number from the environment.
func Setting(t testing.TB, name string, fallback int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s is %q; give a positive number", name, text)
	}
	return n
}

// Patience bounds every wait. It is there to end a hang, and measures nothing.
const Patience = time.Minute

const pollInterval = 25 * time.Millisecond

// Await waits until done reports true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// ExpectText checks that a text has each of the parts.
func ExpectText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
