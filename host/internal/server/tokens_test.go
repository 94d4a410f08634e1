package server_test

import (
	"testing"
)

func TestATicketOpensOneStreamAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.say("Hi.")
	browser, ticket := s.as(""), s.post("/api/tickets", nil).is(201).at("ticket")
	s.as(ticket).do("GET /api/runs", nil).is(401)
	browser.do("GET /api/runs?ticket="+ticket, nil).is(401)
	browser.dial("ticket="+ticket).next().has("type", "run.queued")

	for _, bad := range []string{ticket, "nonsense", rootToken, s.named("reader", "read").token} {
		browser.dial("ticket=" + bad).closesWith(4401)
	}
}

func TestRevokingATokenEndsItsStreamsAndWhatItMinted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	backend := s.named("backend", "run")
	owner := backend.owner("first")
	used, unused := owner.post("/api/tickets", nil).at("ticket"), owner.post("/api/tickets", nil).at("ticket")
	sockets, feed := []socket{backend.dial(""), owner.dial(""), s.as("").dial("ticket=" + used)}, owner.listen("GET /api/events", nil)
	equal(t, "tokens", s.get("/api/tokens").each("tokens", "name"), []string{"backend"})

	s.do("DELETE /api/tokens/backend", nil).is(204)
	backend.do("GET /api/runs", nil).is(401)
	owner.do("GET /api/runs", nil).is(401)
	for _, socket := range append(sockets, s.as("").dial("ticket="+unused)) {
		socket.closesWith(4401)
	}
	equal(t, "the feed", fields(feed.rest(), "error.code"), []string{"unauthorized"})
	s.do("DELETE /api/tokens/backend", nil).is(404)
}

func TestExpiryEndsATokensStreamsAndWhatItMinted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	minted := s.post("/api/tokens", object{"name": "backend", "roles": []string{"run"}, "ttlSeconds": 4}).is(201)
	backend := s.as(minted.at("token"))
	child := backend.post("/api/owner-tokens", object{"owner": "first", "ttlSeconds": 3600}).is(201)
	owner := s.as(child.at("token"))
	for _, socket := range []socket{backend.dial(""), owner.dial("")} {
		socket.closesWith(4401)
	}
	owner.do("GET /api/runs", nil).is(401)
	equal(t, "tokens", s.get("/api/tokens").each("tokens", "name"), nil)
}

func TestTokensAreStoredOnlyAsHashes(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	secrets := []string{rootToken, s.named("the-dashboard", "read").token, s.owner("first").token, s.post("/api/tickets", nil).is(201).at("ticket")}
	listed := s.get("/api/tokens").text
	s.stop()
	contains(t, s.stored(), "the-dashboard")
	lacks(t, s.stored()+listed, secrets...)
	s.serve("")
	s.as(secrets[1]).get("/api/runs")
}

func TestBadTokensAreNotMade(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.named("taken", "read")
	s.post("/api/tokens", `{"name":"taken","roles":["admin"]}`).is(409)
	for _, body := range []string{`{"name":"root","roles":["read"]}`, `{"name":"a b","roles":["read"]}`, `{"name":"a","roles":["boss"]}`, `{"name":"a","roles":[]}`} {
		s.post("/api/tokens", body).is(422)
	}
	// A field in another case is decoded, but is not the one that the schema checks.
	for _, body := range []string{`{"owner":""}`, `{"owner":"a","ttlSeconds":86401}`, `{"owner":"a","Owner":""}`, `{"owner":"a","ttlSeconds":1,"TTLSeconds":-1}`} {
		s.post("/api/owner-tokens", body).is(422)
	}
}

func TestNoAuthStillConfinesATokenThatIsSent(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nno_auth = true")
	anyone := s.as("")
	run := anyone.start("call pay")
	anyone.decide(anyone.pending(run), "deny").is(200).has("decidedBy", "anonymous")
	s.as("a-client-that-must-send-a-key").get("/v1/models")
	anyone.owner("first").do("GET /api/runs/"+run.at("id"), nil).is(404)
	s.as("fdy_REVOKED").do("GET /api/runs", nil).is(401)
	anyone.with("Origin", "https://elsewhere.example").post("/api/runs", object{"message": "Hi."}).is(403)
}
