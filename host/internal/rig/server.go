package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"foundry/sdk/api"
)

// Server is foundry serve, with a client of its API.
type Server struct {
	*Process
	Token, Addr string
	// Node is the name that the server has in logs and in the database.
	Node string

	timeout time.Duration
}

// Run holds the fields of a run that the tests read.
type Run struct {
	ID, ConversationID, Status, Message, Output, Error string
	Orphaned                                           bool
}

// Approval holds the fields of an approval that the tests read.
type Approval struct{ ID, RunID, CallID, Kind, Status, Why string }

// Launch starts a server, and does not wait for it.
func (p *Project) Launch(flags ...string) *Server {
	return &Server{Process: p.Start(append([]string{"serve", "--addr", "127.0.0.1:0", "--json"}, flags...)...), Token: p.Token, timeout: patience}
}

// Listening waits for the server's address, and reports false if it ends first.
func (s *Server) Listening() bool {
	var announced struct{ Addr, Node string }
	line, ok := s.FirstLine()
	ok = ok && json.Unmarshal([]byte(line), &announced) == nil
	s.Addr, s.Node = announced.Addr, announced.Node
	return ok
}

// Serve starts a server, and waits until it listens.
func (p *Project) Serve(flags ...string) *Server {
	p.T.Helper()
	s := p.Launch(flags...)
	if !s.Listening() {
		p.T.Fatalf("the server did not start: %s", s.Stdout.String())
	}
	return s
}

// Node is Serve with a data folder of its own, as on another machine.
func (p *Project) Node(flags ...string) *Server {
	p.T.Helper()
	return p.Serve(append(flags, "--data", p.T.TempDir())...)
}

// refusal is an answer whose status is not a success.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.body) }

// transport keeps a connection for each of a benchmark's clients.
var transport = &http.Transport{MaxIdleConnsPerHost: 128}

// Impatient returns a client of the same server that gives each request up after a time.
func (s *Server) Impatient(timeout time.Duration) *Server {
	other := *s
	other.timeout = timeout
	return &other
}

// Try makes a request, which is a POST if it has a body.
func (s *Server) Try(path, idempotencyKey string, body, into any) error {
	if body == nil {
		return s.TryMethod(http.MethodGet, path, idempotencyKey, nil, into)
	}
	return s.TryMethod(http.MethodPost, path, idempotencyKey, body, into)
}

// TryMethod is Try with any method.
func (s *Server) TryMethod(method, path, idempotencyKey string, body, into any) error {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // always plain data
	}
	req, err := http.NewRequest(method, "http://"+s.Addr+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+s.Token)
	req.Header.Set("Content-Type", "application/json")
	if idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", idempotencyKey)
	}
	res, err := (&http.Client{Transport: transport, Timeout: s.timeout}).Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	data, err = io.ReadAll(res.Body)
	switch {
	case err != nil:
		return err
	case res.StatusCode >= 300:
		return &refusal{res.StatusCode, string(data)}
	case into == nil:
		return nil
	}
	return json.Unmarshal(data, into)
}

// Must fails the test on an error.
func (s *Server) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Get reads a path.
func (s *Server) Get(path string, into any) {
	s.T.Helper()
	s.Must(s.Try(path, "", nil, into))
}

// TrySay starts a run.
func (s *Server) TrySay(agent, conversation, script, idempotencyKey string) (r Run, err error) {
	err = s.Try("/api/runs", idempotencyKey, map[string]string{"agent": agent, "conversationId": conversation, "message": script}, &r)
	return r, err
}

// Say starts a run of the agent that has no subscriber, and returns its id.
func (s *Server) Say(conversation, script string) string {
	s.T.Helper()
	r, err := s.TrySay("clerk", conversation, script, "")
	s.Must(err)
	return r.ID
}

// Run reads a run.
func (s *Server) Run(id string) (r Run) {
	s.T.Helper()
	s.Get("/api/runs/"+id, &r)
	return r
}

