package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestADeadlineEndsAnOperationAndNotTheBrowser(t *testing.T) {
	needBrowser(t)
	launching, cancel := context.WithCancel(t.Context())
	s, err := Open(launching, testConfig())
	must(t, err)
	defer s.Close()
	cancel()
	p := page{s, t}

	route("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err = p.Navigate(t.Context(), "http://site.test/never", 50)
	failsWith(t, err, "no answer came within 50ms")

	serve("/spins", `<title>Spins</title>`)
	equal(t, p.goTo("http://site.test/spins").Title, "Spins")
	short, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err = p.Evaluate(short, "for (;;);"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("an endless script gave %v", err)
	}
	equal(t, p.goTo("http://site.test/spins?again").Title, "Spins")

	tab := locked(s, func() *tab { return s.current })
	tab.send("Page.crash", nil)
	eventually(t, "the page crashed", func() bool { return locked(s, func() bool { return tab.crashed }) })
	_, err = p.Observe(t.Context(), Query{})
	failsWith(t, err, "the page has crashed")
	equal(t, p.goTo("http://site.test/spins").Title, "Spins")

	must(t, s.process.cmd.Process.Kill())
	eventually(t, "the session noticed", func() bool { return !s.Alive() })
	_, err = p.Observe(t.Context(), Query{})
	failsWith(t, err, "open a new session")
}

func TestAProfileKeepsASignInAndHasOneUser(t *testing.T) {
	route("/account", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "who", Value: "ann"})
		fmt.Fprintf(w, "<html><title>[%s]</title>", r.Header.Get("Cookie"))
	})
	config := testConfig()
	config.Profile = filepath.Join(t.TempDir(), "work")
	first := open(t, config)
	equal(t, first.goTo("http://profile.test/account").Title, "[]")
	_, err := Open(t.Context(), config)
	if !errors.Is(err, ErrProfileInUse) {
		t.Fatalf("a second user got %v", err)
	}
	failsWith(t, err, `the profile "work" is in use`)
	must(t, first.Close())

	second := open(t, config)
	equal(t, second.goTo("http://profile.test/account").Title, "[who=ann]")
	tabs, err := second.Tabs(t.Context())
	must(t, err)
	equal(t, len(tabs), 1)
	attended := make(chan error)
	go func() { attended <- second.Attend(t.Context()) }()
	locked(second.Session, func() *tab { return second.current }).send("Page.close", nil)
	must(t, <-attended)
	equal(t, visit(t, "").goTo("http://profile.test/account").Title, "[]")
}

func TestARemoteBrowserNeedsAnOptInAndKeepsItsOwnTabs(t *testing.T) {
	config := testConfig()
	config.Args = []string{"--remote-debugging-port=0"}
	owner := open(t, config)
	var port string
	eventually(t, "the browser listened", func() bool {
		written, _ := os.ReadFile(filepath.Join(owner.process.scratch.dir, "profile", "DevToolsActivePort"))
		var whole bool
		port, _, whole = strings.Cut(string(written), "\n")
		return whole
	})
	config = Config{Remote: "http://127.0.0.1:" + port, Check: check}
	_, err := Open(t.Context(), config)
	failsWith(t, err, "must be allowed explicitly")

	config.Unconfined = true
	p := open(t, config)
	serve("/remote", `<button onclick="textContent = 'Done'">Go</button>`)
	p.goTo("http://site.test/remote")
	p.click(Target{Text: "Go"})
	equal(t, p.see(Query{}).Text, "Done")
	_, err = p.Navigate(t.Context(), "http://blocked.test/", 0)
	failsWith(t, err, "not granted")
	tabs, err := p.Tabs(t.Context())
	must(t, err)
	equal(t, len(tabs), 1)
	must(t, p.Close())
	eventually(t, "only the owner's tab was left", func() bool {
		tabs, err := owner.Tabs(t.Context())
		must(t, err)
		return len(tabs) == 1 && tabs[0].URL == "about:blank"
	})
}

func TestAPersonCanSeeAndUseAPage(t *testing.T) {
	serve("/consent", `<body style="margin:0"><input style="width:200px;height:50px" onchange="opener.document.title = value; window.close()">`)
	p := visit(t, `<body style="margin:0"><button style="width:200px;height:50px" onclick="window.open('/consent')">Sign in</button>`)
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	frames, ended := make(chan Frame, 1000), make(chan error)
	go func() { ended <- p.Watch(ctx, func(f Frame) { frames <- f }) }()
	shown := func(path string) {
		t.Helper()
		for {
			select {
			case f := <-frames:
				if strings.HasSuffix(f.URL, path) && f.Width == viewportWidth && http.DetectContentType(f.Image) == "image/jpeg" {
					return
				}
			case <-ctx.Done():
				t.Fatal("no frame showed " + path)
			}
		}
	}
	shown(t.Name())
	at := Point{20, 20}
	must(t, p.Send(ctx, Input{Type: "down", Point: at}))
	must(t, p.Send(ctx, Input{Type: "up", Point: at}))
	shown("/consent")
	p.do(Action{Op: "wait", Target: css("input")})
	for _, in := range []Input{{Type: "click", Point: at}, {Type: "text", Text: "an"}, {Type: "key", Key: "n"}, {Type: "key", Key: "Enter"}} {
		must(t, p.Send(ctx, in))
	}
	shown(t.Name())
	stop()
	must(t, <-ended)
	equal(t, p.see(Query{}).Title, "ann")
	failsWith(t, p.Send(t.Context(), Input{Type: "poke"}), "an input's type is")
}

func TestAMissingBrowserIsExplained(t *testing.T) {
	_, err := Open(t.Context(), Config{Path: filepath.Join(t.TempDir(), "none")})
	failsWith(t, err, "the browser's path is wrong")
	getenv := func(name string) string { return map[string]string{"ProgramFiles(x86)": `C:\P`}[name] }
	if !slices.Contains(candidates("windows", getenv), `C:\P\Microsoft\Edge\Application\msedge.exe`) ||
		!slices.Contains(candidates("darwin", getenv), filepath.FromSlash("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")) {
		t.Error("a usual place is not looked in")
	}
}

func BenchmarkOpenAndClose(b *testing.B) {
	needBrowser(b)
	for b.Loop() {
		s, err := Open(b.Context(), testConfig())
		must(b, err)
		must(b, s.Close())
	}
}

func BenchmarkOperations(b *testing.B) {
	p := visit(b, `<input aria-label=Name><button>Go</button>`+strings.Repeat(`<p>Some text, and <a href=/more>a link</a>.`, 100))
	for name, operation := range map[string]func(){
		"observe":    func() { p.see(Query{}) },
		"click":      func() { p.click(Target{Role: "button", Name: "Go"}) },
		"fill":       func() { p.do(Action{Op: "fill", Target: &Target{Label: "Name"}, Value: "Ann"}) },
		"navigate":   func() { p.goTo("http://site.test/BenchmarkOperations") },
		"screenshot": func() { p.picture(Shot{}) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				operation()
			}
		})
	}
}
