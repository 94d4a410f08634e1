package main_test

import (
	"testing"

	"foundry/host/internal/lens"
)

func TestAScriptsCallsAreInTheTraceAndTheReceipt(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.try([]string{"kit.wasm", "--execute-tools"}, `execute_tools {"code":"tools.add({a:1,b:2}); tools.pay({to:'ann'})"}`)

	p.run("summary").exits(0).prints("2 allowed, 1 denied (1 unattended), 0 sent for approval, 0 unclassified")
	calls := decode[lens.RunTrace](t, p.run("trace", "--json").exits(0).stdout).Calls
	equal(t, "the script's calls", []string{calls[1].Tool, calls[1].ParentCallID, calls[2].Denial}, []string{"add", calls[0].CallID, "unattended"})
}
