package server_test

import (
	"slices"
	"strings"
	"testing"
)

func TestFiltersAndCursorsTellAnOwnerNothingOfAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	first, second := s.owner("first"), s.owner("second")
	earlier := second.start("call pay")
	theirs := first.start("call pay")
	approval := s.pending(theirs)
	s.await(earlier, "waiting")
	s.await(second.start("call pay"), "waiting")

	for path, id := range map[string]string{
		"/api/runs?cursor=": theirs.at("id"), "/api/runs?conversationId=": theirs.at("conversationId"), "/api/runs?owner=": "first",
		"/api/approvals?cursor=": approval.at("id"), "/api/approvals?runId=": theirs.at("id"),
		"/api/conversations?owner=": "first", "/api/events?conversationId=": theirs.at("conversationId"),
	} {
		equal(t, path, second.do("GET "+path+id, nil).text, second.do("GET "+path+"missing", nil).text)
	}
	chat := func(conversation string) string {
		return second.post("/v1/chat/completions", object{"conversation_id": conversation, "messages": []object{{"role": "odd"}, {"role": "user", "content": "Hi."}}}).text
	}
	equal(t, "a chat", chat(theirs.at("conversationId")), chat("missing"))
}

func TestOwnersHaveIdempotencyKeysOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for _, name := range []string{"first", "second"} {
		s.owner(name).with("Idempotency-Key", "same").start("Hi.").has("owner", name)
	}
}

func TestStreamsWithEachRoleAndTwoOwners(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	first, second := s.owner("first"), s.owner("second")
	everyones := []string{first.say("One.").at("id"), s.say("Two.").at("id"), second.say("Three.").at("id")}
	sees := func(who string, c client, want []string) {
		ticket := c.post("/api/tickets", nil).is(201).at("ticket")
		bySocket, byTicket, byFeed := c.dial("category=run"), c.as("").dial("category=run&ticket="+ticket), c.listen("GET /api/events?category=run", nil)
		for way, next := range map[string]func() doc{
			"header": bySocket.next, "ticket": byTicket.next, "SSE": func() doc { _, e := byFeed.next(); return e },
		} {
			var events []doc
			for ended := 0; ended < len(want); ended += strings.Count(events[len(events)-1].text, `"run.completed"`) {
				events = append(events, next())
			}
			equal(t, who+" by "+way, slices.Compact(fields(events, "runId")), want)
		}
	}
	for _, role := range []string{"read", "run", "approve", "admin"} {
		sees(role, s.named(role, role), everyones)
	}
	sees("second", second, everyones[2:])
	sees("first", first, []string{everyones[0], first.say("Four.").at("id")})
	for _, token := range []string{"", "fdy_NEVERMADE"} {
		_, status := s.as(token).handshake("")
		equal(t, "the handshake of a stranger", status, 401)
	}
}

func TestAnOwnerCannotSetOrSeeWhatPluginsTrust(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.do("PATCH /api/instances/default", object{"context": object{"tier": "hidden-tier"}}).is(200)
	owner := s.as(s.post("/api/owner-tokens", object{"owner": "first", "context": object{"plan": "free"}}).is(201).at("token"))

	owner.post("/api/runs", object{"message": "Hi.", "context": object{"plan": "pro"}}).is(403)
	owner.post("/api/runs", object{"message": "Hi.", "owner": "second"}).is(403)
	owner.post("/api/conversations", object{"owner": "second"}).is(403)
	owner.post("/api/runs", object{"message": "Hi.", "conversationId": "my-own-id"}).is(404)
	run := owner.say("Hi.")
	for _, path := range []string{
		"/api/instances", "/api/instances/default", "/api/agents", "/api/events", "/api/runs",
		"/api/conversations/" + run.at("conversationId") + "/export",
	} {
		lacks(t, owner.get(path).text, "hidden-tier", "own prompt")
	}

	const who = `owner=first instance={"tier":"hidden-tier"} run={"plan":"free"}`
	owner.say("call whoami").has("output", who)
	chat := chatBody("call whoami")
	chat["user"] = "second"
	owner.post("/v1/chat/completions", chat).is(200).has("choices.0.message.content", who)
}

func TestAnOwnersTokenCanBeHeldToSomeAgents(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	before := s.say("Hi.", "owner", "first")
	owner := s.as(s.post("/api/owner-tokens", object{"owner": "first", "agents": []string{"other"}}).is(201).at("token"))
	owner.say("Hi.").has("agent", "other")
	equal(t, "agents", owner.get("/api/agents").each("agents", "name"), []string{"other"})
	equal(t, "models", owner.get("/v1/models").each("data", "id"), []string{"other"})
	equal(t, "a hidden agent", owner.post("/api/runs", object{"message": "Hi.", "agent": "default"}).is(404).text,
		owner.post("/api/runs", object{"message": "Hi.", "agent": "defaul"}).text)
	owner.post("/api/runs/"+before.at("id")+"/steer", object{"message": "Hi."}).is(404)
}

func TestAConversationKeepsItsOwner(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	id := s.owner("first").say("Hi.").at("conversationId")
	s.say("From the back end.", "conversationId", id).has("owner", "first")
	s.post("/api/runs", object{"message": "Hi.", "conversationId": id, "owner": "second"}).is(409)
}
