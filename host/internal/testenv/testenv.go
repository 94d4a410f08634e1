// Package testenv gives tests the programs and wasm modules that they need.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Program returns the path of a program. Where it is missing the test skips,
// or fails if CI is "true".
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("this test needs %s on PATH", name)
		}
		t.Skipf("this test needs %s on PATH", name)
	}
	return path
}

var built sync.Map // of func() ([]byte, error), by package

// GoPlugin builds a Go package, given by import path or by a path relative to
// the test's folder, as a plugin. A test binary builds each package once.
func GoPlugin(t testing.TB, pkg string) []byte {
	t.Helper()
	build, _ := built.LoadOrStore(pkg, sync.OnceValues(func() ([]byte, error) {
		return goBuild(pkg, "-buildmode=c-shared")
	}))
	module, err := build.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// GoCommand builds a Go package as a WASI command, which is not a plugin.
func GoCommand(t testing.TB, pkg string) []byte {
	t.Helper()
	module, err := goBuild(pkg, "-buildmode=exe")
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// C compiles a C file with clang and wasi-libc into a reactor module.
func C(t testing.TB, file string) []byte {
	t.Helper()
	clang := Program(t, "clang")
	Program(t, "wasm-ld")
	module, err := produce(func(out string) *exec.Cmd {
		return exec.Command(clang, "--target=wasm32-wasi", "-O2", "-mexec-model=reactor", "-o", out, file)
	})
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// WAT assembles a module from its text format with wabt's wat2wasm.
func WAT(t testing.TB, source string, flags ...string) []byte {
	t.Helper()
	wat2wasm := Program(t, "wat2wasm")
	file := filepath.Join(t.TempDir(), "module.wat")
	if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	module, err := produce(func(out string) *exec.Cmd {
		return exec.Command(wat2wasm, append([]string{file, "-o", out}, flags...)...)
	})
	if err != nil {
		t.Fatal(err)
	}
	return module
}
