# The steps of .ci/run, for people. It needs Task (https://taskfile.dev) and Go.
version: "3"

tasks:
  default:
    cmd: task --list
    silent: true

  build:
    desc: Build bin/foundry
    cmd: go build -o bin/ ./host/cmd/foundry

  check:
    desc: Run every check that CI runs
    cmds:
      - go build ./...
      - task: inspector:check
      - task: test
      - task: test:postgres
      - task: sdk:check
      - task: lint
      - task: test:race
      - task: cross
      - task: generated

  test:
    desc: Run the tests
    cmd: go test ./...

  test:mcp:
    desc: Install the official MCP client and server, and test against them (needs Node)
    cmds:
      - npm ci --prefix host/internal/mcp/testdata/interop --ignore-scripts --no-audit --no-fund
      - go test ./host/cmd/foundry -run 'OfficialClient|Everything|NoServerBehind'

  test:postgres:
    desc: Run the tests of the API and of crashes on PostgreSQL (needs its server's programs)
    cmd: .ci/postgres

  test:race:
    desc: Run the tests of concurrent code with the race detector
    cmd: .ci/race

  test:live:
    desc: Run the example against the model that FOUNDRY_MODEL names
    cmd: go test -tags live -count 1 -v -run Live ./host/cmd/foundry

  test:crash:
    desc: Kill the server 200 times while runs are under way
    cmd: FOUNDRY_TEST_KILLS=200 go test -count 1 -timeout 30m -run TestKill ./host/internal/crashtest

  test:cluster:
    desc: Kill and pause nodes and crash PostgreSQL under load, for six rounds of a minute
    cmd: FOUNDRY_TEST_ROUNDS=6 go test -count 1 -timeout 30m -v -run TestTrial ./host/internal/clustertest

  test:replay:
    desc: Replay each example's run 100 times (needs Rust, Zig and Chromium for theirs)
    cmd: FOUNDRY_TEST_REPLAYS=100 go test -count 1 -timeout 30m -v -run '^TestExample.*Replays|^Test(Operator|NightlyDownload)Example' ./host/cmd/foundry

  fuzz:
    desc: Fuzz the module rewriter for a minute
    cmd: go test -run '^$' -fuzz FuzzRewrite -fuzztime 1m -fuzzminimizetime 1x ./host/internal/plugin/guard

  bench:
    desc: Measure Foundry beside its peers, in about ten minutes (needs Linux and Node)
    cmd: go run ./host/bench {{.CLI_ARGS}}

  bench:soak:
    desc: Keep a server under load for ten minutes, and look for leaks (needs Linux)
    cmd: go run ./host/bench {{.CLI_ARGS}} soak

  bench:sandbox:
    desc: Run the benchmarks of the sandbox
    cmd: go test -run '^$' -bench . ./host/internal/plugin/...

  bench:cluster:
    desc: Count the runs that one node and three finish (needs Linux and PostgreSQL's programs)
    cmd: go test -run '^$' -bench Scaling -benchtime 1x ./host/internal/clustertest

  bench:browser:
    desc: Time one workflow here and through @playwright/mcp (needs Node and Chromium)
    env: { FOUNDRY_BENCH_PLAYWRIGHT_MCP: "{{.ROOT_DIR}}/bin/playwright/node_modules/@playwright/mcp" }
    cmds:
      - npm install --prefix bin/playwright --no-audit --no-fund @playwright/mcp@0.0.86
      - go test -run '^$' -bench Workflow -benchtime 5x ./host/bench/browser

  test:miniwob:
    desc: Play MiniWoB++ with scripts (needs pip and Chromium)
    env: { FOUNDRY_TEST_MINIWOB: "{{.ROOT_DIR}}/bin/miniwob/miniwob/html" }
    cmds:
      - python3 -m pip install --quiet --no-deps --upgrade --target bin/miniwob miniwob==1.1.0
      - go test -count 1 -timeout 30m -v -run MiniWoB ./host/bench/browser

  inspector:
    desc: Regenerate the inspector's types and bundle (needs Node)
    cmds:
      - npm ci --prefix inspector/web --no-audit --no-fund
      - types=$(go run ./host/internal/browsertest/apitypes) && printf '%s\n' "$types" > inspector/web/src/api/types.ts
      - npm run --prefix inspector/web build

  inspector:check:
    desc: Type-check and lint the inspector, and fail if its types or bundle are stale
    cmds:
      - npm ci --prefix inspector/web --no-audit --no-fund
      - inspector/web/check.sh

  sdk:check:
    desc: Lint the Rust, C and AssemblyScript SDKs, and run the Rust tests (needs Rust with its wasm target, clang and Node)
    cmds:
      - npm ci --prefix inspector/web --no-audit --no-fund
      - sdk/check.sh

  screenshot:
    desc: Make docs/inspector.png (needs Chromium)
    cmd: go test -count 1 -run TestScreenshot ./host/internal/browsertest -readme "{{.ROOT_DIR}}/docs/inspector.png"

  lint:
    desc: Lint the code, natively and as wasm
    env: { GOLANGCI_LINT_CACHE: "{{.ROOT_DIR}}/bin/lint-cache" }
    cmds:
      - GOBIN="{{.ROOT_DIR}}/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
      - bin/golangci-lint run --build-tags live ./...
      - GOOS=wasip1 GOARCH=wasm bin/golangci-lint run ./sdk/... ./plugins/... ./examples/support/...
      - npm ci --prefix inspector/web --no-audit --no-fund
      - .ci/lint-js
      - PATH="{{.ROOT_DIR}}/bin:$PATH" host/bench/peers/check.sh

  cross:
    desc: Build for macOS and Windows
    cmd: .ci/cross

  generated:
    desc: Fail if a generated file is stale
    cmds:
      - go mod tidy -diff
      - go run ./host/internal/generate -check

  generate:
    desc: Regenerate the JSON Schemas, and the go.mod of the embedded plugins
    cmd: go run ./host/internal/generate

  dist:
    desc: Build the release archives in dist/
    cmd: go run ./host/internal/dist

  test:dist:
    desc: Install from a fresh clone and from an archive, and use both (needs every SDK's toolchain)
    cmd: FOUNDRY_TEST_DIST=1 go test -count 1 -timeout 30m -v -run Installed ./host/internal/dist
