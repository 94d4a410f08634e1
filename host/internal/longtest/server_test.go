package longtest

import (
	"io"
	"net/http"
	"strings"
)

// server is foundry serve, with a client of its API.
type server struct {
	*process
	addr string
}

type approval struct{ ID, RunID, SubagentRunID, Tool, Why string }

func (p *project) serve(flags ...string) *server {
	p.t.Helper()
	proc := p.start(append([]string{"serve", "--addr", "127.0.0.1:0", "--json"}, flags...)...)
	await(p.t, "the server to listen", func() bool {
		if stderr := proc.read("stderr"); strings.Contains(stderr, "foundry: ") {
			p.t.Fatal(stderr)
		}
		return strings.HasSuffix(proc.read("stdout"), "\n")
	})
	return &server{proc, decode[struct{ Addr string }](p.t, proc.read("stdout")).Addr}
}

var client = &http.Client{Timeout: patience}

func (s *server) try(method, path string, body any) (status int, answer string) {
	s.t.Helper()
	var content io.Reader
	if body != nil {
		content = strings.NewReader(encode(body))
	}
	req, err := http.NewRequest(method, "http://"+s.addr+path, content)
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	res, err := client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return res.StatusCode, string(data)
}

func (s *server) do(method, path string, body any) string {
	s.t.Helper()
	status, answer := s.try(method, path, body)
	if status >= 300 {
		s.t.Fatalf("%s %s: status %d: %s", method, path, status, answer)
	}
	return answer
}

// say starts a run in the conversation "talk", and returns its id.
func (s *server) say(agent, message string) string {
	s.t.Helper()
	return decode[run](s.t, s.do("POST", "/api/runs", map[string]string{"agent": agent, "message": message, "conversationId": "talk"})).ID
}

func (s *server) run(id string) run {
	s.t.Helper()
	return decode[run](s.t, s.do("GET", "/api/runs/"+id, nil))
}

// expect waits until a run is over or waits, and checks which.
func (s *server) expect(id, status string) (r run) {
	s.t.Helper()
	await(s.t, "run "+id+" to be "+status, func() bool {
		r = s.run(id)
		return r.Status != "queued" && r.Status != "running"
	})
	if r.Status != status {
		s.t.Fatalf("the run is not %s: %+v", status, r)
	}
	return r
}

// pending waits until exactly n approvals are pending.
func (s *server) pending(n int) (approvals []approval) {
	s.t.Helper()
	await(s.t, "the pending approvals", func() bool {
		approvals = decode[struct{ Approvals []approval }](s.t, s.do("GET", "/api/approvals?status=pending", nil)).Approvals
		return len(approvals) == n
	})
	return approvals
}

func (s *server) decide(a approval, decision string) {
	s.t.Helper()
	s.do("POST", "/api/approvals/"+a.ID, map[string]string{"decision": decision})
}
