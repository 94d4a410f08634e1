package build

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	getClang = "on Debian or Ubuntu run: apt install clang lld wasi-libc libclang-rt-dev-wasm32; " +
		"elsewhere unpack https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH"
	// flagsFile has a flag to a line. clangd reads it too.
	flagsFile = "compile_flags.txt"
)

var clang = language{
	name: "C", marker: "*.c",
	find:      findClang,
	probe:     probeClang,
	variables: []string{"WASI_SDK_PATH", "WASI_SYSROOT", "CPATH", "C_INCLUDE_PATH"},
	inputs:    clangInputs,
	build: func(ctx context.Context, j *job) error {
		return j.show(ctx, j.program, slices.Concat(clangLink(j.out), clangArguments(j.dir))...)
	},
}

func findClang(string) (string, error) {
	if sdk := os.Getenv("WASI_SDK_PATH"); sdk != "" {
		program, err := onPath(filepath.Join(sdk, "bin", "clang"), "", "")
		if err != nil {
			return "", &MissingError{"clang, which is not in " + filepath.Join(sdk, "bin"), "correct or unset WASI_SDK_PATH"}
		}
		return program, nil
	}
	return onPath("clang", "clang", getClang)
}

func clangTarget() []string {
	flags := []string{"--target=wasm32-wasi"}
	if root := os.Getenv("WASI_SYSROOT"); root != "" {
		flags = append(flags, "--sysroot="+root)
	}
	return flags
}

func clangLink(out string) []string {
	return []string{"-mexec-model=reactor", "-Wl,--strip-debug", "-o", out}
}

// clangArguments are the flags and the files of a folder. The user's flags come last, and so win.
func clangArguments(dir string) []string {
	args := append(clangTarget(), "-O2", "-Isdk")
	for _, name := range namesIn(dir, "*.c") {
		if !strings.HasSuffix(name, "_test.c") {
			args = append(args, "./"+name)
		}
	}
	flags, _ := os.ReadFile(filepath.Join(dir, flagsFile))
	for line := range strings.Lines(string(flags)) {
		if flag := strings.TrimSpace(line); flag != "" {
			args = append(args, flag)
		}
	}
	return args
}

// probeClang links a small module, since the linker and the libraries are installed apart.
func probeClang(ctx context.Context, j *job) (string, error) {
	release, err := j.version(ctx, "--version")
	if err != nil {
		return "", err
	}
	if j.dir, err = os.MkdirTemp("", "foundry-clang-"); err != nil {
		return release, err
	}
	defer os.RemoveAll(j.dir)
	if err := os.WriteFile(filepath.Join(j.dir, "probe.c"), []byte("#include <wasi/api.h>\n"), 0o600); err != nil {
		return release, err
	}
	if j.show(ctx, j.program, slices.Concat(clangLink("probe.wasm"), clangArguments(j.dir))...) != nil {
		return release, &MissingError{"clang's linker and C library for wasm32-wasi", getClang}
	}
	return release, nil
}

// clangInputs asks the preprocessor. What it cannot list, the build will report.
func clangInputs(ctx context.Context, dir string) ([]string, error) {
	args := clangArguments(dir)
	paths := []string{dir, filepath.Join(dir, flagsFile)}
	for i, arg := range args {
		if folder, include := strings.CutPrefix(arg, "-I"); include && folder != "" {
			paths = append(paths, resolve(dir, folder))
		} else if path := resolve(dir, arg); i > 0 && args[i-1] == "-I" || !strings.HasPrefix(arg, "-") && exists(path) {
			paths = append(paths, path)
		}
	}
	if program, err := findClang(dir); err == nil {
		rules, _ := (&job{dir: dir}).run(ctx, program, append(args, "-MM", "-MG")...)
		for _, file := range prerequisites(rules) {
			paths = append(paths, resolve(dir, file))
		}
	}
	return paths, context.Cause(ctx)
}
