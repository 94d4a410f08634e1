package rig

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

// Contact is a request that reached the world. Its kind is a tool's name, "event"
// with a sequence as its key, or "model" with the run's script as its key.
type Contact struct {
	Kind, Key, CallID string
	// Via is NAME if the ledger was given the world as ADDRESS/via/NAME.
	Via string
}

// World is all that is outside Foundry, and so outlives it: the model, and the
// server on which the ledger's tools have their effects.
type World struct {
	T     testing.TB
	Addr  string
	Model *modeltest.Server

	mu       sync.Mutex
	contacts []Contact
	holds    map[string]chan struct{}
	watcher  func(Contact)
}

func newWorld(t testing.TB) *World {
	w := &World{T: t, holds: map[string]chan struct{}{}}
	mux := http.NewServeMux()
	answer := func(_ http.ResponseWriter, r *http.Request) {
		if held := w.note(Contact{r.PathValue("kind"), r.PathValue("key"), r.FormValue("call"), r.PathValue("via")}); held != nil {
			select {
			case <-held:
			case <-r.Context().Done():
			}
		}
	}
	mux.HandleFunc("/{kind}/{key}", answer)
	mux.HandleFunc("/via/{via}/{kind}/{key}", answer)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.Addr, w.Model = server.Listener.Addr().String(), modeltest.Func(t, w.reply)
	return w
}

// reply takes the user's last message as a script, such as "pay:a look:b | put:c".
// A bar ends a turn, and each word is a tool with its key. The answer is the
// results, a line to each. It depends on the request alone, so asking twice is harmless.
// The word "clerk:pay:a,pay:b" gives that subagent the script "pay:a pay:b".
func (w *World) reply(req modeltest.Request) modeltest.Turn {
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
	if held := w.note(Contact{Kind: "model", Key: script}); held != nil {
		return modeltest.Turn{Text: HalfSaid, Hang: true}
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

// HalfSaid is what the model streams of a reply that is held.
const HalfSaid = "Let me see, "

// note records a contact, and returns the hold on it, if there is one.
func (w *World) note(c Contact) <-chan struct{} {
	w.mu.Lock()
	w.contacts = append(w.contacts, c)
	held, watcher := w.holds[c.Key], w.watcher
	delete(w.holds, c.Key)
	w.mu.Unlock()
	if watcher != nil {
		watcher(c)
	}
	return held
}

// Hold leaves the next contact with this key unanswered, until its client goes or
// it is released. A reply of the model cannot be released.
func (w *World) Hold(key string) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	held := make(chan struct{})
	w.holds[key] = held
	return func() { close(held) }
}

// Watch has f called for each contact before it is answered.
func (w *World) Watch(f func(Contact)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watcher = f
}

// Matching returns the contacts so far that match.
func (w *World) Matching(match func(Contact) bool) []Contact {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.contacts), func(c Contact) bool { return !match(c) })
}

// Seen returns the contacts so far with a key.
func (w *World) Seen(key string) []Contact {
	return w.Matching(func(c Contact) bool { return c.Key == key })
}

// AwaitContact waits for a contact with a key.
func (w *World) AwaitContact(key string) {
	w.T.Helper()
	Await(w.T, "a request for "+key, func() bool { return len(w.Seen(key)) > 0 })
}

// Expect checks how many contacts there have been with each key.
func (w *World) Expect(counts map[string]int) {
	w.T.Helper()
	for key, want := range counts {
		if got := len(w.Seen(key)); got != want {
			w.T.Errorf("%d requests for %q, want %d", got, key, want)
		}
	}
}
