package main_test

import (
	"strings"
	"testing"
)

type storedRun struct{ ID, Status, ConversationID, Output string }

// runs lists the stored runs, newest first.
func (p *project) runs(flags ...string) []storedRun {
	p.t.Helper()
	var runs []storedRun
	for line := range strings.Lines(p.run(append([]string{"runs", "--json"}, flags...)...).exits(0).stdout) {
		runs = append(runs, decode[storedRun](p.t, line))
	}
	return runs
}

func TestRunsListsNewestFirstAndFilters(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.run("runs").exits(0).notes("No runs.")
	p.run("show", "last").exits(2).notes("no run is stored")
	p.lacksFile("../home/foundry")

	p.run("call", "kit.wasm", "echo", `{"text":"first"}`, "--conversation", "a").exits(0)
	p.run("call", "kit.wasm", "fail", `{"text":"second"}`, "--conversation", "a").exits(1)
	p.run("call", "kit.wasm", "echo", `{"text":"third"}`, "--conversation", "b").exits(0)

	all := p.runs()
	if len(all) != 3 || all[0].Output != "third" || all[1].Status != "failed" || all[2].Output != "first" {
		t.Fatalf("got the runs %+v", all)
	}
	equal(t, "by conversation", p.runs("--conversation", "a"), all[1:])
	equal(t, "by status", p.runs("--status", "failed"), all[1:2])
	equal(t, "a page", p.runs("--before", all[0].ID, "-n", "1"), all[1:2])
	p.run("runs").exits(0).prints("STATUS", all[1].ID, "failed", `echo {"text":"first"}`)
}

func TestShowTellsARunStepByStep(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	_, live := p.try([]string{"kit.wasm", "--json"}, `add {"a":20,"b":22}`, `explode {"text":"jammed"}`)
	id := live.endsWith("run.completed").RunID

	p.run("show", id).exits(0).prints(id, "completed", "20 in, 10 out", "| Go.", `add {"a":20,"b":22}`, "| 42", "panic: jammed", "main.explode", "| Done.")
	equal(t, "events", p.run("show", id[:len(id)-3], "--json").exits(0).stdout, live.stdout)
	equal(t, "events", p.run("show", id[len(id)-5:], "--json").exits(0).stdout, live.stdout)
	p.run("show", "run_none").exits(2).notes("no run", "foundry runs")
}

func TestJournalIsBesideTheConfigOrWhereTheFlagSays(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("elsewhere/other.toml", "")
	add := func(flags ...string) { p.run(append([]string{"call", "kit.wasm", "now"}, flags...)...).exits(0) }

	add()
	add("--config", "elsewhere/other.toml")
	add("--data", "my data #1%")
	p.configure("")
	add()

	for _, dir := range []string{"../home/foundry", "elsewhere/.foundry", "my data #1%", ".foundry"} {
		equal(t, "runs in "+dir, len(p.runs("--data", dir)), 1)
	}
}
