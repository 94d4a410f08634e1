//go:build unix

package clustertest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"

	"foundry/host/internal/mcp/mcptest"
	"foundry/host/internal/rig"
)

func TestTheTokenThatOneNodeMakesUpIsEveryNodes(t *testing.T) {
	t.Parallel()
	p := rig.NewPlain(t, scriptwriter, "")
	p.UsePostgres()
	given := p.Node()
	p.Token = ""
	first, second := p.Node(), p.Node()
	tokenOf := func(s *rig.Server) string {
		var announced struct{ URL string }
		line, _ := s.FirstLine()
		s.Must(json.Unmarshal([]byte(line), &announced))
		_, token, _ := strings.Cut(announced.URL, "#token=")
		return token
	}
	made := tokenOf(first)
	if made == "" || tokenOf(second) != "" {
		t.Fatalf("want only the first to print a token, got %q and %q", made, tokenOf(second))
	}
	for s, want := range map[*rig.Server]int{first: http.StatusOK, second: http.StatusOK, given: http.StatusUnauthorized} {
		if got := send(s, http.MethodGet, "/api/tokens", "Authorization", "Bearer "+made); got != want {
			t.Errorf("%s answered %d, want %d", s.Addr, got, want)
		}
	}
}

func TestANodeThatRunsNothingServesEveryWayIn(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Configure("ask", "")
	p.UsePostgres()
	front, other := p.Node("--role", "api"), p.Node("--role", "api")
	p.Node("--role", "worker")

	paused := front.Say("c", "pay:a")
	other.Must(other.TryAllow(other.AwaitApproval()))
	rig.ExpectText(t, front.ExpectRun(paused, "completed").Output, "pay a ok")
	expectReplay(other, paused)

	var forked rig.Run
	other.Must(other.Try("/api/runs/"+paused+"/fork", "", map[string]any{"step": 1, "message": "edition:b"}, &forked))
	rig.ExpectText(t, front.ExpectRun(forked.ID, "completed").Output, "ledger-edition-1")

	var completion json.RawMessage
	front.Must(front.Try("/v1/chat/completions", "", map[string]any{"model": "clerk", "messages": []map[string]string{{"role": "user", "content": "edition:c"}}}, &completion))
	rig.ExpectText(t, string(completion), "ledger-edition-1")

	var called rig.Run
	front.Must(front.Try("/api/calls", "", map[string]any{"plugin": "ledger", "tool": "edition", "input": map[string]string{"key": "d"}}, &called))
	rig.ExpectText(t, other.ExpectRun(called.ID, "completed").Output, "ledger-edition-1")

	// One MCP client, whose requests go to each node in turn.
	var turn atomic.Int32
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: []string{front.Addr, other.Addr}[turn.Add(1)%2]})
	}})
	t.Cleanup(balancer.Close)
	client := mcptest.OverHTTP(t, balancer.URL+"/api/mcp", p.Token, func(string) bool { return true })
	rig.ExpectText(t, client.Call(t.Context(), "ask_clerk", `{"message":"pay:e"}`), "pay e ok")

	var ticket struct{ Ticket string }
	front.Must(front.Try("/api/tickets", "", struct{}{}, &ticket))
	for _, c := range []struct {
		node  *rig.Server
		works bool
	}{{other, true}, {front, false}} {
		socket, res, err := websocket.DefaultDialer.Dial("ws://"+c.node.Addr+"/api/events?after=0&ticket="+ticket.Ticket, nil)
		front.Must(err)
		if _, _, err := socket.ReadMessage(); (err == nil) != c.works {
			t.Errorf("the ticket at %s: %v; want it to work: %t", c.node.Addr, err, c.works)
		}
		_, _ = res.Body.Close(), socket.Close()
	}
}

func TestNoPluginReachesAnotherNode(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.UsePostgres()
	front := p.Node("--role", "api")
	p.Addr = front.Addr
	p.Configure("net", "")
	p.Node("--role", "worker")
	id := front.Say("c", "look:a")
	front.ExpectRun(id, "completed")
	front.ExpectEvents(id, map[string]int{"grant.denied": 1, "http.completed": 0})
}
