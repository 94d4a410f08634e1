package crashtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"foundry/sdk/api"
)

// server is foundry serve, with a client of its API.
type server struct {
	*process
	token, addr string
}

type run struct {
	ID, ConversationID, Status, Message, Output, Error string
	Orphaned                                           bool
}

type approval struct{ ID, RunID, CallID, Kind, Status, Why string }

// launch starts a server, and does not wait for it.
func (p *project) launch() *server {
	return &server{process: p.start("serve", "--addr", "127.0.0.1:0", "--json"), token: p.token}
}

// listening waits for the server's address, and reports false if it ends first.
func (s *server) listening() bool {
	var announced struct{ Addr string }
	line, ok := s.firstLine()
	ok = ok && json.Unmarshal([]byte(line), &announced) == nil
	s.addr = announced.Addr
	return ok
}

func (p *project) serve() *server {
	p.t.Helper()
	s := p.launch()
	if !s.listening() {
		p.t.Fatalf("the server did not start: %s", s.stdout.String())
	}
	return s
}

// refusal is an answer whose status is not a success.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.body) }

var client = &http.Client{Timeout: patience}

// try makes a request, which is a POST if it has a body.
func (s *server) try(path, idempotencyKey string, body, into any) error {
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		data, _ = json.Marshal(body) // always a map of strings
	}
	req, err := http.NewRequest(method, "http://"+s.addr+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/json")
	if idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", idempotencyKey)
	}
	res, err := client.Do(req)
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

func (s *server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) get(path string, into any) {
	s.t.Helper()
	s.must(s.try(path, "", nil, into))
}

func (s *server) trySay(agent, conversation, script, idempotencyKey string) (r run, err error) {
	err = s.try("/api/runs", idempotencyKey, map[string]string{"agent": agent, "conversationId": conversation, "message": script}, &r)
	return r, err
}

// say starts a run of the agent that has no subscriber, and returns its id.
func (s *server) say(conversation, script string) string {
	s.t.Helper()
	r, err := s.trySay("clerk", conversation, script, "")
	s.must(err)
	return r.ID
}

func (s *server) run(id string) (r run) {
	s.t.Helper()
	s.get("/api/runs/"+id, &r)
	return r
}

// expectRun waits until a run is over or waits, and checks which.
func (s *server) expectRun(id, status string) (r run) {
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

// expectGoesOn checks that a conversation takes another run.
func (s *server) expectGoesOn(conversation string) {
	s.t.Helper()
	expectText(s.t, s.expectRun(s.say(conversation, "look:onward"), "completed").Output, "look onward ok")
}

func (s *server) tryPending() ([]approval, error) {
	var page struct{ Approvals []approval }
	err := s.try("/api/approvals?status=pending", "", nil, &page)
	return page.Approvals, err
}

// awaitApproval returns the one pending approval.
func (s *server) awaitApproval() approval {
	s.t.Helper()
	var pending []approval
	await(s.t, "an approval", func() bool {
		var err error
		pending, err = s.tryPending()
		s.must(err)
		return len(pending) > 0
	})
	if len(pending) != 1 {
		s.t.Fatalf("want one pending approval, got %+v", pending)
	}
	return pending[0]
}

func (s *server) tryAllow(a approval) error {
	return s.try("/api/approvals/"+a.ID, "", map[string]string{"decision": "allow_once"}, nil)
}

func (s *server) tryIdle() (bool, error) {
	var report struct {
		Store struct{ Queued, Running, Waiting int }
	}
	err := s.try("/api/inspect", "", nil, &report)
	return err == nil && report.Store.Queued+report.Store.Running+report.Store.Waiting == 0, err
}

// statusOf returns the status of the answer that try's error stands for, and 0 if there was none.
func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	if err == nil {
		return http.StatusOK
	}
	return 0
}

// event is an event with the fields of its data that the tests read.
type event struct {
	api.Event
	data struct {
		CallID, Tool, Reason, Error, Text string
		Input                             struct{ Key string }
	}
}

func (e event) ends() bool {
	return e.Type == "run.completed" || e.Type == "run.failed" || e.Type == "run.cancelled"
}

// events returns those of a run, or with no id all, without what the subscriber caused.
func (s *server) events(runID string) (events []event) {
	s.t.Helper()
	for after := int64(0); ; {
		var page struct {
			Events []api.Event
			Next   int64
		}
		s.get(fmt.Sprintf("/api/events?limit=1000&runId=%s&after=%d", runID, after), &page)
		if after = page.Next; len(page.Events) == 0 {
			return events
		}
		for _, raw := range page.Events {
			e := event{Event: raw}
			s.must(json.Unmarshal(raw.Data, &e.data))
			if !strings.HasSuffix(e.data.CallID, ".audit") {
				events = append(events, e)
			}
		}
	}
}

func ofType(events []event, eventType string) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.Type != eventType })
}

// expectEvents checks how many events of each type a run has, and that one of them ends it.
func (s *server) expectEvents(runID string, counts map[string]int) {
	s.t.Helper()
	events := s.events(runID)
	for eventType, want := range counts {
		if got := len(ofType(events, eventType)); got != want {
			s.t.Errorf("%d events of type %s, want %d", got, eventType, want)
		}
	}
	if at := slices.IndexFunc(events, event.ends); at != len(events)-1 {
		s.t.Errorf("run %s has %d events, and the first that ends it is at %d", runID, len(events), at)
	}
}
