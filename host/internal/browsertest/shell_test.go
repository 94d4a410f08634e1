package browsertest

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

func TestOlderPagesAreAddresses(t *testing.T) {
	s := newSite(t, puppet, "")
	s.run("the oldest", "completed")
	for i := range 50 {
		s.api("/api/runs", object{"agent": "support", "message": fmt.Sprint("number ", i)})
	}
	p := s.open("/runs")
	p.click(".pager a", "Older")
	p.see(".row-link", "the oldest")
	p.do(chromedp.Reload())
	p.see(".row-link", "the oldest")
	p.click(".pager a", "Newest")
	p.see(".row-link", "number 49")

	// At this width the rail takes the thread's place.
	p.do(chromedp.EmulateViewport(400, 800))
	p.load("/chat/support")
	const railShows = `document.querySelector(".rail").checkVisibility()`
	p.click("button[aria-label=Conversations]", "")
	p.click(".rail .pager a", "Older")
	p.click(".rail a", "the oldest")
	p.see(".assistant", "Heard: the oldest")
	expect(p, railShows, false)
	p.do(chromedp.Reload())
	p.click("button[aria-label=Conversations]", "")
	p.see(".rail [aria-current=true]", "the oldest")
	p.audit(axeSource(t), "chat-rail")
	p.do(chromedp.EmulateViewport(400, 800))
	p.wait(railShows)
	p.press("\x1b\x1b")
	p.wait("!" + railShows)
}

func TestCopyButtonsAndTheThemeSwitch(t *testing.T) {
	s := newSite(t, puppet, "")
	r := s.run(`call refund {"id":"A","ticket":9007199254740993}`, "waiting")
	p := s.open("/runs/" + r.ID)
	copies := func(button, want string) {
		t.Helper()
		p.see(button, "")
		p.do(chromedp.Click(chromedp.CSS(button)))
		p.see(button+"[aria-label=Copied]", "")
		p.fill(".approval input", "")
		paste := input.DispatchKeyEventParams{Type: "rawKeyDown", Key: "v", Code: "KeyV", WindowsVirtualKeyCode: 86, Modifiers: 2}
		_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, paste)
		check(t, err)
		p.wait(fmt.Sprintf("document.activeElement.value.includes(%q)", want))
	}
	copies(".facts div:nth-child(2) button", r.ID)
	// As on a page that is served over plain HTTP from another machine.
	eval[bool](p, "delete Navigator.prototype.clipboard")
	copies(".approval .code button", `"ticket": 9007199254740993`)

	const isDark = `getComputedStyle(document.body).color.match(/\d+/)[0] > 128`
	p.prefer("light")
	expect(p, isDark, false)
	p.click("[aria-label='Switch theme']", "")
	p.wait(isDark)
	p.do(chromedp.Reload())
	p.wait(isDark)
	p.click("[aria-label='Switch theme']", "")
	p.wait("!(" + isDark + ")")
	p.prefer("dark")
	p.wait(isDark)
}
