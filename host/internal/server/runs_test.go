package server_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestARunReportsItsOutputOrItsError(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.say("call tally").has("output", "tally 1", "turns", "2", "usage.inputTokens", "20", "instanceId", "default")
	contains(t, s.await(s.start("loop"), "failed").at("error"), "turns")
	for _, body := range []object{
		{"message": " "}, {"message": "Hi.", "conversationId": "a/b"}, {"message": "Hi.", "context": []int{1}},
		{"message": strings.Repeat("x", 4<<20+1)}, {"message": "Hi.", "mesage": "a slip"},
	} {
		s.post("/api/runs", body).is(422)
	}
}

func TestAnIdempotencyKeyMakesOneRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	keyed, ids := s.with("Idempotency-Key", "order-7"), make([]string, 8)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() { ids[i] = keyed.post("/api/runs", object{"message": "call tally"}).at("id") })
	}
	wg.Wait()
	equal(t, "runs", slices.Compact(ids), s.get("/api/runs").each("runs", "id"))
	keyed.say("call tally").has("id", ids[0], "output", "tally 1")
	keyed.post("/api/runs", object{"message": "Something else."}).is(409)
}

// pixel is a PNG.
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

func TestAttachmentsReachTheModel(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	pdf := []byte("%PDF-1.4 an invoice")
	s.say("Look.", "attachments", []object{
		{"name": "dot.png", "mimeType": "image/jpeg", "data": pixel}, {"name": "invoice.pdf", "data": pdf}, {"name": "notes.txt", "data": []byte("Buy tents.")},
	})
	contains(t, string(s.lastRequest().Body),
		"data:image/png;base64,"+pixel, "data:application/pdf;base64,"+base64.StdEncoding.EncodeToString(pdf), "invoice.pdf", "Buy tents.", "notes.txt")
	s.say("", "attachments", []object{{"data": pixel}})

	for _, bad := range [][]object{{{"data": ""}}, {{"data": "not base64!"}}, {{"data": []byte{0, 1, 2}}}, slices.Repeat([]object{{"data": pixel}}, 21)} {
		s.post("/api/runs", object{"message": "Look.", "attachments": bad}).is(422)
	}
}

func TestAFullQueueGets429(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nconcurrency = 1\nmax_queued = 2")
	s.start("call hold")
	<-s.held
	keyed := s.with("Idempotency-Key", "k")
	keyed.start("One.")
	last := s.start("Two.")
	equal(t, "Retry-After", s.post("/api/runs", object{"message": "Three."}).is(429).header.Get("Retry-After"), "1")
	s.post("/v1/chat/completions", chatBody("Three.")).is(429)
	keyed.start("One.").has("status", "queued")
	s.get("/api/inspect").has("store.queued", "2", "store.running", "1")

	s.release <- struct{}{}
	s.await(last, "completed")
	s.say("Three.")
}

func TestAMessageToABusyConversationQueuesAndLeavesItsApproval(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nconcurrency = 1")
	approval := s.pending(s.start("call pay", "conversationId", "c"))
	next := s.start("And then?", "conversationId", "c")
	s.say("A waiting run holds no slot.")
	s.get("/api/runs/"+next.at("id")).has("status", "queued")

	s.decide(approval, "allow_once").is(200)
	s.await(next, "completed")
	equal(t, "the history", s.get("/api/conversations/c/messages").each("messages", "role"), []string{"user", "assistant", "tool", "assistant", "user", "assistant"})
}

func TestCancelStopsARunWhereverItIs(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	cancel := func(run doc) {
		t.Helper()
		s.post("/api/runs/"+run.at("id")+"/cancel", nil).is(200)
		s.await(run, "cancelled")
	}
	inModel := s.start("hang", "conversationId", "c")
	s.dial("").until("model.delta")
	cancel(s.start("call tally", "conversationId", "c"))
	cancel(inModel)

	inTool := s.start("call hold\ncall tally", "conversationId", "c")
	<-s.held
	cancel(inTool)

	waiting := s.start("call pay", "conversationId", "c")
	approval := s.pending(waiting)
	cancel(waiting)
	cancel(waiting)
	contains(t, s.decide(approval, "allow_once").is(409).text, "cancelled")

	// The fake model refuses a history in which a call has no result.
	done := s.say("call tally", "conversationId", "c").has("output", "tally 1")
	s.post("/api/runs/"+done.at("id")+"/cancel", nil).is(200).has("status", "completed")
}

func TestSteerStopsARunAndStartsALinkedOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for _, message := range []string{"call hold", "call pay"} {
		old := s.start(message, "agent", "other", "owner", "first", "context", object{"plan": "pro"})
		if message == "call hold" {
			<-s.held
		} else {
			s.pending(old)
		}
		steered := s.post("/api/runs/"+old.at("id")+"/steer", object{"message": "call whoami"}).is(202).doc
		s.await(steered, "completed").has("steeredFrom", old.at("id"), "conversationId", old.at("conversationId"), "output", `owner=first instance= run={"plan":"pro"}`)
		s.await(old, "cancelled")
	}
	equal(t, "approvals", s.get("/api/approvals").each("approvals", "status"), []string{"cancelled"})
}

func TestSteerHonoursItsIdempotencyKey(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	steer := func(run doc) reply {
		return s.with("Idempotency-Key", "k").post("/api/runs/"+run.at("id")+"/steer", object{"message": "call hold"})
	}
	old := s.await(s.start("call pay"), "waiting")
	steered := steer(old).is(202).doc
	<-s.held
	steer(old).is(202).has("id", steered.at("id"))
	steer(steered).is(409)
	s.release <- struct{}{}
	s.await(steered, "completed")
}
