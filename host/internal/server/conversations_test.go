package server_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAConversationIsTitledByItsFirstMessageUntilRenamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	id := s.post("/api/conversations", object{"agent": "other"}).is(201).has("title", "").at("id")
	path := "/api/conversations/" + id
	s.say("  Where is\nmy order? ", "conversationId", id).has("agent", "other")
	s.say("Second.", "conversationId", id)
	s.get(path).has("title", "Where is my order?")
	s.do("PATCH "+path, object{"title": "Late order"}).is(200)
	s.say("Third.", "conversationId", id)
	s.get(path).has("title", "Late order")
	s.post("/api/runs", object{"message": "Hi.", "conversationId": id, "agent": "default"}).is(409)

	s.get("/api/conversations/"+s.say(strings.Repeat("é", 500)).at("conversationId")).has("title", strings.Repeat("é", 79)+"…")
}

func TestConversationsRunsAndMessagesArePaged(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for i, id := range []string{"a", "b", "c", "a", "a"} {
		s.say(fmt.Sprint("m", i), "conversationId", id)
	}
	equal(t, "conversations", s.pages("/api/conversations?limit=2", "conversations", "id"), []string{"a", "c", "b"})
	equal(t, "runs", s.pages("/api/runs?limit=2", "runs", "message"), []string{"m4", "m3", "m2", "m1", "m0"})
	equal(t, "runs of b", s.pages("/api/runs?conversationId=b&status=completed", "runs", "message"), []string{"m1"})
	equal(t, "runs of other", s.pages("/api/runs?agent=other", "runs", "message"), nil)
	equal(t, "messages", s.pages("/api/conversations/a/messages?limit=4", "messages", "content.0.text"),
		[]string{"m3", "Heard: m3", "m4", "Heard: m4", "m0", "Heard: m0"})
}

func TestAnExportHoldsEveryMessageAndRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const runs = 26 // more than a page of either
	for range runs {
		s.say("call tally", "conversationId", "long")
	}
	export := s.do("GET /api/conversations/long/export", nil).is(200)
	contains(t, export.header.Get("Content-Disposition"), "long.json")
	export.has("conversation.id", "long", "runs.0.output", "tally 26", "runs.25.output", "tally 1", "messages.103.content.0.text", "tally 26")
	equal(t, "messages", len(export.each("messages", "role")), 4*runs)

	empty := s.post("/api/conversations", object{}).is(201).at("id")
	s.get("/api/conversations/"+empty+"/export").has("messages", "[]", "runs", "[]")
	s.get("/api/conversations/"+empty+"/messages").has("messages", "[]")
}

func TestDeletingAConversationErasesItFromTheDataFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk)
	note := func(conversation, text string) doc {
		return s.say(fmt.Sprintf(`call note {"text":%q}`, text), "agent", "clerk", "conversationId", conversation, "context", object{"about": text})
	}
	note("kept", "kept-words")
	note("doomed", strings.Repeat("doomed-words ", 2000))
	waiting := s.start(`call pay {"to":"doomed-words"}`, "conversationId", "doomed", "attachments", []object{{"data": []byte("doomed-words")}})
	approval := s.pending(waiting)
	s.start("doomed-words", "conversationId", "doomed")
	contains(t, s.stored(), "doomed-words")

	s.do("DELETE /api/conversations/doomed", nil).is(204)
	lacks(t, s.stored(), "doomed-words")
	for _, path := range []string{"conversations/doomed", "runs/" + waiting.at("id"), "approvals/" + approval.at("id")} {
		s.do("GET /api/"+path, nil).is(404)
	}
	lacks(t, s.get("/api/events").text, "doomed")
	note("doomed", "afresh").has("output", `replaced ""`)
	note("kept", "again").has("output", `replaced "kept-words"`)
}

func TestDeletingAConversationStopsItsRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nconcurrency = 1")
	s.start("call hold\ncall tally", "conversationId", "busy")
	<-s.held
	s.do("DELETE /api/conversations/busy", nil).is(204)
	s.say("call tally").has("output", "tally 1")
	equal(t, "runs", len(s.get("/api/runs").each("runs", "id")), 1)
}
