package main_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/sdk/api"
)

func TestAnswerGoesToStandardOutputAndProgressToStandardError(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	aside := calls(`add {"a":2,"b":40}`)
	aside.Text = "Let me work it out."
	server := p.script(aside, says("It is 42."))

	p.run("run", "kit.wasm", "-p", "What is 2 + 40?").answers("It is 42.").notes("Let me work it out.", `→ add {"a":2,"b":40}`, "← 42")

	req := lastRequest(t, server)
	equal(t, "message", texts(req, "user"), []string{"What is 2 + 40?"})
	equal(t, "results", texts(req, "tool"), []string{"42"})
	equal(t, "key", req.Header.Get("Authorization"), "Bearer "+modelKey)
}

func TestJSONPrintsAnEventALineInOrder(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(`announce {"text":"news"}`), says("All done."))

	r := p.run("run", "kit.wasm", "--json", "-p", "Go.").exits(0)

	last := r.endsWith("run.completed")
	equal(t, "output", field(t, "output", last), []string{"All done."})
	contains(t, field(t, "usage", last)[0], `"inputTokens":20`, `"outputTokens":10`)
	events := r.events()
	for i, e := range events {
		if e.ID == "" || e.Timestamp.IsZero() || e.Agent != "default" || e.RunID != last.RunID ||
			!strings.HasPrefix(e.Type, e.Category+".") || i > 0 && e.Sequence <= events[i-1].Sequence {
			t.Errorf("event %d is incomplete or out of order: %+v", i, e)
		}
	}
	equal(t, "events", types(r.events("run.started", "model.completed", "tool.*", "plugin.*")), []string{
		"run.started", "model.completed", "tool.started", "plugin.kit.announced", "tool.completed", "model.completed",
	})
	contains(t, strings.Join(field(t, "message", r.events("log.written")...), "\n"), "logged news", "printed news")
}

func types(events []api.Event) []string {
	var all []string
	for _, e := range events {
		all = append(all, e.Type)
	}
	return all
}

func TestMessageComesFromFlagOrPipeOrBoth(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(says("Heard."))
	for _, c := range []struct {
		input string
		args  []string
		want  string
	}{
		{"\ufeffpiped\n", nil, "piped"},
		{"piped", []string{"-"}, "piped"},
		{"the diff", []string{"-p", "Review:", "-"}, "Review:\n\nthe diff"},
		{"not for foundry", []string{"-p", "typed"}, "typed"},
		{"caf\xe9", nil, "caf\uFFFD"},
	} {
		p.pipe(c.input, append([]string{"run", "kit.wasm"}, c.args...)...).answers("Heard.")
		equal(t, fmt.Sprint("message for ", c.args), texts(lastRequest(t, server), "user"), []string{c.want})
	}
	p.pipe(" \n", "run", "kit.wasm").exits(2).notes("the message is empty", "-p")
	p.pipe(strings.Repeat("x", 4<<20+1), "run", "kit.wasm").exits(2).notes("larger than 4 MiB")
}

func TestConversationIsRememberedOnlyByItsID(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls(`add {"a":1,"b":1}`), says("Two."), says("Again."))

	p.run("run", "kit.wasm", "--conversation", "sums", "-p", "First").answers("Two.")
	p.run("run", "kit.wasm", "--conversation", "sums", "-p", "Second").answers("Again.")
	req := lastRequest(t, server)
	equal(t, "messages", texts(req, "user"), []string{"First", "Second"})
	equal(t, "results", texts(req, "tool"), []string{"2"})
	equal(t, "replies", texts(req, "assistant"), []string{"", "Two."})

	p.run("run", "kit.wasm", "-p", "Third").exits(0)
	equal(t, "messages of a new conversation", texts(lastRequest(t, server), "user"), []string{"Third"})
}

func TestBusyConversationNamesTheRunInTheWay(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(modeltest.Turn{Text: "Thinking it over ", Hang: true}, says("Free."))
	first := p.start("run", "kit.wasm", "--json", "--conversation", "c", "-p", "Slow")
	id := decode[api.Event](t, first.stdout.await("\n")).RunID
	first.stdout.await("model.delta")

	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Me too").exits(2).notes(id, "foundry cancel")

	p.run("cancel", id).exits(0).prints("cancelled")
	first.wait().exits(130).endsWith("run.cancelled")
	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Now?").answers("Free.")
}

