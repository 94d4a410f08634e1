package main_test

import (
	"strings"
	"testing"
)

// diary returns what the crew's subscriber has been given, and the types alone.
func (p *project) diary() (text string, types []string) {
	p.t.Helper()
	text = p.run("call", "crew.wasm", "diary").exits(0).stdout
	for line := range strings.Lines(text) {
		eventType, _, _ := strings.Cut(line, " ")
		types = append(types, eventType)
	}
	return text, types
}

func TestSubscriberGetsItsEventsInOrderAndNoneThatItEmits(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	p.configure("[limits]\ndrain_timeout = '2m'")

	_, r := p.try(crew("watched", "--json"), `announce {"text":"news"}`, `fail {"text":"no"}`)

	want := []string{"run.started", "tool.started", "plugin.kit.announced", "tool.completed", "tool.started", "tool.failed", "run.completed"}
	r.endsWith("run.completed")
	equal(t, "events that it emitted", len(r.events("plugin.crew.noted")), len(want))
	_, got := p.diary()
	equal(t, "events that it got", got[:min(len(got), len(want))], want)
	lacks(t, strings.Join(got, " "), "noted", "model.")
}

func TestSubscriberSeesAnotherPluginsPayloadsOnlyWithAGrant(t *testing.T) {
	t.Parallel()
	for name, granted := range map[string]bool{"without": false, "with": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t).install("kit", "crew")
			p.configure("[limits]\ndrain_timeout = '2m'\n[plugins.crew]\nsource = 'crew.wasm'\npayloads = %t", granted)

			p.try(crew("watched"), `announce {"text":"private-event"}`, `echo {"text":"private-","times":2}`, `fail {"text":"private-error"}`)

			text, _ := p.diary()
			contains(t, text, `"tool":"announce"`, `"message":"Go."`)
			if granted {
				contains(t, text, `plugin.kit.announced {"text":"private-event"}`, "private-private-", `"error":"private-error"`)
			} else {
				lacks(t, text, "private")
			}
		})
	}
}

func TestStalledSubscriberHoldsNothingUpAndGetsTheRestLater(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	p.configure("[limits]\ndrain_timeout = '100ms'")

	results, r := p.try(crew("watched", "--set", "stall=tool.started"), `add {"a":1,"b":2}`)
	equal(t, "result", results, []string{"3"})
	r.answers("Done.").notes("behind", "crew:diary")

	p.configure("[limits]\ndrain_timeout = '2m'")
	p.ask(crew("watched")...).exits(0).hides("behind")
	_, got := p.diary()
	// Delivery is at least once, and the drain may have ended inside the first.
	contains(t, strings.Join(got, " "), "run.started tool.started tool.completed run.completed run.started run.completed")
}

func TestFailingSubscriberIsReportedAndChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	p.configure("[limits]\ndrain_timeout = '2m'")
	p.script(says("Done."))

	r := p.ask(crew("heckled", "--json")...).exits(0)

	r.endsWith("run.completed")
	equal(t, "events", types(r.events("subscriber.*", "plugin.*")), []string{"subscriber.failed", "plugin.crew.applause"})
	p.ask(crew("heckled")...).answers("Done.").notes("subscriber heckler", "panic: boo", "main.heckle")
}
