// Package browser measures Foundry's browser from outside, through the built binary:
// against @playwright/mcp on one workflow, and on the tasks of MiniWoB++. Both need
// programs that are not in the repository, and skip without them; `task bench:browser`
// and `task test:miniwob` fetch those and run them.
package browser