func TestKilledRunIsNamedAndCanBeClearedOutOfTheWay(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(modeltest.Turn{Text: "Thinking it over ", Hang: true}, says("Free."))
	first := p.start("run", "kit.wasm", "--json", "--conversation", "c", "-p", "Slow")
	first.stdout.await("model.delta")
	first.kill()
	id := p.runs()[0].ID

	p.ask("kit.wasm", "--conversation", "c").exits(2).notes(id, "foundry cancel", "foundry resume")

	p.run("cancel", id).exits(0).prints("cancelled")
	p.ask("kit.wasm", "--conversation", "c").answers("Free.")
}

func TestBadUsageExitsWithTwoAndSaysWhy(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(says("Unreachable."))
	for args, want := range map[string]string{
		"rnu":                                     "run",
		"run -p hi":                               "nothing to run",
		"run kit.wasm --promt hi":                 "--promt",
		"run kit.wasm -p hi --agent nobody":       `no agent "nobody"`,
		"run kit.wasm -p hi --model nonsense":     "PROVIDER/NAME",
		"run kit.wasm -p hi --context plan":       "KEY=VALUE",
		"run kit.wasm -p hi --set region":         "KEY=VALUE",
		"run kit.wasm -p hi --secret TOKEN":       "NAME@HOST",
		"run kit.wasm -p hi --call-timeout 30":    "unit",
		"run kit.wasm -p hi --conversation ../c":  "conversation's id",
		"run kit.wasm -p hi --allow-read nowhere": "nowhere",
		"run kit.wasm -p hi --config other.toml":  "other.toml does not exist",
		"call kit.wasm":                           "usage: foundry call PLUGIN TOOL",
		"runs --status done":                      "completed",
	} {
		r := p.run(strings.Fields(args)...).exits(2).notes("foundry: ", want)
		equal(t, "output of "+args, r.stdout, "")
	}
	equal(t, "model requests", len(server.Requests()), 0)
}

func TestProviderCasesHoldThroughTheBinary(t *testing.T) {
	t.Parallel()
	for _, c := range modeltest.Cases(t) {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t).install("kit")
			server := p.useModel(c.Serve(t))

			r := p.run("run", "kit.wasm", "-p", "Go.")

			if c.Expect.Outcome == "failed" {
				equal(t, "output", r.exits(1).notes(c.Expect.ErrorContains).stdout, "")
			} else {
				r.answers(c.Expect.Text)
			}
			journal := p.run("show", "last", "--json").exits(0)
			journal.endsWith("run." + c.Expect.Outcome)
			var ran []modeltest.ExpectedCall
			for _, e := range journal.events("tool.started") {
				ran = append(ran, modeltest.ExpectedCall{Name: field(t, "tool", e)[0], Arguments: json.RawMessage(field(t, "input", e)[0])})
			}
			if !slices.EqualFunc(ran, c.Expect.ToolCalls, func(a, b modeltest.ExpectedCall) bool {
				return a.Name == b.Name && fmt.Sprint(decode[any](t, a.Arguments)) == fmt.Sprint(decode[any](t, b.Arguments))
			}) {
				t.Errorf("ran %s, want %s", ran, c.Expect.ToolCalls)
			}
			for _, want := range c.Expect.NextRequestContains {
				contains(t, string(server.Requests()[1].Body), want)
			}
		})
	}
}

func TestFailedAttemptLeavesNoTextInTheAnswerOrTheHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	cut := modeltest.Stream(`{"choices":[{"delta":{"content":"Half a thought "}}]}`)
	cut.Cut = true
	server := p.useModel(modeltest.Raw(t, cut, modeltest.Stream(`{"choices":[{"delta":{"content":"Whole."},"finish_reason":"stop"}]}`)))

	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Go.").answers("Whole.").notes("Attempt 1 failed").hides("Half a thought")

	p.run("run", "kit.wasm", "--conversation", "c", "-p", "Again.").exits(0)
	equal(t, "replies", texts(lastRequest(t, server), "assistant"), []string{"Whole."})
}
