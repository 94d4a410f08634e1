// Package rig runs the real binary for tests, among servers that the tests own: a
// scripted model, and one on which a plugin's tools have their effects.
package rig

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

// binary is the foundry under test.
var binary string

// Main builds the binary, and runs a package's tests, which mostly wait for leases to lapse.
func Main(m *testing.M) { testenv.Main(m, &binary, 48) }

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

// patience bounds every wait. It is there to end a hang, and measures nothing.
const patience = time.Minute

const pollInterval = 25 * time.Millisecond

// Await waits until done reports true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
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
			t.Errorf("%q is missing from:\n%.6000s", part, got)
		}
	}
}

// ExpectNoText checks that a text has none of the parts.
func ExpectNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("want no %q, but got it in: %.600q", part, text[max(0, at-300):])
		}
	}
}
