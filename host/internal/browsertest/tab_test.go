package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"foundry/host/internal/testenv"
)

// browser is the one Chromium of the test binary. Each site is an origin of its own in it.
var browser struct {
	once  sync.Once
	ctx   context.Context
	err   error
	close []func()
}

func startBrowser(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(patience), chromedp.Flag("no-proxy-server", true),
		// So that neither a page nor the browser itself can reach anything but loopback.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	browser.ctx, browser.err, browser.close = ctx, chromedp.Do(ctx), []func(){cancel, free}
}

func closeBrowser() {
	for _, f := range browser.close {
		f()
	}
}

// tab is a page of the browser. Its methods wait for what they act on.
type tab struct {
	t    testing.TB
	ctx  context.Context
	site *site
}

// open signs in through the link, at a path. An exception or a breach of the CSP fails the test.
func (s *site) open(path string) *tab {
	s.t.Helper()
	return s.openAs(rootToken, path)
}

func (s *site) openAs(token, path string) *tab {
	s.t.Helper()
	chromium := testenv.Program(s.t, "chromium")
	browser.once.Do(func() { startBrowser(chromium) })
	check(s.t, browser.err)
	ctx, cancel := chromedp.NewContext(browser.ctx, chromedp.WithNewBrowserContext())
	p := &tab{t: s.t, ctx: ctx, site: s}
	p.do(chromedp.EmulateViewport(1280, 800))
	console := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			// The browser also logs each request that fails, which some tests mean to happen.
			failedRequest := strings.HasPrefix(m.Text, "Failed to load resource") || strings.HasPrefix(m.Text, "WebSocket")
			if m.Type == chromedp.ConsoleException || m.Type == "error" && !failedRequest {
				s.t.Errorf("the page logged: %s", m.Text)
			}
		}
	})
	s.t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	p.load(path + "#token=" + token)
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	check(p.t, chromedp.Do(p.ctx, steps...))
}

func (p *tab) load(path string) {
	p.t.Helper()
	p.do(chromedp.Navigate(p.site.url + path))
}

func eval[T any](p *tab, script string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	check(p.t, err)
	return value
}

func (p *tab) wait(condition string) {
	p.t.Helper()
	if !until(func() bool { return eval[bool](p, "Boolean("+condition+")") }) {
		p.t.Fatalf("this never held: %s\nThe page at %s", condition, eval[string](p, `location.href + " says:\n" + document.body.innerText`))
	}
}

// find returns a script for the first element that matches, and holds the text.
func find(selector, text string) string {
	arguments, _ := json.Marshal([]string{selector, text}) // strings cannot fail
	return fmt.Sprintf(`(([s, t]) => [...document.querySelectorAll(s)].find((e) => e.textContent.includes(t)))(%s)`, arguments)
}

func (p *tab) see(selector, text string) {
	p.t.Helper()
	p.wait(find(selector, text))
}

func (p *tab) gone(selector, text string) {
	p.t.Helper()
	p.wait("!" + find(selector, text))
}

// click finds and clicks in one step, so that a live update cannot move the element in between.
func (p *tab) click(selector, text string) {
	p.t.Helper()
	p.wait(`((e) => e && !e.disabled && e.checkVisibility() && (e.click(), true))(` + find(selector, text) + `)`)
}

// press sends each key as a browser does, so that a page that takes a key keeps its character
// out of a field. chromedp's own KeyEvent would type it all the same.
func (p *tab) press(keys string) {
	p.t.Helper()
	for _, r := range keys {
		key := input.DispatchKeyEventParams{Type: "keyDown", Key: string(r), Text: string(r)}
		switch r {
		case '\r':
			key.Key, key.WindowsVirtualKeyCode = "Enter", 13
		case '\t':
			key.Key, key.Text, key.WindowsVirtualKeyCode = "Tab", "", 9
		case '\b':
			key.Key, key.Text, key.WindowsVirtualKeyCode = "Backspace", "", 8
		case '\x1b':
			key.Key, key.Text, key.WindowsVirtualKeyCode = "Escape", "", 27
		}
		_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, key)
		check(p.t, err)
	}
}

// fill types into a field, in place of what it holds. A last "\r" is Enter.
func (p *tab) fill(selector, keys string) {
	p.t.Helper()
	p.wait(`((e) => e && (e.focus(), e.select(), true))(` + find(selector, "") + `)`)
	text := strings.TrimSuffix(keys, "\r")
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.t, err)
	p.press(keys[len(text):])
}

// say sends a message from the chat, and waits for the server to have taken it.
func (p *tab) say(message string) {
	p.t.Helper()
	p.fill(".composer textarea", message+"\r")
	p.wait(`document.querySelector(".composer textarea")?.value === "" && location.pathname.includes("conv_")`)
}

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	check(p.t, err)
}
