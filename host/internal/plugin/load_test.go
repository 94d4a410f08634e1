package plugin

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/cache"
	"foundry/host/internal/testenv"
)

func wat(t testing.TB, fields string) []byte {
	t.Helper()
	return testenv.WAT(t, "(module "+fields+")")
}

// wantRefusal checks for one sentence, whose remedy follows a semicolon.
func wantRefusal(t *testing.T, module []byte, parts ...string) {
	t.Helper()
	m, err := Load(t.Context(), module, Options{})
	if err == nil {
		m.Close()
	}
	wantError(t, err, parts...)
	if text := err.Error(); !strings.Contains(text, "; ") || strings.Contains(text, "\n") || strings.Contains(text, ". ") {
		t.Errorf("%.500q is not one sentence with a remedy", text)
	}
}

func TestBadModulesGetACauseAndARemedy(t *testing.T) {
	const exports = `(func (export "foundry_manifest") (export "foundry_call") (result i32) (i32.const 0))`
	for name, c := range map[string]struct {
		module []byte
		want   string
	}{
		"empty":           {nil, "is empty"},
		"not wasm":        {[]byte("#!/bin/sh\n"), "not a WebAssembly module"},
		"component":       {[]byte("\x00asm\x0d\x00\x01\x00"), "component"},
		"too large":       {make([]byte, MaxModuleBytes+1), "larger than 128 MiB"},
		"not a plugin":    {wat(t, `(func (export "add"))`), "not a plugin"},
		"half a plugin":   {wat(t, `(func (export "foundry_manifest"))`), "but not foundry_call"},
		"export's type":   {wat(t, `(func (export "foundry_manifest") (export "foundry_call") (param i32))`), "() -> (i32)"},
		"unknown import":  {wat(t, `(import "env" "fly" (func))`+exports), `"fly" from "env"`},
		"newer import":    {wat(t, `(import "foundry:host/v2" "call" (func))`+exports), "upgrade Foundry"},
		"guard's import":  {wat(t, `(import "foundry:guard" "yield" (func))`+exports), "does not provide"},
		"imported memory": {wat(t, `(import "extism:host/env" "memory" (memory 1))`+exports), "does not provide"},
		"import's type":   {wat(t, `(import "extism:host/env" "alloc" (func))`+exports), "(i64) -> (i64)"},
		"for a browser":   {wat(t, `(import "gojs" "debug" (func))`+exports), "GOOS=js"},
		"large memory":    {wat(t, `(memory 5000)`+exports), "memory_mib"},
		"invalid code":    {testenv.WAT(t, `(module (func (result i32))`+exports+`)`, "--no-check"), "invalid module"},
		"data too far":    {wat(t, `(memory 1) (data (i32.const 70000) "x")`+exports), "cannot be instantiated"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, c.module, c.want) })
	}
}

func TestBadManifestsGetACauseAndARemedy(t *testing.T) {
	const tool = `"abi":1,"tools":[{"name":"t"}]`
	for manifest, want := range map[string]string{
		``:                                   "cannot be read",
		`[]`:                                 "cannot be read",
		`{"abi":2,"tools":7}`:                "needs plugin ABI 2",
		`{"tools":[]}`:                       `add "abi": 1`,
		`{"abi":1,"tools":7}`:                "cannot be read",
		`{"abi":1}`:                          "lists nothing",
		`{"abi":1,"tools":[{"name":"a b"}]}`: "not valid",
		`{"abi":1,"tools":[{"name":"t"},{"name":"t"}]}`:                 "used twice",
		`{"abi":1,"tools":[{"name":"t","inputSchema":{"type":7}}]}`:     "input schema",
		`{` + tool + `,"agents":[{"name":"a","tools":["u"]}]}`:          "not listed",
		`{` + tool + `,"permissions":{"net":[{"rule":"a b c"}]}}`:       "a b c",
		`{` + tool + `,"permissions":{"files":[{"path":"../x"}]}}`:      "absolute path",
		`{"abi":1,"tools":[{}` + strings.Repeat(",{}", maxParts) + `]}`: "more than 1000",
	} {
		t.Run(want, func(t *testing.T) {
			wantRefusal(t, watGuest{manifest: `(call $output <<` + manifest + `>>)`}.build(t), want)
		})
	}
	wantRefusal(t, watGuest{manifest: `(call $return ` + block(maxManifestBytes+1) + `)`}.build(t), "larger than 4 MiB")
}

