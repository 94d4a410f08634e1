package sdktests

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host"
	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

const secret = "a-token-that-no-plugin-sees"

// patience bounds every wait. It is there to end a hang, and measures nothing.
const patience = 2 * time.Minute

// stage is a real host, with a model that makes the calls that a test gives it.
type stage struct {
	*host.Host
	// request is what each run starts from.
	request host.Request
	model   *modeltest.Server

	mu     sync.Mutex
	calls  []modeltest.Call
	events []api.Event
}

func newStage(t *testing.T, agent, config string, tools ...host.Tool) *stage {
	t.Helper()
	s := &stage{request: host.Request{Agent: agent, Message: "Go on."}}
	s.model = modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		s.mu.Lock()
		defer s.mu.Unlock()
		if strings.HasPrefix(req.Messages[0].Text, "Judge.") {
			return modeltest.Turn{Text: `{"good": true}`}
		}
		if calls := s.calls; len(calls) > 0 {
			s.calls = nil
			return modeltest.Turn{Calls: calls}
		}
		return modeltest.Turn{Text: "Done."}
	})
	config += fmt.Sprintf("\n[models.default]\nprovider = \"openai\"\nmodel = \"fake\"\nbase_url = %q\n", s.model.URL)
	var err error
	s.Host, err = host.Open(t.Context(), host.Config{Tools: tools, File: testenv.WriteFile(t, t.TempDir(), "foundry.toml", config), OnEvent: func(e api.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, e)
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// call names a tool and its input, which is JSON if it is a string.
func call(tool string, input any) modeltest.Call {
	text, isJSON := input.(string)
	if !isJSON {
		text = encode(input)
	}
	return modeltest.Call{Name: tool, Arguments: text}
}

// start begins a run in which the model makes the calls, and returns when that is over or waits.
func (s *stage) start(t *testing.T, calls ...modeltest.Call) host.Result {
	t.Helper()
	s.mu.Lock()
	s.calls = calls
	s.mu.Unlock()
	result, err := s.Run(t.Context(), s.request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// do has the model make the calls in one run, and returns what it is told of each.
func (s *stage) do(t *testing.T, calls ...modeltest.Call) []string {
	t.Helper()
	run := s.start(t, calls...)
	results := s.results()
	if run.Output != "Done." || len(results) != len(calls) {
		t.Fatalf("the run came to %+v, with the results %q", run, results)
	}
	return results
}

func (s *stage) allow(t *testing.T, run host.Result) {
	t.Helper()
	if run.ApprovalID == "" {
		t.Fatalf("the run did not wait for approval: %+v", run)
	}
	if _, err := s.Decide(t.Context(), run.ApprovalID, host.Decision{Allow: true}); err != nil {
		t.Fatal(err)
	}
}

func (s *stage) lastRequest() modeltest.Request {
	requests := s.model.Requests()
	return requests[len(requests)-1]
}

func (s *stage) results() (texts []string) {
	for _, message := range s.lastRequest().Messages {
		if message.Role == "tool" {
			texts = append(texts, message.Text)
		}
	}
	return texts
}

// await returns the data of a run's first events of a type, once there are so many.
func (s *stage) await(t *testing.T, run host.Result, eventType string, count int) (data []string) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		s.mu.Lock()
		events := slices.Clone(s.events)
		s.mu.Unlock()
		data = nil
		for _, e := range events {
			if e.RunID == run.RunID && e.Type == eventType {
				data = append(data, string(e.Data))
			}
		}
		if len(data) >= count {
			return data[:count]
		}
	}
	t.Fatalf("gave up waiting for %d of %s, with %q", count, eventType, data)
	return nil
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %.500q\nwant %.500q", got, want)
	}
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in %.2000s", part, got)
		}
	}
}
