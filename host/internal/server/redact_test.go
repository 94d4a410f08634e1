package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

const redacting = `
[redact]
patterns = ['\d{4}-\d{4}-\d{4}', '\w+@example\.com']
fields = ["password"]
`

func TestRedactionCoversLiveAndStoredEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t, redacting+withDesk)
	socket := s.dial("")
	run := s.start(`call note {"text":"card 1111-2222-3333"}`+"\n"+`call pay {"login":{"Password":"open-sesame"}}`, "agent", "clerk")
	approval := s.pending(run).has("input.login.Password", "open-sesame")
	s.decide(approval, "allow_once").is(200)
	live := socket.until("run.completed")

	s.serve(withDesk)
	stored := allEvents(s.client, "")
	equal(t, "events", fields(stored, "data"), fields(live, "data"))
	contains(t, strings.Join(fields(stored, "data"), "\n"), `{"record":"card [redacted]"}`, `"Password":"[redacted]"`, approval.at("id"))
	for _, e := range stored {
		// The user's message is prose, in which only patterns apply.
		if lacks(t, e.text, "1111-2222"); e.at("type") != "run.started" {
			lacks(t, e.text, "open-sesame")
		}
	}
}

func TestRedactionCoversWhoDecided(t *testing.T) {
	t.Parallel()
	s := newSite(t, redacting)
	s.named("ops@example.com", "approve").decide(s.pending(s.start("call pay")), "deny").is(200)
	s.get("/api/events?category=approval").has("events.1.data.decidedBy", "[redacted]")
}

func delta(text string) string {
	return fmt.Sprintf(`{"choices":[{"index":0,"delta":{"content":%q}}]}`, text)
}

const finish = `{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`

// pausingModel streams one text, and another once resume is closed.
func pausingModel(t *testing.T, before, after string) (model *modeltest.Server, resume chan struct{}) {
	resume = make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		modeltest.Stream(delta(before)).ServeHTTP(w, r)
		select {
		case <-resume:
			_, _ = io.WriteString(w, modeltest.Stream(delta(after), finish, "[DONE]").Body)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(web.Close)
	return &modeltest.Server{URL: web.URL + "/v1"}, resume
}

func TestRedactionFindsAMatchThatIsSplitOverDeltas(t *testing.T) {
	t.Parallel()
	prose := strings.Repeat("é", 300)
	model, resume := pausingModel(t, prose+" 1111-22", "22-3333 ends it.")
	s := newSiteOn(t, model, redacting)
	socket := s.dial("category=model")
	chat := chatBody("Hi.")
	chat["stream"] = true
	feed := s.listen("POST /v1/chat/completions", chat)
	events := socket.until("model.delta")
	close(resume)
	events = append(events, socket.until("model.completed")...)

	last := len(events) - 1
	equal(t, "the deltas", strings.Join(fields(events[:last], "data.text"), ""), prose+" [redacted] ends it.")
	events[last].has("data.text", prose+" [redacted] ends it.")
	equal(t, "the answer, which is no event", streamedText(feed.rest()), prose+" 1111-2222-3333 ends it.")
}
