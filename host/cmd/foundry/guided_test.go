package main_test

import (
	"testing"

	"foundry/host/internal/testenv"
)

func TestGuidanceCanBeTriedWithNoModel(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	testenv.WriteFile(t, p.dir, "intake.wasm", testenv.GoPlugin(t, "foundry/examples/intake"))
	call := func(tool, input string) result {
		return p.run("call", "intake.wasm", tool, input, "--conversation", "demo")
	}

	call("lookup_policy", `{"number":"HP-1001"}`).exits(0).prints("is in force")
	call("form_update", `{"form":"claim","version":0,"action":"start"}`).exits(0).prints("is active")
	call("goal_read", `{}`).exits(2).notes("goals_read")
	// A hook has hidden this one, but only from the model.
	call("book_visit", `{"day":"2026-03-09"}`).exits(0).prints("A surveyor")

	// The fact is one for the preparer, which the stand-in cannot be.
	p.run("run", "intake.wasm", "--model", "offline", "--conversation", "demo", "-p", "facts_read").exits(0).prints("f1 revision 1, verified").hides("preparation")
}
