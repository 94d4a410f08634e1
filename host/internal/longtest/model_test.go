package longtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/model/modeltest"
)

type (
	request = modeltest.Request
	turn    = modeltest.Turn
	round   = []modeltest.Call
)

// plan is a message that tells [obey] which calls to make in each turn.
func plan(rounds ...round) string { return encode(rounds) }

// use calls one of the crew's tools.
func use(tool, text string) modeltest.Call {
	return modeltest.Call{Name: tool, Arguments: encode(map[string]string{"text": text})}
}

// delegate calls a subagent with a plan of its own.
func delegate(agent string, rounds ...round) modeltest.Call {
	return tell(agent, plan(rounds...))
}

func tell(agent, message string) modeltest.Call {
	return modeltest.Call{Name: agent, Arguments: encode(map[string]string{"message": message})}
}

// obey is a model that follows the last plan, and then answers with the results in
// brackets. It keeps nothing, so one serves a whole tree, and a run that is resumed.
func obey(req request) turn {
	var rounds []round
	var results []string
	for _, m := range req.Messages {
		var next []round
		switch {
		case m.Role == "user" && json.NewDecoder(strings.NewReader(m.Text)).Decode(&next) == nil:
			rounds, results = next, nil
		case m.Role == "assistant" && len(rounds) > 0:
			rounds = rounds[1:]
		case m.Role == "tool":
			results = append(results, m.Text)
		}
	}
	if len(rounds) > 0 {
		return turn{Calls: rounds[0]}
	}
	return turn{Text: "[" + strings.Join(results, ", ") + "]"}
}

// inTurn is a model that says these texts in order. The last repeats.
func inTurn(texts ...string) func(request) turn {
	var mu sync.Mutex
	return func(request) turn {
		mu.Lock()
		defer mu.Unlock()
		text := texts[0]
		texts = texts[min(1, len(texts)-1):]
		return turn{Text: text}
	}
}

// said returns all that a request has in one role.
func said(req request, role string) string {
	var texts []string
	for _, m := range req.Messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// from reports whether a request is that of an agent whose prompt says "You are the NAME."
func from(req request, agent string) bool {
	return strings.HasPrefix(said(req, "system"), "You are the "+agent+".")
}

func (p *project) requests(agent string) []request {
	return slices.DeleteFunc(p.model.Requests(), func(req request) bool { return !from(req, agent) })
}

func (p *project) lastRequest() request {
	p.t.Helper()
	requests := p.model.Requests()
	if len(requests) == 0 {
		p.t.Fatal("the model was never asked")
	}
	return requests[len(requests)-1]
}

// world is where the crew's effects land. It answers a visit of KEY with "KEY#COUNT".
// A key that begins with "held" gets no answer until it is released.
type world struct {
	t      *testing.T
	addr   string
	mu     sync.Mutex
	visits map[string]int
	gates  map[string]chan struct{}
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, visits: map[string]int{}, gates: map[string]chan struct{}{}}
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	w.addr = server.Listener.Addr().String()
	return w
}

func (w *world) ServeHTTP(res http.ResponseWriter, req *http.Request) {
	key := req.URL.Path[1:]
	w.mu.Lock()
	w.visits[key]++
	count := w.visits[key]
	w.mu.Unlock()
	if strings.HasPrefix(key, "held") {
		select {
		case <-w.gate(key):
		case <-req.Context().Done():
		}
	}
	fmt.Fprintf(res, "%s#%d", key, count)
}

func (w *world) gate(key string) chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.gates[key] == nil {
		w.gates[key] = make(chan struct{})
	}
	return w.gates[key]
}

func (w *world) release(key string) { close(w.gate(key)) }

func (w *world) await(keys ...string) {
	w.t.Helper()
	await(w.t, fmt.Sprint("visits of ", keys), func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return !slices.ContainsFunc(keys, func(key string) bool { return w.visits[key] == 0 })
	})
}

// expect checks that these keys have had one visit each, and no other key any.
func (w *world) expect(keys ...string) {
	w.t.Helper()
	want := map[string]int{}
	for _, key := range keys {
		want[key] = 1
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	equal(w.t, "the effects", w.visits, want)
}