// sectionEnds returns where each section ends, up to the last that is not custom.
func sectionEnds(module []byte) (ends []int) {
	needed := 0
	for at := 8; at < len(module); {
		size, n := binary.Uvarint(module[at+1:])
		if module[at] != 0 {
			needed = len(ends) + 1
		}
		at += 1 + n + int(size)
		ends = append(ends, at)
	}
	return ends[:needed]
}

func TestModuleCutAnywhereIsCalledShort(t *testing.T) {
	module := watGuest{}.build(t)
	ends := sectionEnds(module)
	for size := 1; size < ends[len(ends)-1]; size++ {
		if wantRefusal(t, module[:size], "cut short"); t.Failed() {
			t.Fatalf("that was at %d bytes, and sections end at %v", size, ends)
		}
	}
}

func TestGoModuleCutAtASectionIsCalledShort(t *testing.T) {
	module := testenv.GoPlugin(t, "./testdata/probe")
	ends := sectionEnds(module)
	for _, size := range ends[:len(ends)-1] {
		_, err := Load(t.Context(), module[:size], probeOptions(t))
		wantError(t, err, "cut short", "build or download it again")
	}
}

func TestGoCommandIsRecognised(t *testing.T) {
	for _, pkg := range []string{"./testdata/command", "./testdata/probe"} {
		for _, flags := range []string{"", "-buildid=", "-s -w -buildid="} {
			t.Run(filepath.Base(pkg)+" "+flags, func(t *testing.T) {
				out := filepath.Join(t.TempDir(), "command.wasm")
				cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags="+flags, "-o", out, pkg)
				cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
				wantRefusal(t, readFile(t, out), "Go command, built without -buildmode=c-shared")
			})
		}
	}
}

// Other compilers' commands work without _start, which is never run.
func TestOtherCommandLoads(t *testing.T) {
	wantOutput(t, 1)(watGuest{fields: `(func (export "_start") unreachable)`, call: `(call $number (i32.const 1))`}.run(t))
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func filesUnder(t *testing.T, dir string) (files []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestCacheIsUsedAndHeals(t *testing.T) {
	module := watGuest{call: `(call $number (i32.const 42))`}.build(t)
	disk, err := cache.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// use loads and calls the module, and reports whether it had to be compiled.
	use := func() (compiled bool) {
		m := load(t, module, Options{Cache: disk, OnCompile: func() { compiled = true }})
		wantOutput(t, 42)(open(t, m, &Grants{}).raw())
		return compiled
	}
	if !use() {
		t.Fatal("an empty cache spared the compilation")
	}
	files := filesUnder(t, disk.Dir())
	stamps := func() (all []string) {
		for _, file := range filesUnder(t, disk.Dir()) {
			info, _ := os.Stat(file)
			all = append(all, fmt.Sprint(file, info.ModTime()))
		}
		return all
	}
	if before := stamps(); use() || len(files) < 4 || fmt.Sprint(before) != fmt.Sprint(stamps()) {
		t.Fatalf("the second load did not use %v", files)
	}
	for _, file := range files {
		for name, damage := range map[string]func([]byte) []byte{
			"emptied": func([]byte) []byte { return nil },
			"halved":  func(data []byte) []byte { return data[:len(data)/2] },
			// In native code this is among the functions' offsets.
			"changed": func(data []byte) []byte {
				for i := min(24, len(data)-1); i < min(48, len(data)); i++ {
					data[i] ^= 0x55
				}
				return data
			},
		} {
			if err := os.WriteFile(file, damage(readFile(t, file)), 0o600); err != nil {
				t.Fatal(err)
			}
			if !use() || use() {
				t.Errorf("%s was %s, and was not made again exactly once", file, name)
			}
		}
	}
}

func TestLoadGoesOnWithoutItsCache(t *testing.T) {
	disk, err := cache.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	testenv.WriteFile(t, disk.Dir(), "modules", "a file in the way")
	m := load(t, watGuest{call: `(call $number (i32.const 42))`}.build(t), Options{Cache: disk})
	wantOutput(t, 42)(open(t, m, &Grants{}).raw())
}
