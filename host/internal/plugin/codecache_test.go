package plugin

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

// probeEntry returns a copy of the probe's entry in the cache, and the files of its native code.
// There are two if the real binary has loaded the probe, since a test's wazero has another folder.
func probeEntry(t *testing.T) (entry string, native []string) {
	entry = t.TempDir()
	shared := loadProbe(t).compiled.entry
	names := nativeFiles(shared)
	if len(names) == 0 {
		t.Skip("wazero has no compiler for this system")
	}
	for _, name := range append(names, guardedFile) {
		data := readFile(t, filepath.Join(shared, name))
		file := testenv.WriteFile(t, entry, name, data)
		testenv.WriteFile(t, entry, name+sumSuffix, readFile(t, filepath.Join(shared, name+sumSuffix)))
		if len(data) > len(probe.Record.Body) {
			native = append(native, file)
		}
	}
	return entry, native
}

func TestHollowModuleIsUsedOnlyWithItsCode(t *testing.T) {
	flip := func(at func(size int) int) func(string) error {
		return func(file string) error {
			data := readFile(t, file)
			data[at(len(data))] ^= 1
			return os.WriteFile(file, data, 0o600)
		}
	}
	for name, damage := range map[string]func(file string) error{
		"whole": func(string) error { return nil },
		// So it seems to another processor, for which wazero looks under another name.
		"missing":   os.Remove,
		"cut short": func(file string) error { return os.Truncate(file, 3<<20) },
		"head":      flip(func(int) int { return 100 }),
		"middle":    flip(func(size int) int { return size / 2 }),
		"tail":      flip(func(size int) int { return size - 5 }),
	} {
		entry, native := probeEntry(t)
		if size := len(readFile(t, filepath.Join(entry, guardedFile))); size >= len(probe.Record.Body) {
			t.Fatalf("the guarded form has %d bytes, so it is not hollow", size)
		}
		for _, file := range native {
			if err := damage(file); err != nil {
				t.Fatal(err)
			}
		}
		// The second time, the traps that wazero has compiled may be there.
		for range 2 {
			c := compileFromEntry(t.Context(), entry, probe.limits)
			if (c != nil) != (name == "whole") {
				t.Errorf("%s: used is %v", name, c != nil)
			}
			if c != nil {
				c.close()
			}
		}
	}
}

func TestKernelsCodeNeverPassesForTheModules(t *testing.T) {
	// Each letter is a file, of which an eviction may have taken any.
	for _, whole := range []string{"kw", "wk", "k", "w", ""} {
		for _, hollow := range []string{"kh", "hk", "k", "h", ""} {
			from, to, ok := renaming(strings.Split(whole, ""), strings.Split(hollow, ""))
			if ok && from+to != "wh" || !ok && len(whole+hollow) == 4 {
				t.Errorf("with %q and %q: got %q to %q, and %v", whole, hollow, from, to, ok)
			}
		}
	}
}

func TestManifestIsCachedOnlyIfItIsFixed(t *testing.T) {
	m := coldProbe(t, t.TempDir())
	for _, limit := range []Limits{m.limits, {LoadTimeout: 1, MemoryMiB: m.limits.MemoryMiB}} {
		m.limits = limit
		if manifest, err := m.cachedManifest(t.Context(), nil); err != nil || len(manifest.Tools) != len(probe.Manifest.Tools) {
			t.Errorf("with %+v: got %d tools and %v", limit, len(manifest.Tools), err)
		}
	}
	// Of any guest but Go's, the host cannot tell whether it read the clock.
	disk := openCache(t)
	load(t, watGuest{}.build(t), Options{Cache: disk})
	if slices.ContainsFunc(filesUnder(t, disk.Dir()), func(file string) bool { return strings.HasPrefix(filepath.Base(file), "manifest") }) {
		t.Error("a manifest was cached that may differ next time")
	}
}

func TestClosingLeavesNoSnapshotBehind(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this reads Linux's /proc")
	}
	const name = "foundry-snapshot"
	held := func() (n int) {
		descriptors, _ := filepath.Glob("/proc/self/fd/*")
		for _, fd := range descriptors {
			if target, _ := os.Readlink(fd); strings.Contains(target, name) {
				n++
			}
		}
		return n + bytes.Count(readFile(t, "/proc/self/maps"), []byte(name))
	}
	loadProbe(t)
	before := held()
	m := load(t, probe.Record.Body, probeOptions(t))
	users := []*user{open(t, m, &Grants{}), open(t, m, &Grants{})}
	for _, u := range users {
		u.must("echo", input{})
	}
	if got := held() - before; got != 1+len(users) {
		t.Errorf("%d are held, want one descriptor and a mapping for each instance", got)
	}
	users[0].session.Close()
	_, err := users[1].call("panic", input{Text: "boom"})
	wantError(t, err, "boom")
	if m.Close(); held() != before {
		t.Errorf("%d descriptors and mappings are left", held()-before)
	}
}
