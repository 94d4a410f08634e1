package main_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"foundry/host/internal/mcp/mcptest"
)

func TestServerStartsWhileAnMCPServerIsDownAndMountsItLater(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	tracker := mcptest.Greeter()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := int(status.Load()); code != http.StatusOK {
			w.WriteHeader(code)
			return
		}
		tracker.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	p := newProject(t)
	p.configure("[mcp.tracker]\nurl = %q\nallow = ['*']\n[agents.default]\nmcp = ['tracker']", web.URL)
	model := p.script(says("It is down."), calls("tracker_greet"), says("Done."))

	status.Store(http.StatusUnauthorized)
	p.run("dev", "--addr", "127.0.0.1:0").exits(2).notes("check its token")

	status.Store(http.StatusServiceUnavailable)
	p.run("run", "-p", "Go.").exits(2).notes(`cannot use the MCP server "tracker"`)
	s := p.startServer("dev")
	s.stderr.await("without the tools of tracker")
	s.chat("during", "Go.")
	contains(t, string(lastRequest(t, model).Body), "is down, so you lack its tools")
	contains(t, s.expect(200, "GET /api/agents/default", ""), `"transport":"http"`)

	status.Store(http.StatusOK)
	s.stderr.await("new runs have its tools")
	s.chat("after", "Go.")
	equal(t, "the result", texts(lastRequest(t, model), "tool"), []string{"Hello."})
	lacks(t, string(lastRequest(t, model).Body), "is down")
	s.interrupt().exits(0)
}
