//go:build unix

package main_test

import (
	"io"
	"os"
	"syscall"
	"testing"

	"foundry/host/internal/mcp/mcptest"
)

func TestAKilledRunLeavesNoServerBehindAndDoesNotRepeatItsCall(t *testing.T) {
	t.Parallel()
	node, dir := mcptest.Official(t)
	p := newProject(t)
	if err := syscall.Mkfifo(p.path("alive"), 0o600); err != nil {
		t.Fatal(err)
	}
	// As under npx, the server is not Foundry's own child. Beside it runs one that heeds
	// neither its input nor SIGTERM. Each holds the pipe open for as long as it lives.
	p.write("launch.sh", `exec 3>alive; (trap '' TERM; exec sleep 600) </dev/null >/dev/null 2>&1 & "$@"; exit`)
	p.configure("[mcp.demo]\ncommand = 'sh'\nargs = ['launch.sh', %q, %q]\npass_env = ['PATH']\nallow = ['*']\n[agents.default]\nmcp = ['demo']", node, mcptest.Everything(dir))
	model := p.script(calls(`demo_trigger-long-running-operation {"duration":600,"steps":1}`), says("Done."))
	watch := func() (awaitEnd func()) {
		alive, err := os.Open(p.path("alive"))
		if err != nil {
			t.Fatal(err)
		}
		return func() {
			_, _ = io.Copy(io.Discard, alive)
			_ = alive.Close()
		}
	}

	proc := p.start("run", "--json", "-p", "Go.")
	awaitEnd := watch()
	proc.stdout.await("tool.started")
	proc.kill()
	awaitEnd()

	// The server says that the tool is read-only and idempotent.
	proc = p.start("resume", "last")
	awaitEnd = watch()
	proc.wait().exits(0)
	awaitEnd()
	contains(t, texts(lastRequest(t, model), "tool")[0], "interrupted, outcome unknown")
}
