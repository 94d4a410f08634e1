package crashtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// contact is a request that reached the world. Its kind is a tool's name, "event"
// with a sequence as its key, or "model" with the run's script as its key.
type contact struct{ kind, key, callID string }

// world is all that is outside Foundry, and so outlives it: the model, and the
// server on which the ledger's tools have their effects.
type world struct {
	t     testing.TB
	addr  string
	model *modeltest.Server

	mu       sync.Mutex
	contacts []contact
	holds    map[string]chan struct{}
	watcher  func(contact)
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, holds: map[string]chan struct{}{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/{kind}/{key}", func(_ http.ResponseWriter, r *http.Request) {
		if held := w.note(contact{r.PathValue("kind"), r.PathValue("key"), r.FormValue("call")}); held != nil {
			select {
			case <-held:
			case <-r.Context().Done():
			}
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.addr, w.model = server.Listener.Addr().String(), modeltest.Func(t, w.reply)
	return w
}

// reply takes the user's last message as a script, such as "pay:a look:b | put:c".
// A bar ends a turn, and each word is a tool with its key. The answer is the
// results, a line to each. It depends on the request alone, so asking twice is harmless.
// The word "clerk:pay:a,pay:b" gives that subagent the script "pay:a pay:b".
func (w *world) reply(req modeltest.Request) modeltest.Turn {
	var (
		script  string
		results []string
		turn    int
	)
	for _, m := range req.Messages {
		switch m.Role {
		case "user":
			script, results, turn = m.Text, nil, 0
		case "assistant":
			turn++
		case "tool":
			results = append(results, m.Text)
		}
	}
	turns := strings.Split(script, "|")
	if held := w.note(contact{kind: "model", key: script}); held != nil {
		return modeltest.Turn{Text: halfSaid, Hang: true}
	}
	if turn >= len(turns) {
		return modeltest.Turn{Text: strings.Join(results, "\n")}
	}
	var reply modeltest.Turn
	for step := range strings.FieldsSeq(turns[turn]) {
		tool, key, _ := strings.Cut(step, ":")
		arguments := fmt.Sprintf(`{"key":%q}`, key)
		if tool == "clerk" {
			arguments = fmt.Sprintf(`{"message":%q}`, strings.ReplaceAll(key, ",", " "))
		}
		reply.Calls = append(reply.Calls, modeltest.Call{Name: tool, Arguments: arguments})
	}
	return reply
}

// halfSaid is what the model streams of a reply that is held.
const halfSaid = "Let me see, "

// note records a contact, and returns the hold on it, if there is one.
func (w *world) note(c contact) <-chan struct{} {
	w.mu.Lock()
	w.contacts = append(w.contacts, c)
	held, watcher := w.holds[c.key], w.watcher
	delete(w.holds, c.key)
	w.mu.Unlock()
	if watcher != nil {
		watcher(c)
	}
	return held
}

// hold leaves the next contact with this key unanswered, until its client goes or
// it is released. A reply of the model cannot be released.
func (w *world) hold(key string) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	held := make(chan struct{})
	w.holds[key] = held
	return func() { close(held) }
}

// watch has f called for each contact before it is answered.
func (w *world) watch(f func(contact)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watcher = f
}

func (w *world) matching(match func(contact) bool) []contact {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.contacts), func(c contact) bool { return !match(c) })
}

func (w *world) seen(key string) []contact {
	return w.matching(func(c contact) bool { return c.key == key })
}

func (w *world) awaitContact(key string) {
	w.t.Helper()
	await(w.t, "a request for "+key, func() bool { return len(w.seen(key)) > 0 })
}

// expect checks how many contacts there have been with each key.
func (w *world) expect(counts map[string]int) {
	w.t.Helper()
	for key, want := range counts {
		if got := len(w.seen(key)); got != want {
			w.t.Errorf("%d requests for %q, want %d", got, key, want)
		}
	}
}
