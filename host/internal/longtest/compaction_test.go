package longtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func (p *project) summaries() []request {
	return slices.DeleteFunc(p.model.Requests(), func(req request) bool { return !isSummary(req) })
}

func TestCompactionLeavesTheStoredHistoryWholeAndCarriesIntoTheNextRun(t *testing.T) {
	t.Parallel()
	w := &walker{steps: 40}
	p := newProject(t, w.reply, setup{model: knownWindow})
	s := p.serve()
	equal(t, "the turns, of which a summary is none", s.expect(s.say("lead", "Walk."), "completed").Turns, 41)
	export := s.do("GET", "/api/conversations/talk/export", nil)
	for i := range 40 {
		contains(t, export, fmt.Sprintf("step %d on", i+1))
	}

	summaries := len(p.summaries())
	s.expect(s.say("lead", "Are we there?"), "completed")
	contains(t, said(p.lastRequest(), "user"), "<summary", "Reached step", "Are we there?")
	lacks(t, string(p.lastRequest().Body), "step 1 on")
	if more := len(p.summaries()) - summaries; more > 1 {
		t.Errorf("the next run asked for %d summaries, so it began again", more)
	}
}

func TestSummaryIsWrittenUnderTheAgentsOwnPrompt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ agent, config, want string }{
		"default":  {"helper", "", "You keep the notes"},
		"manifest": {"lead", "", "Keep the lead's notes."},
		"config":   {"lead", "[agents.lead]\nplugins = ['crew']\ncompaction_prompt = 'Only numbers.'", "Only numbers."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, (&walker{steps: 30}).reply, setup{model: knownWindow, rest: c.config})
			p.ask(c.agent, "Walk.").answers("Arrived.").exits(0, "Summarised the first")
			contains(t, said(p.summaries()[0], "system"), c.want)
		})
	}
}

func TestPinnedContextSurvivesCompaction(t *testing.T) {
	t.Parallel()
	w := &walker{steps: 60, opening: round{use("recall", "The code is 4711."), use("echo", "A passing remark."), {Name: "load_skill", Arguments: `{"name":"haiku"}`}}}
	p := newProject(t, func(req request) turn {
		if !isSummary(req) && !strings.Contains(said(req, "user"), "Walk") {
			return turn{Text: "Noted."}
		}
		return w.reply(req)
	}, setup{model: knownWindow})
	p.write("tone/SKILL.md", "Be dry.")
	p.ask("lead", "Never use the bridge.", "--conversation", "c", "--pin").exits(0)
	p.ask("lead", "Nice weather. /tone", "--conversation", "c", "--skill", "tone").exits(0)
	p.ask("lead", "Walk home.", "--conversation", "c").answers("Arrived.")

	if n := len(p.events("last", "context.compacted")); n < 2 {
		t.Fatalf("%d compactions", n)
	}
	sent := string(p.lastRequest().Body)
	contains(t, sent, "Never use the bridge.", "Be dry.", "Walk home.", "The code is 4711.", "Count five, seven, five.")
	lacks(t, sent, "Nice weather.", "A passing remark.")
}

func TestPinThatNoLongerFitsIsReported(t *testing.T) {
	t.Parallel()
	w := &walker{steps: 40, opening: round{use("recall", strings.Repeat("a long rule ", 400))}}
	r := newProject(t, w.reply, setup{model: knownWindow}).ask("lead", "Walk.").answers("Arrived.")
	equal(t, "the warnings", strings.Count(r.stderr, "what is pinned outgrew"), 1)
}

func TestEmptySummaryNeverReplacesTheHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t, (&walker{steps: 90, summary: new(" ")}).reply, setup{model: knownWindow})
	p.ask("lead", "Walk.").exits(1, "the history is kept as it is", "context window", "summary was empty")
	equal(t, "the compactions", len(p.events("last", "context.compacted")), 0)
	for _, req := range p.requests("lead")[1:] {
		contains(t, string(req.Body), "step 1 on")
	}
	if n := len(p.summaries()); n > 6 {
		t.Errorf("a summary was asked for %d times", n)
	}
}

func TestMessageThatCannotFitFailsAtOnceAndSpoilsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, (&walker{}).reply, setup{})
	p.ask("lead", strings.Repeat("far too long ", 4000), "--conversation", "c").exits(1, "context window", "compaction did not help")
	equal(t, "the requests", len(p.model.Requests()), 1)
	p.ask("lead", "Something short.", "--conversation", "c").answers("Arrived.")
}

func TestResultsThatOutgrowTheWindowDoNotEndTheRun(t *testing.T) {
	t.Parallel()
	many := slices.Repeat(round{use("fill", "9000")}, 8)
	for name, model := range map[string]string{"known window": knownWindow, "unknown window": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, (&walker{steps: 20, opening: many}).reply, setup{model: model})
			p.ask("lead", "Walk.").answers("Arrived.")
			equal(t, "the calls", len(p.events("last", "tool.completed")), 28)
		})
	}
}

func TestSummaryCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	w := &walker{steps: 90}
	p := newProject(t, func(req request) turn {
		reply := w.reply(req)
		if isSummary(req) {
			reply.Usage.Output = 1e6
		}
		return reply
	}, setup{model: knownWindow})
	p.ask("lead", "Walk.", "--budget", "tokens=1000000").exits(1, "tokens budget")
	if !isSummary(p.lastRequest()) || len(p.summaries()) != 1 {
		t.Error("a request followed the summary that spent the budget")
	}
}
