package longtest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

const smallResults = "[limits]\nmax_result_bytes = 1000"

var cutNote = regexp.MustCompile(`\n\[Cut: this is bytes \d+ to (\d+) of \d+\. .* id "(\w+)" .*\]`)

func readResult(id, more string) modeltest.Call {
	return modeltest.Call{Name: "foundry_read_result", Arguments: fmt.Sprintf(`{"id":%q%s}`, id, more)}
}

func TestOversizedResultIsStoredWholeAndReadInPages(t *testing.T) {
	t.Parallel()
	p := newProject(t, func(req request) turn {
		last := req.Messages[len(req.Messages)-1]
		if note := cutNote.FindStringSubmatch(last.Text); note != nil {
			return turn{Calls: round{readResult(note[2], `,"offset":`+note[1])}}
		}
		return obey(req)
	}, setup{rest: smallResults})
	p.ask("lead", plan(round{use("fill", "400")})).exits(0)

	var pages string
	for _, m := range p.lastRequest().Messages {
		if page := cutNote.ReplaceAllString(m.Text, ""); m.Role == "tool" && len(page) <= 1000 {
			pages += page
		}
	}
	equal(t, "the pages", pages, p.run("call", "crew", "fill", `{"text":"400"}`).exits(0).stdout)
	if slices.Contains(p.model.Requests()[0].Tools, "foundry_read_result") {
		t.Error("the reader was offered before anything was cut")
	}
}

func TestOversizedResultIsSearchedOnlyFromItsOwnConversation(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: smallResults})
	id := cutNote.FindStringSubmatch(p.ask("lead", plan(round{use("fill", "400")}), "--conversation", "mine").exits(0).stdout)[2]
	read := func(more string) result {
		return p.ask("lead", plan(round{readResult(id, more)}), "--conversation", "mine")
	}
	lacks(t, read(`,"pattern":"^line 39[89] "`).mentions("line 398 – ünïcode", "line 399 –", "offset ").stdout, "line 397")
	read(`,"pattern":"line"`).mentions("More matches follow")
	read(`,"pattern":"absent"`).mentions("Nothing matches.")
	read(`,"pattern":"("`).mentions("missing closing )")
	read(`,"offset":1e30`).mentions("the result has only")

	// Each has a cut result of its own, so it has the reader.
	stranger := []round{{use("fill", "100")}, {readResult(id, `,"pattern":"line 399"`)}}
	for _, message := range []string{plan(stranger...), plan(round{delegate("helper", stranger...)})} {
		p.ask("lead", message).exits(0, "no cut result has the id")
	}
}

func TestRepeatedCallIsToldAndThenStopped(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	p.ask("lead", plan(slices.Repeat([]round{{use("echo", "same")}}, 20)...), "--conversation", "c").exits(1, "echo 6 times", "max_repeats")
	var told []bool
	for _, req := range p.model.Requests() {
		told = append(told, strings.Contains(said(req, "user"), "You have repeated"))
	}
	equal(t, "the requests that told the model", told, []bool{false, false, false, true, true, true})
	p.ask("lead", plan(round{use("echo", "same")}), "--conversation", "c").answers("[same]")
}

func TestCycleInASubagentIsStoppedAndItsParentGoesOn(t *testing.T) {
	t.Parallel()
	cycle := slices.Repeat([]round{{use("echo", "ping")}, {use("echo", "pong")}}, 20)
	p := newProject(t, obey, setup{})
	p.ask("lead", plan(round{delegate("helper", cycle...)})).mentions("The subagent failed", "with the same result")
	equal(t, "the helper's requests", len(p.requests("helper")), 11)
}

func TestPollingIsLeftAloneWhileItsResultChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[limits]\nmax_repeats = 1"})
	p.ask("lead", plan(slices.Repeat([]round{{use("visit", "job")}}, 12)...)).mentions("job#12")
	p.configure(setup{})
	p.ask("lead", plan(slices.Repeat([]round{{use("echo", "wait"), use("visit", "job")}}, 12)...)).mentions("job#24")
	for _, req := range p.model.Requests() {
		lacks(t, said(req, "user"), "You have repeated")
	}
}
