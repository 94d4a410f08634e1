#!/usr/bin/env bash
# Lints the Rust, C and AssemblyScript SDKs and what uses them, and runs the Rust tests.
# It needs the inspector's npm packages, for Biome. go test runs the SDKs in the real host.
set -euo pipefail
cd "$(dirname "$0")/.."
# The folder that the Go tests use, so that each dependency is compiled once.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-${TMPDIR:-/tmp}/foundry-test-cache-$(id -u)/cargo}"

for crate in sdk/rust examples/triage host/internal/sdktests/testdata/rust; do
  cargo fmt --check --manifest-path "$crate/Cargo.toml"
  cargo clippy --quiet --locked --release --target wasm32-unknown-unknown --manifest-path "$crate/Cargo.toml" -- -D warnings
done
for crate in sdk/rust examples/triage; do
  cargo clippy --quiet --locked --all-targets --manifest-path "$crate/Cargo.toml" -- -D warnings
  cargo test --quiet --locked --manifest-path "$crate/Cargo.toml"
done
# A new project has no rustfmt.toml.
rustfmt --check --edition 2024 --config max_width=100,use_small_heuristics=Default sdk/rust/template/src/lib.rs

clang --target=wasm32-wasi -std=c11 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -fsyntax-only -Isdk/c sdk/c/template/agent.c

# Biome cannot parse a decorator on a function, so biome.json leaves out the two files that have them.
# It also turns off the rules that ask for what AssemblyScript lacks.
cd sdk/assemblyscript
../../inspector/web/node_modules/.bin/biome ci --error-on-warnings
