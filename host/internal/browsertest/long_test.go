package browsertest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// addEvents writes events into a run behind the server's back, which is far quicker than causing them.
func (s *site) addEvents(runID string, events ...event.Draft) {
	s.t.Helper()
	s.addChange(runID, run.Change{Events: events})
}

func (s *site) addChange(runID string, change run.Change) {
	s.t.Helper()
	journal, err := store.Open(context.Background(), filepath.Join(s.dir, ".foundry"))
	check(s.t, err)
	defer journal.Close()
	check(s.t, journal.Aside(context.Background(), runID, &change))
}

// longRun makes a finished run with ten events to each of these turns: a streamed reply,
// and a tool call that logs, makes a request and returns a kilobyte.
func (s *site) longRun(turns int) string {
	s.t.Helper()
	id := s.run("long", "completed").ID
	var change run.Change
	add := func(eventType string, data any) { change.Events = append(change.Events, event.New(eventType, data)) }
	output, cost := strings.Repeat("Trail backpack. ", 64), 1.0/3
	for turn := 2; turn < turns+2; turn++ {
		origin := event.Origin{Plugin: "shop", CallID: ids.New("call")}
		add(event.ModelStarted, event.Model{Turn: turn, Model: "openai/scripted"})
		for _, text := range []string{"Let me ", "look at ", "that order."} {
			add(event.ModelDelta, event.Model{Turn: turn, Text: text})
		}
		add(event.ModelCompleted, event.Model{Turn: turn, Model: "openai/scripted", Text: "Let me look at that order.", Cost: &cost})
		add(event.ToolStarted, event.Tool{CallID: origin.CallID, Tool: "lookup_order", Input: event.Marshal(object{"id": turn})})
		add(event.LogWritten, event.LogLine{Origin: origin, Level: "info", Message: fmt.Sprintf("line %d of the log", turn-1)})
		add(event.HTTPCompleted, event.HTTP{Origin: origin, Method: "GET", Target: "shop.invalid/orders", Status: 200})
		add("plugin.shop.priced", object{"cost": cost})
		add(event.ToolCompleted, event.Tool{CallID: origin.CallID, Tool: "lookup_order", Output: &output})
		record := event.Marshal(object{"plugin": "shop", "call": object{"run": origin}, "output": output, "memoryBytes": 4 << 20})
		change.Records = append(change.Records, run.Record{Kind: plugin.RecordCall, Hash: fmt.Sprintf("%x", sha256.Sum256(record)), Body: record})
	}
	s.addChange(id, change)
	return id
}

const toEnd = `document.querySelector(".windowed").scrollTop = 1e9`

func TestALongRunIsReadAndDrawnOnlyWhereItIsInView(t *testing.T) {
	s := newSite(t, puppet, "")
	id := s.longRun(500)
	p := s.open("/runs/" + id + "?tab=events&category=log")
	p.see(".pills button", "log 500")
	p.wait("(" + toEnd + ", " + find(".row", "line 500 of") + ")")
	expect(p, `document.querySelectorAll(".row").length < 100`, true)

	p.fill("input[type=search]", "LINE 321 ")
	p.see(".matches", "1 of 5,0")
	p.click(".row", "line 321 of")
	p.see(".detail pre", "line 321 of")
	s.addEvents(id, event.New(event.LogWritten, event.LogLine{Level: "info", Message: "line 321 again"}))
	p.see(".row", "line 321 again")
	expect(p, `performance.getEntriesByType("resource").filter((r) => r.name.includes("/api/")).reduce((n, r) => n + r.decodedBodySize, 0) < 300_000`, true)

	// An event's sequence is also the id of its row, which here is inside a call that starts closed.
	row := eval[string](p, `new URLSearchParams(location.search).get("row")`)
	p.load("/runs/" + id + "?row=" + row)
	p.see(".row[aria-selected=true][aria-level='2']", "line 321 of")
	p.see(".spine", "501 model requests, 500 tool calls")
	p.press("k")
	p.see(".detail pre", "Trail backpack")
}

func TestALongReplyIsPickedUpInMidStream(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/chat/support")
	p.say("hang")
	p.see(".streaming", "Let me think")
	id := eval[string](p, `document.querySelector(".run-footer a").href.split("/").at(-1)`)
	want, deltas := "Let me think", []event.Draft{}
	for i := range 900 {
		want, deltas = fmt.Sprint(want, " ", i), append(deltas, event.New(event.ModelDelta, event.Model{Text: fmt.Sprint(" ", i)}))
	}
	s.addEvents(id, deltas...)
	p.do(chromedp.Reload())
	p.see(".streaming", want)
	p.click(".run-footer a", "Open the run")
	p.click(".row", "turn 1")
	p.see(".detail pre", want)
}

// BenchmarkRunOf50000Events times a run's page from the click to its first rows and to its
// last, then the frames of a fast scroll through all of it, a filter, and a search.
func BenchmarkRunOf50000Events(b *testing.B) {
	s := newSite(b, puppet, "")
	s.longRun(5000)
	p := s.open("/runs")
	const measure = `(async () => {
		const frame = () => new Promise(requestAnimationFrame), one = (selector) => document.querySelector(selector);
		const holding = (selector, text) => [...document.querySelectorAll(selector)].find((e) => e.textContent.includes(text));
		let start;
		const begin = (action) => { start = performance.now(); action() };
		const until = async (condition) => { while (!condition()) await frame(); return performance.now() - start };
		begin(() => one(".row-link").click());
		const first = await until(() => one(".row"));
		const last = await until(() => (` + toEnd + `, holding(".row", '{"id":5001}')));
		const list = one(".windowed"), frames = [];
		for (let i = 0, before = await frame(); i < 200; i++) {
			list.scrollTop -= list.scrollHeight / 200;
			const now = await frame();
			frames.push(now - before);
			before = now;
		}
		frames.sort((a, b) => a - b);
		holding(".tabs a", "Events").click();
		await until(() => one(".pills"));
		begin(() => holding(".pills button", "log").click());
		const filter = await until(() => (` + toEnd + `, holding(".row", "line 5000 of") && !holding(".row", "model.")));
		begin(() => Object.assign(one("input[type=search]"), { value: "line 2500 " }).dispatchEvent(new Event("input")));
		const search = await until(() => holding(".row", "line 2500 of"));
		return [first, last, frames[100], frames[190], filter, search];
	})()`
	var sums [6]float64
	for b.Loop() {
		p.see(".row-link", "long")
		for i, ms := range eval[[]float64](p, measure) {
			sums[i] += ms
		}
		p.click("a.up", "Runs")
	}
	for i, unit := range []string{"first-rows-ms", "last-rows-ms", "median-frame-ms", "p95-frame-ms", "filter-ms", "search-ms"} {
		b.ReportMetric(sums[i]/float64(b.N), unit)
	}
}
