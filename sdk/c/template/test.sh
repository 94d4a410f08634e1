#!/bin/sh
# Calls the tools in the real sandbox, with no model. Set FOUNDRY if foundry is not on PATH.
set -eu
cd "$(dirname "$0")"

# expect TOOL INPUT OUTPUT
expect() {
  got=$("${FOUNDRY:-foundry}" call . "$1" "$2")
  if [ "$got" != "$3" ]; then
    echo "FAIL: $1 $2 gave $got, not $3" >&2
    exit 1
  fi
  echo "ok: $1 $2"
}

expect add '{"a": 2, "b": 3}' 5
expect add '{"a": 0.5, "b": -2}' -1.5
