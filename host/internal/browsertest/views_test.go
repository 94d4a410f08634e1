package browsertest

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save a picture of each view, in each theme and at 400 px, in this `folder`")

const (
	complaint = "My backpack from order A-1001 arrived torn. Can I get a refund?"
	apology   = "I am sorry about the backpack. **Order A-1001 is refunded.**\n\n| Item | Refund |\n|---|--:|\n| Trail backpack | $89.00 |\n\n" +
		"- The money goes back to the card that you paid with.\n- Quote ticket `4711` if you write again."
)

// shopkeeper is a model that acts out a day in the shop.
func shopkeeper(req modeltest.Request) modeltest.Turn {
	const order = `{"id":"A-1001"}`
	refund := call("refund", `{"id":"A-1001","reason":"damaged","ticket":4711}`)
	said, results := lastSaid(req)
	script := map[string][]modeltest.Turn{
		complaint: {
			{Text: "Let me look at that order.", Calls: []modeltest.Call{{Name: "lookup_order", Arguments: order}, {Name: "track_parcel", Arguments: order}}},
			{}, call("billing", `{"message":"Refund A-1001, which arrived torn."}`), {Text: apology},
		},
		"Refund A-1001, which arrived torn.": {refund, {Text: "It is refunded."}},
		"Please refund my order.":            {refund},
		"Which tent suits winter camping?":   {{Text: "For winter, look for a **four-season** tent with", Hang: true}},
	}[said]
	if script == nil {
		return call("track_parcel", order) // again and again, until the run fails
	}
	return script[min(len(results), len(script)-1)]
}

func axeSource(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile("../../../inspector/web/node_modules/axe-core/axe.min.js")
	if err != nil {
		if os.Getenv("CI") != "true" {
			t.Skip("this test needs axe-core; run npm ci in inspector/web")
		}
		t.Fatal(err)
	}
	return string(source)
}

const serious = `axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
	.filter((v) => v.impact === "serious" || v.impact === "critical")
	.map((v) => v.help + ": " + v.nodes.map((n) => n.target + " " + n.failureSummary).join("; ")))`

const overflowing = `[document.documentElement, ...document.querySelectorAll(".page, .scroller, dialog")].some((e) => e.scrollWidth > e.clientWidth)`

// audit checks the view in the light theme, and at 400 px in the dark one. For
// screenshots it adds the dark theme at full width.
func (p *tab) audit(axe, name string) {
	p.t.Helper()
	p.gone(".pending [aria-busy]", "")
	if !eval[bool](p, `"axe" in window`) {
		eval[bool](p, axe+"; true")
	}
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "dark", 400}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		if look.name == "dark" && *screenshots == "" {
			continue
		}
		p.prefer(look.scheme)
		p.do(chromedp.EmulateViewport(look.width, 800))
		for _, violation := range eval[[]string](p, serious) {
			p.t.Errorf("%s, %s: %s", name, look.name, violation)
		}
		if eval[bool](p, overflowing) {
			p.t.Errorf("%s, %s: it is wider than the window", name, look.name)
		}
		if *screenshots != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			check(p.t, err)
			testenv.WriteFile(p.t, *screenshots, name+"-"+look.name+".png", picture)
		}
	}
}

func TestEveryViewIsAccessibleAndFits(t *testing.T) {
	axe := axeSource(t)
	s := newSite(t, shopkeeper, "")
	p := s.openAs("wrong", "/")
	view := func(name, path, selector, text string) {
		t.Helper()
		if path != "" {
			eval[bool](p, `history.pushState(null, "", "`+path+`"); dispatchEvent(new PopStateEvent("popstate"))`)
		}
		p.see(selector, text)
		p.audit(axe, name)
	}
	view("sign-in", "", ".problem", "unknown")
	p.fill("[name=token]", rootToken+"\r")
	view("overview-empty", "", ".tile", "Chat with support")
	view("runs-empty", "/runs", ".empty", "No runs yet")
	view("automations-empty", "/automations", ".empty", "No deliveries")
	view("chat-empty", "/chat/support", ".empty", "Chat with support")

	done := s.run(complaint, "waiting")
	view("run-waiting", "/runs/"+done.ID, ".approval", "4711")
	p.click(".approval button", "Allow once")
	p.see(".bar .status", "completed")
	p.see(".row", "state.set")
	p.click(".row", "lookup_order")
	view("run", "", ".detail", "Peak memory")
	p.click(".detail a", "Zoom in")
	view("run-zoomed", "", ".list-head", "zoomed to lookup_order")
	p.click(".list a", "Zoom out")
	p.click(".row", "turn 2")
	view("run-request", "", ".detail", "Help the customer")
	p.click(".tabs a", "Events")
	p.click(".row", "http.completed")
	view("run-events", "", ".detail", "durationMs")
	p.click(".tabs a", "answer")
	view("run-answer", "", ".markdown table", "Trail backpack")

	failed := s.run("Where is my parcel?", "failed")
	waiting := s.run("Please refund my order.", "waiting")
	running := s.run("Which tent suits winter camping?", "running")
	instance := s.api("/api/instances", object{"agent": "support", "name": "Outlet store", "context": object{"plan": "pro"}})
	view("overview", "/", ".approval", "refund")
	view("runs", "/runs", ".runs", "winter")
	view("run-failed", "/runs/"+failed.ID, ".row", "refused")
	view("compare", "/compare?left="+done.ID+"&right="+failed.ID, ".compare", "Turns")
	p.load("/chat/support/" + done.ConversationID)
	p.click(".tool-call summary", "lookup_order")
	view("chat", "", ".markdown table", "Trail backpack")
	view("chat-failed", "/chat/support/"+failed.ConversationID, ".problem", "")
	view("chat-waiting", "/chat/support/"+waiting.ConversationID, ".approval", "4711")
	view("chat-streaming", "/chat/support/"+running.ConversationID, ".streaming", "four-season")
	p.see(".rail a:has(.waiting)", "Please refund")
	p.wait(`document.title.startsWith("(1) Which tent")`)
	view("agents", "/agents", ".table", "tracks and refunds")
	view("agent", "/agents/support", ".tools", "billing")
	view("host", "/host", ".table", "openai/scripted")
	view("instance", "/instances/"+instance.ID, ".code", "pro")
	p.see(".tools summary", "lookup_order")
	view("plugin", "/plugins/shop?tool=refund", "form", "ticket")
	p.see(".permission:has(.warn)", "carrier.invalid")
	testenv.WriteFile(t, s.dir, "shop.wasm", "not a module")
	view("build-error", "/agents", ".problem", "last good build")
	testenv.WriteFile(t, s.dir, "shop.wasm", testenv.GoPlugin(t, "./testdata/shop"))
	p.gone(".problem", "last good build")
	view("run-missing", "/runs/none", ".problem", "no such run")
	for _, dialog := range [][2]string{{"n", "new-run"}, {"/", "palette"}, {"?", "keyboard"}} {
		p.press(dialog[0])
		view(dialog[1], "", "dialog[open]", "")
		p.press("\x1b")
		p.gone("dialog", "")
	}
	s.kill()
	view("offline", "/runs", ".banner", "connection is lost")
	if text := eval[string](p, "document.body.innerText"); !strings.Contains(text, "cannot be reached") {
		t.Errorf("a view that could not load does not say so:\n%s", text)
	}
}
