#!/usr/bin/env bash
# Type-checks and lints the peers that are outside the module. It runs none of them.
set -euo pipefail
cd "$(dirname "$0")"
(cd outside && go mod tidy -diff && golangci-lint run ./...)
cd node
[ -e node_modules/.installed ] || npm ci --ignore-scripts --no-audit --no-fund
node_modules/.bin/tsc --noEmit
../../../../inspector/web/node_modules/.bin/biome ci --error-on-warnings
