package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/webhook"
)

// receiver checks each delivery's signature and id, and answers with its status.
type receiver struct {
	url    string
	status atomic.Int64
	bodies chan doc
}

func newReceiver(t *testing.T, status int64) *receiver {
	r := &receiver{bodies: make(chan doc, 100)}
	r.status.Store(status)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		id, err := webhook.Verifier{Scheme: webhook.Standard, Key: []byte(deskSecret)}.Verify(req.Header, body, time.Now())
		if got := (doc{t, string(body)}).at("id"); err != nil || got != "" && got != id {
			t.Errorf("the delivery %s has the body %s (error: %v)", id, body, err)
		}
		r.bodies <- doc{t, string(body)}
		w.WriteHeader(int(r.status.Load()))
	}))
	t.Cleanup(web.Close)
	r.url = web.URL
	return r
}

func deliveryTable(name, url, more string) string {
	return fmt.Sprintf("\n[deliveries.%s]\nurl = %q\nsecret = 'DESK_TOKEN'\n%s\n", name, url, more)
}

// delivery waits for the latest delivery that a query selects to have a status.
func (s *site) delivery(query, status string) (d doc) {
	s.t.Helper()
	eventually(s.t, "a delivery that is "+status, func() bool {
		d = s.get("/api/deliveries?" + query).sub("deliveries.0")
		return d.at("status") == status
	})
	return d
}

func TestADeliveryIsRetriedAndThenRetriedByHand(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, 502)
	s := newSite(t, deliveryTable("desk", r.url, "retry = ['1ms', '1ms']\nagents = ['default']"))
	s.say("Not this one.", "agent", "other")
	run := s.say("A private matter.", "owner", "first")
	d := s.delivery("", "failed").has("attempts.2.status", "502", "attempts.2.number", "3", "attempts.3", "", "nextAt", "")

	r.status.Store(200)
	s.post("/api/deliveries/"+d.at("id")+"/retry", nil).is(202)
	lacks(t, s.delivery("", "delivered").has("attempts.3.status", "200").text, "private")
	equal(t, "requests", len(r.bodies), 4)
	first := (<-r.bodies).has("id", d.at("id"), "type", "run.completed", "runId", run.at("id"), "owner", "first", "data.output", "Heard: A private matter.")
	for range 3 {
		equal(t, "a later body", (<-r.bodies).text, first.text)
	}
	events := s.get("/api/events?category=delivery").has("events.0.type", "delivery.failed", "events.3.type", "delivery.completed", "events.3.data.payload.redacted", "true")
	lacks(t, events.text, "private", r.url)

	waiting := s.start("call pay")
	approval := s.pending(waiting)
	s.delivery("runId="+waiting.at("id"), "delivered")
	(<-r.bodies).has("type", "approval.requested", "data.approvalId", approval.at("id"), "data.tool", "pay")
	s.post("/api/runs/"+waiting.at("id")+"/cancel", nil).is(200)
	s.delivery("runId="+waiting.at("id"), "delivered").has("type", "run.cancelled")

	equal(t, "deliveries", len(s.pages("/api/deliveries?limit=2", "deliveries", "id")), 3)
	s.do("DELETE /api/conversations/"+run.at("conversationId"), nil).is(204)
	s.post("/api/deliveries/"+d.at("id")+"/retry", nil).is(404)
}

func TestAPluginShapesADeliveryAndGivesItsProjection(t *testing.T) {
	t.Parallel()
	r := newReceiver(t, 200)
	s := newSite(t, withDesk+deliveryTable("brief", r.url, "plugin = 'desk'\nretry = ['1ms']"))
	s.delivery("runId="+s.say("skip this").at("id"), "skipped")
	contains(t, s.delivery("runId="+s.say("fail on this private one").at("id"), "failed").at("attempts.1.error"), `plugin "desk" failed`)
	s.delivery("runId="+s.say("A private matter.").at("id"), "delivered").has("projection.bytes", "24")
	equal(t, "requests", len(r.bodies), 1)
	equal(t, "the body", (<-r.bodies).text, `{"text":"Heard: A private matter."}`)
	lacks(t, s.get("/api/events?category=delivery").has("events.2.data.payload.bytes", "24").text, "private")
}

func TestNothingIsDeliveredToFoundryItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, plainHook+deliveryTable("loop", "http://$addr/api/webhooks/plain", "webhooks = ['plain']\nretry = ['1h']"))
	s.say("This has no delivery.")
	run := s.hooked("plain", "1", "Hi.")
	eventually(t, "an attempt", func() bool { return s.get("/api/deliveries").at("deliveries.0.attempts.0") != "" })
	d := s.get("/api/deliveries").has("deliveries.1", "").sub("deliveries.0").has("runId", run.at("id"), "status", "pending")
	contains(t, d.at("attempts.0.error"), "Foundry's own port")

	s.serve("")
	s.delivery("", "failed")
	contains(t, s.post("/api/deliveries/"+d.at("id")+"/retry", nil).is(409).text, "[deliveries.loop]")
}

func TestAnEmptyListOfWaitsMeansOneAttempt(t *testing.T) {
	t.Parallel()
	s := newSite(t, deliveryTable("desk", newReceiver(t, 502).url, "retry = []"))
	s.say("Hi.")
	s.delivery("", "failed").has("attempts.0.status", "502", "attempts.1", "")
}
