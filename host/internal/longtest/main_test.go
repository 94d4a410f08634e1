package longtest

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

// binary is the foundry under test.
var binary string

func TestMain(m *testing.M) {
	// The tests mostly wait, for commits and for leases. A -parallel on the command line, parsed later, wins.
	err := flag.Set("test.parallel", "12")
	var dir string
	if err == nil {
		dir, err = os.MkdirTemp("", "foundry-longtest-")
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
	for _, dir := range []string{"../..", "../../../sdk", "../../../internal", "../../../examples"} {
		_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { return nil })
	}
})

// patience bounds every wait. It is there to end a hang, and measures nothing.
const patience = 2 * time.Minute

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

func encode(value any) string {
	data, _ := json.Marshal(value) // always plain data
	return string(data)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("want no %q, but got it in: %.600q", part, text[max(0, at-300):])
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.2000s, want %.2000s", what, encode(got), encode(want))
	}
}
