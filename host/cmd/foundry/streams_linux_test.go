package main_test

import (
	"os"
	"testing"
)

func TestClosedPipeDoesNotLeaveTheRunOpen(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls("now"), calls("now"), says("Done."))
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	cmd := p.command("run", "kit.wasm", "--json", "-p", "Go.")
	cmd.Stdout = writer

	r := launch(t, cmd).wait()

	if status := p.runs()[0].Status; status != "completed" && status != "cancelled" {
		t.Errorf("the run is left %s by %s", status, r)
	}
}

func TestOutputThatCannotBeWrittenFailsTheCommand(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skipf("this test needs /dev/full: %v", err)
	}
	defer full.Close()
	cmd := newProject(t).install("kit").command("call", "kit.wasm", "now")
	cmd.Stdout = full

	launch(t, cmd).wait().exits(1).notes("no space left")
}
