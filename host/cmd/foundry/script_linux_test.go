package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/testenv"
)

func TestAScriptsProcessHasNoEnvironmentAndDiesWithFoundry(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("[scripts]\ncompute = '1h'")
	proc := p.start("script", p.write("spin.js", "console.log('spinning'); Array.prototype.indexOf.call({length: 2**50}, 1)"))
	proc.stderr.await("spinning")

	var children []string
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // a process may just have ended
		if after := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(after) > 1 && after[1] == fmt.Sprint(proc.cmd.Process.Pid) {
			children = append(children, filepath.Dir(path))
		}
	}
	if len(children) != 1 {
		t.Fatalf("the children are %v", children)
	}
	if environment, err := os.ReadFile(children[0] + "/environ"); err != nil || len(environment) > 0 {
		t.Errorf("its environment is %q, %v", environment, err)
	}

	proc.kill()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if arguments, _ := os.ReadFile(children[0] + "/cmdline"); len(arguments) == 0 {
			break // gone, or a zombie
		}
		if time.Now().After(deadline) {
			t.Fatal("the script's process outlives Foundry")
		}
	}
}

func TestATerminalAsksAboutABrowserAndAboutACallInAScript(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("errand", "kit")
	model := p.script(calls(runsScript("execute_tools", `[tools.run({source: "typeof browser"}).Value, tools.pay({to: "ann"})]`)), says("Done."))

	c := p.onTerminal("run", "errand.wasm", "kit.wasm", "--execute-tools", "-p", "Go.")
	c.await("Plugin errand asks for browser: driving Chromium")
	c.await("Its reason: To fetch the report.")
	c.answer("Grant it?", "y"+enter)
	c.await("pay (plugin kit) needs approval")
	c.answer("Allow?", "y"+enter)
	c.exits(0)

	equal(t, "the result", texts(lastRequest(t, model), "tool"), []string{`["object","payment 1 went to ann"]`})
}

func TestDeletingAConversationRemovesItsWorkspace(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	p := newProject(t)
	p.configure("[agents.a]\nsandbox = true")
	p.script(calls(runsScript("execute_sandbox", `sandbox.writeFile({id: sandbox.create({}).id, path: "note", content: "private"})`)), says("Done."))
	notes := func() int {
		found, _ := filepath.Glob(p.path(".foundry/workspaces/*/*/sandboxes/main/note"))
		return len(found)
	}
	s := p.startServer("dev")

	s.chat("c", "Go.")
	equal(t, "the files after the run", notes(), 1)
	s.expect(204, "DELETE /api/conversations/c", "")
	equal(t, "the files after the deletion", notes(), 0)
}
