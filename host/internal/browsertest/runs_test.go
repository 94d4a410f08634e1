package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

func TestDeepLinksUnderABasePathWithBranding(t *testing.T) {
	s := newSite(t, puppet, "[server]\nbase_path = \"/ops/foundry\"\n[branding]\nname = \"Shop <desk>\"\naccent = \"#ffdd00\"\n")
	s.run("an invoice", "completed")
	s.run("a receipt", "completed")
	s.run("another INVOICE, hang", "running")

	p := s.open("/runs?status=completed&q=Invoice")
	p.see(".row-link", "an invoice")
	expect(p, `document.querySelectorAll(".row-link").length`, 1)
	expect(p, "location.hash + document.cookie", "")
	p.wait(`document.title === "Runs · Shop <desk> · Inspector"`)
	expect(p, `(({ color, backgroundColor }) => color + backgroundColor)(getComputedStyle(document.querySelector(".logo")))`, "rgb(0, 0, 0)rgb(255, 221, 0)")

	p.click(".pills a", "all")
	p.see(".row-link", "another INVOICE")
	p.press("jj\r")
	p.see("h1", "an invoice")
	p.click(".tabs a", "Events")
	p.click(".pills button", "model")
	p.gone(".row", "run.started")
	p.press("j")
	p.see(".detail h2", "model.started")
	p.do(chromedp.Reload())
	p.see(".detail h2", "model.started")
	p.see("[aria-pressed=true]", "model")
	p.press("\x1b")
	p.gone(".detail", "")
	p.press("c")
	p.wait(`location.pathname.startsWith("/ops/foundry/chat/") && document.activeElement.matches("textarea")`)
}

func TestTheWaterfallGoesInsideToolsAndSubagents(t *testing.T) {
	s := newSite(t, shopkeeper, "")
	p := s.open("/runs/" + s.run(complaint, "waiting").ID)
	for _, row := range []string{"state.get", "state.set", "/orders/A-1001 → 200", "asking the shop", "carrier.invalid", "approval"} {
		p.see(".row[aria-level='2']", row)
	}
	p.see(".row", "MiB")
	p.click(".row", "→ 200")
	p.see(".detail pre", "Trail backpack")

	// What arrives live joins the subagent's rows, and leaves the selection alone.
	p.click(".approval button", "Allow once")
	p.see(".row[aria-level='3']", "shop.refunded")
	p.see(".spine .completed:last-child", "completed")
	p.see(".detail pre", "Trail backpack")

	p.click(".row", "turn 2")
	p.see(".detail pre", "Look an order up before you say anything")
	p.see(".detail summary", "Messages (4)")
}

