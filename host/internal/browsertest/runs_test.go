package browsertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"foundry/host/internal/event"
	"foundry/host/internal/model/modeltest"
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

// otherModel is the config of a model and of an agent that uses it, both named "other".
func otherModel(t *testing.T, turn modeltest.Turn, keys string) string {
	t.Helper()
	model := modeltest.Func(t, func(modeltest.Request) modeltest.Turn { return turn })
	return fmt.Sprintf(`
[agents.other]
prompt = "Listen."
model = "other"

[models.other]
provider = "openai"
model = "other"
base_url = %q
`, model.URL) + keys
}

func TestARetryAndAFallbackAreShown(t *testing.T) {
	s := newSite(t, puppet, otherModel(t, modeltest.Turn{Status: 503, Text: "overloaded"}, "max_attempts = 2\nfallback = \"default\""))
	r := s.api("/api/runs", object{"agent": "other", "message": "hang"})
	p := s.open("/chat/other/" + r.ConversationID)
	p.see(".run-footer", "openai/scripted took over")
	p.click(".run-footer a", "Open the run")
	p.see(".row[aria-level='2']", "retry")
	p.see(".row[aria-level='1']", "to openai/scripted, after:")
	p.click(".row.fault", "turn 1")
	p.see(".detail .problem", "overloaded")
	p.audit(axeSource(t), "run-fallback")
}

func TestACompactionIsShownWithWhatWasSentAfterIt(t *testing.T) {
	const summary = "They said a word, often."
	s := newSite(t, puppet, otherModel(t, modeltest.Turn{Text: summary}, "context_window = 9000\nmax_output_tokens = 100"))
	first := s.api("/api/runs", object{"agent": "other", "message": strings.Repeat("word ", 3500)})
	second := s.api("/api/runs", object{"conversationId": first.ConversationID, "message": strings.Repeat("more ", 2500)})
	p := s.open("/runs/" + second.ID)
	p.click(".row", "compaction")
	p.see(".detail .boxed summary", "word word")
	p.click(".row", "2 messages, from about")
	p.see(".detail summary", "Summary")
	p.click(".row", "turn 1")
	p.see(".detail .boxed summary", summary)
	p.gone(".detail .boxed summary", "word word")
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

func TestTheSpineDoesNotWaitForTheEvents(t *testing.T) {
	s := newSite(t, shopkeeper, "")
	s.run("Where is my parcel?", "failed")
	p := s.open("/runs")
	p.see(".row-link", "parcel")
	eval[bool](p, `{
		const pass = fetch, held = new Promise((resolve) => window.release = resolve);
		window.fetch = async (url, options) => (url.includes("rootRunId") && await held, pass(url, options));
	} true`)
	p.click(".row-link", "parcel")
	p.see(".problem", "limit of 6 turns")
	const phases = `[...document.querySelectorAll(".spine li")].map((phase) => phase.className).join()`
	expect(p, phases, "completed,completed,failed,failed")
	p.see(".spine", "6 turns")
	eval[bool](p, "release(); true")
	p.see(".spine", "6 model requests, 6 tool calls")
	expect(p, phases, "completed,completed,failed,failed")
}

func TestAWaitIsDrawnShortAndTheDetailsAreResized(t *testing.T) {
	s := newSite(t, puppet, "")
	r := s.run(`call echo {"text":"hello"}`, "completed")
	asked, resolved := event.New(event.ApprovalRequested, event.Approval{ApprovalID: "a"}), event.New(event.ApprovalResolved, event.Approval{ApprovalID: "a"})
	resolved.Time = asked.Time.Add(time.Hour)
	s.addEvents(r.ID, asked, resolved)
	p := s.open("/chat/support/" + r.ConversationID)
	p.click(".tool-call summary", "echo")
	p.click(".tool-call a", "waterfall")
	p.see(".detail h2", "echo")
	p.see(".row:has(.squeezed)", "1 h 0 min")
	expect(p, `Math.round(parseFloat(document.querySelector(".kind-shield .squeezed").style.width))`, 20)

	const width = `document.querySelector(".detail").offsetWidth`
	before, edge := eval[float64](p, width), eval[float64](p, `document.querySelector(".detail").getBoundingClientRect().left`)
	for i, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseMoved", "mouseReleased"} {
		_, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: edge - float64(200*min(i, 1)), Y: 500, Button: "left"})
		check(t, err)
	}
	p.wait(fmt.Sprintf("Math.abs(%s - %v) < 3", width, before+200))
}
