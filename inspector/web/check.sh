#!/usr/bin/env bash
# Type-checks and lints the inspector, and fails if its types or its bundle are stale.
set -euo pipefail
cd "$(dirname "$0")"
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
stale() {
  echo "$1 is stale; run: task inspector" >&2
  exit 1
}

(cd ../.. && go run ./host/internal/browsertest/apitypes) >"$fresh/types.ts"
diff -u src/api/types.ts "$fresh/types.ts" || stale inspector/web/src/api/types.ts
npm run --silent check
node build.mjs "$fresh/dist"
diff -rq ../dist "$fresh/dist" || stale inspector/dist
