package build

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
)

const defaultRustTarget = "wasm32-unknown-unknown"

var rust = language{
	name: "Rust", marker: "Cargo.toml",
	find: func(string) (string, error) {
		return onPath("cargo", "Rust's cargo", "install it from https://rustup.rs, then run: rustup target add "+defaultRustTarget)
	},
	probe:     probeRust,
	variables: []string{"RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTUP_TOOLCHAIN", "RUSTC", "CARGO_BUILD_TARGET"},
	inputs:    rustInputs,
	runsFrom:  rustTargetDirs,
	build:     buildRust,
}

// rustTarget is the wasm target that the project chooses, if it chooses one.
func rustTarget(dir string) string {
	choices := []string{os.Getenv("CARGO_BUILD_TARGET")}
	for _, file := range above(dir, filepath.Join(".cargo", "config.toml")) {
		var config struct{ Build struct{ Target string } }
		_, _ = toml.DecodeFile(file, &config) // cargo reports a bad file
		choices = append(choices, config.Build.Target)
	}
	for _, target := range choices {
		if strings.HasPrefix(target, "wasm32") {
			return target
		}
	}
	return defaultRustTarget
}

func probeRust(ctx context.Context, j *job) (string, error) {
	release, err := j.version(ctx, "--version")
	if err != nil {
		return "", err
	}
	target := rustTarget(j.dir)
	if libraries, err := j.run(ctx, "rustc", "--print", "target-libdir", "--target", target); err == nil && !exists(strings.TrimSpace(libraries)) {
		return release, &MissingError{"Rust's target " + target, "run: rustup target add " + target}
	}
	return release, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var rustInclude = regexp.MustCompile(`(?:\binclude(?:_str|_bytes)?!\s*\(|#\[path\s*=)\s*"([^"\n]+)"`)

func rustInputs(_ context.Context, dir string) ([]string, error) {
	paths, err := survey{takes: withExtension(".rs"), refers: func(file string) []string {
		if filepath.Base(file) == "Cargo.toml" {
			return cargoPaths(file)
		}
		return captures(rustInclude, file)
	}}.from(append(above(dir, "Cargo.toml"), dir)...)
	paths = append(paths, above(dir, filepath.Join(".cargo", "config.toml"), filepath.Join(".cargo", "config"), "rust-toolchain.toml", "rust-toolchain")...)
	return paths, err
}

// cargoPaths returns what a Cargo.toml names by path: local crates, and its own targets.
func cargoPaths(file string) (paths []string) {
	var manifest map[string]any
	meta, _ := toml.DecodeFile(file, &manifest) // cargo reports a bad file
	for _, key := range meta.Keys() {
		var value any = manifest
		for _, name := range key {
			table, _ := value.(map[string]any)
			value = table[name]
		}
		if path, ok := value.(string); ok && (key[len(key)-1] == "path" || key.String() == "package.build") {
			if paths = append(paths, path); filepath.Ext(path) != ".rs" {
				paths = append(paths, filepath.Join(path, "Cargo.toml"))
			}
		}
	}
	return paths
}

// rustTargetDirs lists where cargo may keep compiled build scripts, and the lock files beside them.
func rustTargetDirs(dir string) (paths []string) {
	if target := os.Getenv("CARGO_TARGET_DIR"); target != "" {
		paths = append(paths, resolve(dir, target))
	}
	for _, manifest := range above(dir, "Cargo.toml") {
		if exists(manifest) {
			paths = append(paths, filepath.Join(filepath.Dir(manifest), "target"), filepath.Join(filepath.Dir(manifest), "Cargo.lock"))
		}
	}
	return paths
}

func buildRust(ctx context.Context, j *job) error {
	output, err := j.run(ctx, j.program, "build", "--release", "--lib", "--quiet", "--color=never", "--target", rustTarget(j.dir), "--message-format=json-render-diagnostics")
	if err != nil {
		return err
	}
	var artifact string
	for line := range strings.Lines(output) {
		var message struct{ Filenames []string }
		_ = json.Unmarshal([]byte(line), &message) // a build script may print anything
		for _, file := range message.Filenames {
			if filepath.Ext(file) == ".wasm" {
				artifact = file
			}
		}
	}
	if artifact == "" {
		return errors.New(`cargo built no module; add crate-type = ["cdylib"] under [lib] in Cargo.toml`)
	}
	j.out = artifact
	// The artifact is at TARGET_DIR/TRIPLE/release/NAME.wasm, and what is generated there is no input.
	generated := filepath.Dir(filepath.Dir(filepath.Dir(artifact))) + string(filepath.Separator)
	rule, _ := os.ReadFile(strings.TrimSuffix(artifact, ".wasm") + ".d")
	for _, file := range prerequisites(string(rule)) {
		if file = resolve(j.dir, file); !strings.HasPrefix(file, generated) {
			j.read = append(j.read, file)
		}
	}
	j.read = append(j.read, above(j.dir, "Cargo.lock")...)
	return nil
}

var (
	ruleTarget = regexp.MustCompile(`(?m)^\S.*?:\s`)
	ruleWord   = regexp.MustCompile(`(?:\\ |\S)+`)
)

// prerequisites reads the rules of a Makefile that a compiler wrote.
func prerequisites(rules string) (files []string) {
	for _, word := range ruleWord.FindAllString(ruleTarget.ReplaceAllString(rules, ""), -1) {
		if word != `\` {
			files = append(files, strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$").Replace(word))
		}
	}
	return files
}
