package build_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/build"
	"foundry/host/internal/testenv"
)

func TestInputsOutsideTheFolderAreFoundWithoutBuilding(t *testing.T) {
	for name, c := range map[string]struct {
		files     map[string]string
		want, not string
		needs     string
	}{
		"Rust": {files: map[string]string{
			"Cargo.toml":      "[workspace]\n[workspace.dependencies]\nshared = { path = 'shared' }",
			"p/Cargo.toml":    "[target.'cfg(unix)'.dependencies]\nnear = { path = '../near' }",
			"p/src/lib.rs":    `const P: &str = include_str!("../../prompt.md");`,
			"near/Cargo.toml": "[dependencies.far]\npath = '../far'",
			"far/src/lib.rs":  "", "shared/src/lib.rs": "", "p/target/x.rs": "", "p/dev.log": "",
		}, want: "p/src/lib.rs prompt.md far/src/lib.rs shared/src/lib.rs .cargo/config.toml rust-toolchain.toml target Cargo.lock", not: "p/target/x.rs p/dev.log ."},
		"AssemblyScript": {files: map[string]string{
			"p/asconfig.json":     `{"extends": "../base/asconfig.json"}`,
			"base/asconfig.json":  `{"options": {"lib": "./globals.ts"}}`,
			"p/assembly/index.ts": `import { f } from "../../lib";`,
			"lib/index.ts":        `export * from './more';`,
			"p/node_modules/x.ts": "",
		}, want: "base/asconfig.json base/globals.ts lib/index.ts lib/more.ts p/package.json node_modules", not: "p/node_modules/x.ts ."},
		"Zig": {files: map[string]string{
			"p/build.zig":     `.root_source_file = b.path("../src/main.zig")`,
			"p/build.zig.zon": `.dep = .{ .path = "../dep" }`,
			"src/main.zig":    `const std = @import("std"); const t = @embedFile("text.md");`,
			"dep/root.zig":    "",
		}, want: "src/main.zig src/text.md dep/root.zig", not: "src/std ."},
		"C": {files: map[string]string{
			"p/a.c":               "#include \"../odd name.h\"\n#include \"deep.h\"\n",
			"p/a_test.c":          "",
			"p/compile_flags.txt": "-I../include\n../extra.c\n",
			"odd name.h":          "", "include/deep.h": "", "extra.c": "",
		}, want: "p/a.c include include/deep.h extra.c odd+name.h", not: "p/a_test.c .", needs: "clang"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needs != "" {
				testenv.Program(t, c.needs)
			}
			w := newWorkshop(t)
			for file, content := range c.files {
				w.write(file, content)
			}
			trusted := build.Trusted(t.Context(), build.Source{Dir: filepath.Join(w.root, "p")}, nil)
			for _, file := range strings.Fields(c.want + " " + c.not) {
				want := !slices.Contains(strings.Fields(c.not), file)
				if slices.Contains(trusted, filepath.Join(w.root, strings.ReplaceAll(file, "+", " "))) != want {
					t.Errorf("%s: want %t in %q", file, want, trusted)
				}
			}
		})
	}
}

func TestCommandRunsAgainOnlyForAnInput(t *testing.T) {
	testenv.Program(t, "sh")
	w := newWorkshop(t)
	w.write("p/src/text", "first")
	w.write("build.sh", `cp src/text "$1"; date +%N > src/build.log; [ ! -f .edit ] || { rm .edit; printf late > src/text; }`)
	w.write("p/src/build.log", "")
	w.source = build.Source{Dir: filepath.Join(w.root, "p"), Command: []string{"sh", "../build.sh", "{out}"}}
	if err := os.Symlink("..", filepath.Join(w.root, "p", "src", "loop")); err != nil {
		t.Skip(err)
	}

	w.expect(true, "first")
	w.write("p/p.wasm", "what foundry build leaves")
	w.expect(false, "first")

	w.write("p/src/text", "second")
	w.write("p/.edit", "") // the build then edits its input after it has read it
	w.expect(true, "second")
	w.expect(true, "late")
	w.expect(false, "late")

	w.source.Force = true
	w.expect(true, "late")

	for script, want := range map[string]string{"true": "wrote no module", "echo out; echo err >&2; exit 3": "exit status 3):\nout\nerr"} {
		w.write("build.sh", script)
		if _, _, err := w.try(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestMissingPartOfAToolchainIsNamed(t *testing.T) {
	testenv.Program(t, "clang")
	w := newWorkshop(t)
	w.write("p/a.c", "#include <stdio.h>\n")
	w.source = build.Source{Dir: filepath.Join(w.root, "p")}
	t.Setenv("WASI_SYSROOT", w.root)
	if _, _, err := w.try(t.Context()); err == nil || !strings.Contains(err.Error(), "apt install clang lld wasi-libc") {
		t.Errorf("got %v", err)
	}
}
