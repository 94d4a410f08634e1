//go:build unix

package clustertest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

func TestAHandOffIsServedByAnyNodeAndEndsWithItsOwn(t *testing.T) {
	t.Parallel()
	var typed atomic.Bool
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The last letter is typed apart, and the page's two reports can come in either order.
		if r.FormValue("text") == "sesame" {
			typed.Store(true)
		}
		// autofocus would wait for a rendering, which may come after the text.
		_, _ = io.WriteString(w, `<!doctype html><title>Sign in</title><input id=field oninput="fetch('/typed?text=' + value)"><script>field.focus()</script>`)
	}))
	t.Cleanup(site.Close)
	p := rig.NewPlain(t, scriptwriter, fmt.Sprintf("browser = true\nnet = [%q]\n[browser]\npath = %q\nargs = ['--no-sandbox']\n[server]\nallowed_origins = ['http://app.test']\n",
		site.Listener.Addr(), testenv.Program(t, "chromium")))
	p.Env = append(p.Env, "PATH="+os.Getenv("PATH"))
	p.UsePostgres()
	home, front := p.Node("--role", "worker"), p.Node("--role", "api")
	id := order(front, "c", fmt.Sprintf(`browser: const sessionId = browser.open({}).id
		browser.navigate({sessionId, url: %q})
		browser.handoff({sessionId, reason: "Sign in."})`, site.URL))
	view := "/api/approvals/" + front.AwaitApproval().ID + "/view"

	var frame struct {
		URL   string
		Image []byte
	}
	rig.Await(t, "a frame", func() bool {
		front.Get(view, &frame)
		return len(frame.Image) > 0
	})
	rig.ExpectText(t, frame.URL+" "+http.DetectContentType(frame.Image), site.URL, "image/jpeg")
	front.Must(front.Try(view, "", map[string]string{"type": "text", "text": "sesame"}, nil))
	rig.Await(t, "the page to get the text", typed.Load)

	var reader struct{ Token string }
	front.Must(front.Try("/api/tokens", "", map[string]any{"name": "reader", "roles": []string{"read"}}, &reader))
	for name, c := range map[string]struct {
		header []string
		want   int
	}{
		"from an allowed page":     {[]string{"Origin", "http://app.test"}, http.StatusOK},
		"without the role":         {[]string{"Authorization", "Bearer " + reader.Token}, http.StatusForbidden},
		"passed on by a node once": {[]string{"Foundry-Forwarded", "node"}, http.StatusConflict},
	} {
		if got := send(front, http.MethodGet, view, c.header...); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}

	p.Node("--role", "worker")
	home.Kill()
	if got := send(front, http.MethodGet, view); got != http.StatusBadGateway && got != http.StatusConflict {
		t.Errorf("the view of a dead node gave %d", got)
	}
	rig.ExpectText(t, front.ExpectRun(id, "completed").Output, "The browser that was open there is gone", "interrupted, outcome unknown")
	front.ExpectEvents(id, map[string]int{event.ResourcesLost: 1, event.RunResumed: 1})
	expectReplay(front, id)
	expectNotices(t, answerTo(front, "c", "Again."), 1)
}