func TestAToolIsCalledFromItsFormWithNoModel(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/")
	p.see("h1", "Overview")
	p.do(chromedp.KeyEvent("k", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	p.fill("dialog input", "refund")
	p.see("[role=option][aria-selected=true]", "Tool of shop")
	p.press("\r")
	p.fill("[name=id]", "A-7")
	p.fill("[name=ticket]", "soon\r")
	p.see(".problem", "ticket must be a number")
	p.fill("[name=ticket]", "12\r")
	p.click(".approval button", "Allow once")
	p.see(".result pre", "Refunded order A-7 under ticket 12.")

	p.click(".result a", "Open the run")
	p.see(".spine", "No model")
	p.click(".bar button", "Run again")
	p.see(".approval pre", "A-7")
	if n := len(s.model.Requests()); n > 0 {
		t.Errorf("the model was asked %d times", n)
	}
}

func TestNewRunAndRunAgain(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/agents/support")
	p.click(".bar button", "New run")
	p.wait(`((e) => e?.length === 2 && (e.selectedIndex = 1, e.dispatchEvent(new Event("change"))))(document.querySelectorAll("dialog select")[1])`)
	p.fill("dialog input[required]", "Outlet")
	p.fill("dialog .mono", `{"plan":"pro"}`)
	p.fill("dialog [data-focus]", "hello")
	p.click("dialog button", "Start")
	p.see(".bar .status", "completed")
	p.see(".facts", "inst_")

	first := eval[string](p, "location.href")
	p.click(".bar button", "Run again")
	p.wait(`document.querySelector("dialog .mono")?.value.includes("pro")`)
	p.click("dialog button", "Start")
	p.wait(fmt.Sprintf("location.href !== %q", first))
	p.see("h1", "hello")
	p.see(".facts", "inst_")
}

func TestATokenIsOfferedOnlyWhatItMayDo(t *testing.T) {
	s := newSite(t, puppet, "")
	r := s.run(`call refund {"id":"A"}`, "waiting")
	p := s.openAs(s.api("/api/tokens", object{"name": "reader", "roles": []string{"read"}}).Token, "/runs/"+r.ID)
	p.see(".approval", "needs a token with the role approve")
	p.gone("button", "Stop")
	p.gone("button", "New run")
	p.click("[aria-label='Sign out']", "")
	p.see("h1", "Sign in")

	p.fill("[name=token]", s.api("/api/owner-tokens", object{"owner": "someone"}).Token+"\r")
	p.see(".problem", "no such run")
	p.press("c")
	p.say("mine")
	p.see(".assistant", "Heard: mine")
}

func TestThePageStartsOverWhenItsCursorIsGone(t *testing.T) {
	s := newSite(t, puppet, "")
	s.run("in the old journal", "completed")
	p := s.open("/runs")
	p.see(".row-link", "in the old journal")
	s.kill()
	check(t, os.RemoveAll(filepath.Join(s.dir, ".foundry")))
	s.serve()
	p.see(".empty", "No runs yet")
	p.press("c")
	p.say("hang")
	p.see(".streaming", "Let me think")
}

func TestARevokedTokenIsAskedForAgain(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.openAs(s.api("/api/tokens", object{"name": "reader", "roles": []string{"read"}}).Token, "/runs")
	p.see(".link-state", "Live")
	expect(p, `fetch("/api/tokens/reader", {method: "DELETE", headers: {Authorization: "Bearer `+rootToken+`"}}).then((r) => r.status)`, 204)
	p.see(".gate .problem", "revoked")
}

// longRun makes a finished run with at least this many events.
func (s *site) longRun(events int) string {
	s.t.Helper()
	id := s.run("long", "completed").ID
	journal, err := store.Open(context.Background(), filepath.Join(s.dir, ".foundry"))
	check(s.t, err)
	defer journal.Close()
	var change run.Change
	for i := range events {
		line := event.LogLine{Origin: event.Origin{Plugin: "shop"}, Level: "info", Message: fmt.Sprintf("line %d of the log.", i+1)}
		change.Events = append(change.Events, event.New(event.LogWritten, line))
	}
	check(s.t, journal.Aside(context.Background(), id, &change))
	return id
}

func TestALongRunDrawsOnlyTheRowsInView(t *testing.T) {
	s := newSite(t, puppet, "")
	p := s.open("/runs/" + s.longRun(2500) + "?tab=events&category=log")
	p.see(".pills button", "log 2,500")
	p.wait(`(document.querySelector(".windowed").scrollTop = 1e9, ` + find(".row", "line 2500 of") + ")")
	expect(p, `document.querySelectorAll(".row").length < 100`, true)
}

// BenchmarkRunOf50000Events times a run's page from the click to the first rows and to the
// last event, and then the frames of a fast scroll through all of it.
func BenchmarkRunOf50000Events(b *testing.B) {
	s := newSite(b, puppet, "")
	s.longRun(50_000)
	p := s.open("/runs")
	const measure = `(async () => {
		const frame = () => new Promise(requestAnimationFrame);
		const until = async (condition) => { while (!condition()) await frame(); return performance.now() - start };
		const start = performance.now();
		document.querySelector(".row-link").click();
		const first = await until(() => document.querySelector(".row"));
		const all = await until(() => /Events 50,\d+(?!\d|…)/.test(document.querySelector(".tabs").textContent));
		const list = document.querySelector(".windowed"), frames = [];
		for (let i = 0, last = await frame(); i < 200; i++) {
			list.scrollTop += list.scrollHeight / 200;
			const now = await frame();
			frames.push(now - last);
			last = now;
		}
		frames.sort((a, b) => a - b);
		return [first, all, frames[100], frames[190]];
	})()`
	var sums [4]float64
	for b.Loop() {
		p.see(".row-link", "long")
		for i, ms := range eval[[]float64](p, measure) {
			sums[i] += ms
		}
		p.click("a.up", "Runs")
	}
	for i, unit := range []string{"first-rows-ms", "all-events-ms", "median-frame-ms", "p95-frame-ms"} {
		b.ReportMetric(sums[i]/float64(b.N), unit)
	}
}