// ExpectRun waits until a run is over or waits, and checks which.
func (s *Server) ExpectRun(id, status string) (r Run) {
	s.T.Helper()
	Await(s.T, "run "+id+" to be "+status, func() bool {
		r = s.Run(id)
		return r.Status != "queued" && r.Status != "running"
	})
	if r.Status != status {
		s.T.Fatalf("the run is not %s: %+v", status, r)
	}
	return r
}

// ExpectGoesOn checks that a conversation takes another run.
func (s *Server) ExpectGoesOn(conversation string) {
	s.T.Helper()
	ExpectText(s.T, s.ExpectRun(s.Say(conversation, "look:onward"), "completed").Output, "look onward ok")
}

// TryPending lists the pending approvals.
func (s *Server) TryPending() ([]Approval, error) {
	var page struct{ Approvals []Approval }
	err := s.Try("/api/approvals?status=pending", "", nil, &page)
	return page.Approvals, err
}

// AwaitApproval returns the one pending approval.
func (s *Server) AwaitApproval() Approval {
	s.T.Helper()
	var pending []Approval
	Await(s.T, "an approval", func() bool {
		var err error
		pending, err = s.TryPending()
		s.Must(err)
		return len(pending) > 0
	})
	if len(pending) != 1 {
		s.T.Fatalf("want one pending approval, got %+v", pending)
	}
	return pending[0]
}

// TryAllow allows a call once.
func (s *Server) TryAllow(a Approval) error {
	return s.Try("/api/approvals/"+a.ID, "", map[string]string{"decision": "allow_once"}, nil)
}

// TryIdle reports whether every run is over.
func (s *Server) TryIdle() (bool, error) {
	var report struct {
		Store struct{ Queued, Running, Waiting int }
	}
	err := s.Try("/api/inspect", "", nil, &report)
	return err == nil && report.Store.Queued+report.Store.Running+report.Store.Waiting == 0, err
}

// StatusOf returns the status of the answer that Try's error stands for, and 0 if there was none.
func StatusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	if err == nil {
		return http.StatusOK
	}
	return 0
}

// Event is an event with the fields of its data that the tests read.
type Event struct {
	api.Event
	Fields struct {
		CallID, Tool, Reason, Error, Text string
		Input                             struct{ Key string }
		Due                               time.Time
	}
}

// Ends reports whether the event is a run's last.
func (e Event) Ends() bool {
	return e.Type == "run.completed" || e.Type == "run.failed" || e.Type == "run.cancelled"
}

// Events returns those of a run, or with no id all, without what the subscriber caused.
func (s *Server) Events(runID string) (events []Event) {
	s.T.Helper()
	for after := int64(0); ; {
		var page struct {
			Events []api.Event
			Next   int64
		}
		s.Get(fmt.Sprintf("/api/events?limit=1000&runId=%s&after=%d", runID, after), &page)
		if after = page.Next; len(page.Events) == 0 {
			return events
		}
		for _, raw := range page.Events {
			e := Event{Event: raw}
			s.Must(json.Unmarshal(raw.Data, &e.Fields))
			if !strings.HasSuffix(e.Fields.CallID, ".audit") {
				events = append(events, e)
			}
		}
	}
}

// OfType returns the events of one type.
func OfType(events []Event, eventType string) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Type != eventType })
}

// ExpectEvents checks how many events of each type a run has, and that one of them ends it.
func (s *Server) ExpectEvents(runID string, counts map[string]int) {
	s.T.Helper()
	events := s.Events(runID)
	for eventType, want := range counts {
		if got := len(OfType(events, eventType)); got != want {
			s.T.Errorf("%d events of type %s, want %d", got, eventType, want)
		}
	}
	if at := slices.IndexFunc(events, Event.Ends); at != len(events)-1 {
		s.T.Errorf("run %s has %d events, and the first that ends it is at %d", runID, len(events), at)
	}
}
