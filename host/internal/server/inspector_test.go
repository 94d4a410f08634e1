package server_test

import (
	"net/url"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// requests returns the paths of a run's model requests.
func (s *site) requests(run doc) (paths []string) {
	for _, e := range s.get("/api/events?category=model&runId=" + run.at("id")).sub("events").items() {
		if e.at("type") == "model.started" {
			paths = append(paths, "/api/runs/"+run.at("id")+"/requests/"+e.at("data.record"))
		}
	}
	return paths
}

func TestAModelRequestIsPutBackTogetherAsItWasThen(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[redact]\npatterns = ['card-\\d+']\nfields = ['pin']\n")
	first := s.say(`call tally {"pin":1}` + "\nwith card-42")
	later := s.say("Thanks.", "conversationId", first.at("conversationId"))

	paths := s.requests(first)
	equal(t, "the first request", s.get(paths[0]).each("messages", "role"), []string{"user"})
	second := s.get(paths[1]).has("messages.1.calls.0.input.pin", "[redacted]", "messages.2.content.0.text", "tally 1")
	equal(t, "the tools", second.each("tools", "name"), s.model.Requests()[1].Tools)
	lacks(t, second.text, "card-42", "Thanks.")

	record := s.get("/api/events?category=model&runId=" + first.at("id")).at("events.0.data.record")
	s.do("GET /api/runs/"+later.at("id")+"/requests/"+record, nil).is(404)
	s.get("/api/conversations/"+first.at("conversationId")+"/totals").has("runs", "2", "turns", "3", "usage.inputTokens", "30", "cost", "")
}

func TestARequestShowsThinkingOnlyIfTheConfigDoes(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{"": "", "[server]\nshow_thinking = true\n": "Hmm."} {
		thought := modeltest.Stream(`{"choices":[{"delta":{"reasoning_content":"Hmm.","content":"Yes."},"finish_reason":"stop"}]}`, "[DONE]")
		s := newSiteOn(t, modeltest.Raw(t, thought), config)
		run := s.say("Sure?", "conversationId", s.say("Well?").at("conversationId"))
		s.get(s.requests(run)[0]).has("messages.1.thinking", want, "messages.1.native", "")
	}
}

func TestADirectCallIsApprovedAndShowsItsHostCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk+"[redact]\npatterns = ['card-\\d+']\n")
	call := func(plugin, tool string, input object) reply {
		return s.post("/api/calls", object{"plugin": plugin, "tool": tool, "input": input})
	}
	contains(t, call("desk", "refnd", object{}).is(404).text, "refund")
	contains(t, call("dsk", "refund", object{}).is(404).text, "desk")

	refund := call("desk", "refund", object{"amount": 500}).is(202).doc
	s.decide(s.pending(refund), "allow_once").is(200)
	s.await(refund, "completed").has("output", "refunded 500")
	s.get("/api/runs/"+refund.at("id")+"/setup").has("plugin", "desk", "call.name", "refund")

	note := s.await(call("desk", "note", object{"text": "card-42"}).is(202).doc, "completed")
	id := s.get("/api/events?category=tool&runId=" + note.at("id")).at("events.0.data.callId")
	inside := s.get("/api/runs/"+note.at("id")+"/calls/"+id).has("calls.0.fresh", "true")
	contains(t, inside.text, `"state.set"`, `"emit"`, `"memoryBytes"`, "[redacted]")
	lacks(t, inside.text, "card-42")
	s.get("/api/runs/"+refund.at("id")+"/calls/"+id).has("calls", "[]")
	equal(t, "requests to the model", len(s.model.Requests()), 0)
}

func TestRunsAreSearchedForATextAndNotAPattern(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.say("An Invoice")
	s.say("100% sure")
	for q, want := range map[string]string{"invoice": "An Invoice", "%": "100% sure", "heard: 1": "100% sure"} {
		equal(t, q, s.get("/api/runs?q="+url.QueryEscape(q)).each("runs", "message"), []string{want})
	}
}
