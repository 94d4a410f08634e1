package crashtest

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

// binary is the foundry under test.
var binary string

func TestMain(m *testing.M) {
	// The tests mostly wait for leases to lapse. A -parallel on the command line, parsed later, wins.
	err := flag.Set("test.parallel", "48")
	var dir string
	if err == nil {
		dir, err = os.MkdirTemp("", "foundry-crashtest-")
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

// setting reads a positive number from the environment.
func setting(t testing.TB, name string, fallback int) int {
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

// patience bounds every wait. It is there to end a hang, and measures nothing.
const patience = time.Minute

const pollInterval = 25 * time.Millisecond

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
