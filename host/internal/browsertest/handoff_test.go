package browsertest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"foundry/host/internal/testenv"
)

// bankPage has its fields at known places, so that a test can aim at them through the live view.
const bankPage = `<!doctype html><meta charset="utf-8"><title>Sign in</title>
<style>body { margin: 0; height: 2000px; font: 20px sans-serif; background: #eef3f8 } form > * { position: fixed; left: 100px; width: 300px; height: 40px; font: inherit }</style>
<script>onscrollend = () => fetch("/scrolled?y=" + scrollY)</script>
<form method="post"><h1 style="top: 10px">Harbour Bank</h1>
<input name="user" aria-label="User" placeholder="User" style="top: 100px">
<input name="password" aria-label="Password" placeholder="Password" type="password" style="top: 160px">
<button style="top: 220px">Sign in</button></form>`

// mouseAt sends mouse events to the point of the live view that shows a point of its page.
func (p *tab) mouseAt(x, y float64, kinds ...input.DispatchMouseEventType) {
	p.t.Helper()
	at := eval[[]float64](p, fmt.Sprintf(`((view) => {
		const box = view.getBoundingClientRect(), scale = box.width / parseFloat(view.style.getPropertyValue("--width"));
		return [box.left + %v * scale, box.top + %v * scale];
	})(document.querySelector(".live-view"))`, x, y))
	for _, kind := range kinds {
		_, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: "left", ClickCount: 1, DeltaX: 1, DeltaY: 120})
		check(p.t, err)
	}
}

func TestAPersonTakesOverABrowserAndHandsItBack(t *testing.T) {
	var scrolled atomic.Bool
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/scrolled":
			scrolled.Store(r.FormValue("y") != "0")
		case r.URL.Path == "/account":
			_, _ = io.WriteString(w, `<!doctype html><title>Account</title><body style="font: 40px sans-serif; background: #e8f6ec"><p>Balance: 1,204.50<p>No new letters.`)
		case r.FormValue("user") == "čaj" && r.FormValue("password") == "jk/c?n-Open 9":
			http.Redirect(w, r, "/account", http.StatusSeeOther)
		default:
			_, _ = io.WriteString(w, bankPage)
		}
	}))
	t.Cleanup(bank.Close)
	script := `const sessionId = browser.open({}).id
browser.navigate({ sessionId, url: "` + bank.URL + `" })
browser.screenshot({ sessionId })
browser.handoff({ sessionId, reason: "Please sign in to the bank." })
browser.screenshot({ sessionId })
try { browser.handoff({ sessionId, reason: "Now pay the bill." }) } catch (refusal) {}
browser.observe({ sessionId }).text`
	s := newSite(t, scripter("execute_browser", script), fmt.Sprintf(`
[browser]
path = %q
args = ["--no-sandbox"] # as for the tests' own browser

[agents.banker]
prompt = "Read the balance."
browser = true
net = [%q]
`, testenv.Program(t, "chromium"), bank.Listener.Addr()))
	axe := axeSource(t)
	p := s.open("/agents/banker")
	p.see(".permission", "keeps no sign-in")
	p.click(".bar a", "Chat")
	p.say("What is my balance?")
	p.see(".approval", "Please sign in to the bank.")
	p.wait(`document.querySelector(".messages .screenshot img")?.naturalWidth > 100`)
	p.audit(axe, "handoff-card")

	p.click(".approval a", "Take over")
	p.see(".address b", bank.Listener.Addr().String())
	p.wait(`document.querySelector(".live-view img")?.naturalWidth > 100`)
	p.mouseAt(600, 300, "mouseWheel")
	if !until(scrolled.Load) {
		t.Fatal("the wheel never scrolled the page")
	}
	for i, kind := range []input.DispatchTouchEventType{"touchStart", "touchMove", "touchMove", "touchEnd"} {
		_, err := chromedp.Call(p.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: []*input.TouchPoint{{X: 900, Y: float64(300 + 100*i)}}})
		check(t, err)
	}
	if !until(func() bool { return !scrolled.Load() }) {
		t.Fatal("a swipe never scrolled it back")
	}
	p.mouseAt(200, 120, "mousePressed", "mouseReleased")
	p.fill(".live-view textarea", "čaj")
	p.audit(axe, "handoff")
	// The password holds the inspector's own shortcuts, and a slip that is taken back.
	p.press("\tjk/c?n-Open 99\b\r")
	p.see(".address", "/account")
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Escape", Modifiers: 8})
	check(t, err)
	expect(p, "document.activeElement.tagName", "BODY")
	p.click(".bar button", "Hand back")
	p.see(".approval", "Now pay the bill.")
	p.click(".approval a", "Take over")
	p.click(".bar button", "Give up")

	p.see(".assistant", "Balance: 1,204.50")
	p.wait(`document.querySelectorAll(".messages .screenshot img").length === 2`)
	p.click(".screenshot", "")
	p.see("dialog .enlarged", "")
	p.audit(axe, "screenshot")
	p.press("\x1b")
	p.gone("dialog", "")
	p.click(".run-footer a", "Open the run")
	for _, row := range []string{"browser.open", "browser.navigate" + bank.URL, "browser.handoff", "browser.observe"} {
		p.see(".row[aria-level='2']", row)
	}
	p.see(".row[aria-level='3']", "allowed by root")
	p.click(".row.fault", "Now pay the bill.")
	p.see(".detail .problem", "declined")
	p.click(".row", "browser.observe")
	p.wait(`[...document.querySelectorAll(".detail pre")].some((e) => /^Balance.*\n+No new letters/.test(e.textContent))`)
	p.click(".row", "execute_browser")
	p.see(".detail summary", "Screenshots (2)")
	p.audit(axe, "browser-run")
	p.click(".tabs a", "Screenshots 2")
	p.wait(`document.querySelectorAll(".filmstrip img").length === 2`)
	p.audit(axe, "filmstrip")
	p.click(".filmstrip figure:last-child a", "")
	p.see(".detail h2", "browser.screenshot")
	p.wait(`document.querySelector(".detail .screenshot img")?.naturalWidth > 100`)
	p.click(".tabs a", "Events")
	p.fill("input[type=search]", "čaj")
	p.see(".empty", "No event matches")
}
