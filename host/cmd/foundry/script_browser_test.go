package main_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

// sitePassword is short, since a secret of any length must be scrubbed from its own browser.
const sitePassword = "hunt&r2"

// signInSite is a form that greets whoever submits it with their password, and
// remembers them in a cookie. Its picture is on a host that is not granted.
type signInSite struct{ url, addr, blocked string }

func newSignInSite(t *testing.T) signInSite {
	testenv.Program(t, "chromium")
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the browser reached %s, which is not granted", r.URL)
	}))
	t.Cleanup(other.Close)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if password := r.PostFormValue("p"); password != "" {
			http.SetCookie(w, &http.Cookie{Name: "known", Value: "1", MaxAge: 3600})
			fmt.Fprintf(w, "<title>In</title>Welcome, %s, of length %d", password, len(password))
		} else if _, err := r.Cookie("known"); err == nil {
			fmt.Fprint(w, "<title>Back</title>")
		} else {
			fmt.Fprintf(w, `<title>Out</title><form method=post><input name=p type=password aria-label=Password style="position:fixed;left:0;top:0;width:200px;height:50px"></form><img src="%s/a.png">`, other.URL)
		}
	}))
	t.Cleanup(site.Close)
	return signInSite{site.URL, site.Listener.Addr().String(), other.Listener.Addr().String()}
}

func (s signInSite) visit() string {
	return fmt.Sprintf("const {id: sessionId} = browser.open({}); const {title} = browser.navigate({sessionId, url: %q});\n", s.url)
}

const signInSteps = `browser.interact({sessionId, op: "fill", target: {label: "Password"}, value: {secret: "PASSWORD"}});
browser.interact({sessionId, op: "press", target: {label: "Password"}, value: "Enter"});
browser.interact({sessionId, op: "wait", target: {text: "Welcome"}});
`

func TestASavedScriptThatFailsListsItsEffectsAndLeavesAScreenshot(t *testing.T) {
	t.Parallel()
	site, p := newSignInSite(t), newProject(t)
	p.env["PASSWORD"] = sitePassword
	p.write("out/failure.png", "an earlier one")
	p.write("s.js", site.visit()+signInSteps+`console.log(browser.observe({sessionId}).text);
		browser.handoff({sessionId, reason: "Pass the check."})`)

	r := p.run("script", "s.js", "--browser", "--allow-net", site.addr, "--secret", "PASSWORD@"+site.addr, "--out", "out", "-v").exits(1)

	r.notes("at line 6", "nobody can take over", "- navigate to "+site.url, "· browser.observe", "Welcome, [secret PASSWORD], of length 7").hides(sitePassword)
	r.notes("To allow that, add --allow-net " + site.blocked + "\n")
	equal(t, "the earlier file", p.read("out/failure.png"), "an earlier one")
	if files, _ := os.ReadDir(p.path("out")); len(files) != 2 || !strings.Contains(r.stderr, files[0].Name()) {
		t.Errorf("the files are %v after %s", files, r)
	}
}

func TestAnAgentsBrowser(t *testing.T) {
	t.Parallel()
	site, p := newSignInSite(t), newProject(t).install("kit")
	// The server's port is granted, to show that this is not enough.
	port := freePort(t)
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\n[agents.a]\nplugins = ['kit']\nbrowser = true\nprofile = 'work'\nnet = ['%s', 'localhost:%s']", site.addr, port)
	browse := func(code string) string { return runsScript("execute_browser", code) }
	const session = "const [{id: sessionId}] = browser.sessions({});"
	model := p.script(
		calls(browse(site.visit()+"browser.screenshot({sessionId}); title"), `pay {"to": "ann"}`),
		calls(
			browse(session+"browser.reload({sessionId}).title"),
			browse(`browser.navigate({sessionId, url: "http://localhost:`+port+`/health"})`),
			browse(`browser.open({profile: "bank"})`),
			browse(fmt.Sprintf(`browser.navigate({sessionId, url: %q}); browser.handoff({sessionId, reason: "Sign in."});
				browser.interact({sessionId, op: "wait", target: {text: "of length 9"}}); "in"`, site.url)),
		),
		says("Done."),
		calls(browse(site.visit()+"title")),
		says("Done."),
	)
	s := p.startServer("dev", "--addr", "127.0.0.1:"+port)
	runID := s.startRun("first")

	payment, after := s.pendingApproval(runID, 0)
	s.expect(409, "GET /api/approvals/"+payment+"/view", "")
	s.expect(200, "POST /api/approvals/"+payment, `{"decision":"allow_once"}`)
	handOff, after := s.pendingApproval(runID, after)
	view := "/api/approvals/" + handOff + "/view"
	contains(t, s.expect(200, "GET /api/approvals/"+handOff, ""), `"kind":"handoff"`, "Sign in.")
	frame := s.expect(200, "GET "+view, "")
	for strings.Contains(frame, `"sequence":0`) {
		frame = s.expect(200, "GET "+view, "")
	}
	contains(t, frame, site.url, `"image":"/9j/`)
	s.expect(422, "POST "+view, `{"type":"dance"}`)
	for _, input := range []string{`{"type":"click","x":20,"y":20}`, `{"type":"text","text":"by-a-hand"}`, `{"type":"key","key":"Enter"}`} {
		s.expect(204, "POST "+view, input)
	}
	s.expect(200, "POST /api/approvals/"+handOff, `{"decision":"allow_once"}`)
	s.followUntil(runID, "run.completed", after)
	s.expect(409, "GET "+view, "")

	requests := model.Requests()
	last := requests[1].Messages[len(requests[1].Messages)-1]
	equal(t, "the images after both results, and a wait", len(last.Images), 1)
	lacks(t, string(requests[2].Body), "image_url")
	results := texts(requests[2], "tool")
	contains(t, results[0], `"Out"`, fmt.Sprintf("under [agents.a] in foundry.toml put\nnet = [%q, \"localhost:%s\", %q]", site.addr, port, site.blocked))
	equal(t, "a second visit, which lists no host again", results[2], `"Out"`)
	contains(t, results[3], "Foundry's own address")
	contains(t, results[4], `the profile "bank" is not granted`)
	equal(t, "after the hand-off", results[5], `"in"`)

	events := s.expect(200, "GET /api/events?limit=1000&runId="+runID, "")
	lacks(t, events, "by-a-hand")
	contains(t, events, `"operation.started"`, `"operation.failed"`)
	_, image, _ := strings.Cut(events, `"image":"`)
	data := decode[struct{ Data string }](t, s.expect(200, "GET /api/runs/"+runID+"/images/"+image[:64], "")).Data
	equal(t, "the stored image is the model's", strings.HasSuffix(last.Images[0], ";base64,"+data), true)

	s.followUntil(s.startRun("second"), "run.completed", 0)
	equal(t, "another conversation on the profile", texts(lastRequest(t, model), "tool"), []string{`"Back"`})
	s.interrupt().exits(0)
}

// freePort returns a port of loopback that was free a moment ago.
func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestBrowserLoginChecksItsArguments(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run("browser", "login", "a/b", "http://127.0.0.1").exits(2).notes("a profile's name")
	p.run("browser", "login", "work", "file:///tmp").exits(2).notes("not a web address")
	p.run("browser", "logout").exits(2)
}
