package server_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestOnlyKnownHostNamesAreServed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\npublic_url = 'https://agents.example'\nallowed_hosts = ['inside.example']")
	for host, status := range map[string]int{
		"localhost:1": 200, "LOCALHOST": 200, "127.0.0.1:9": 200, "[::1]:9": 200, "agents.example": 200, "Inside.Example:8080": 200,
		"rebound.example": 403, "localhost.rebound.example": 403, "127.0.0.1.rebound.example": 403, "x.agents.example": 403, "192.0.2.1": 403, "0.0.0.0": 403,
	} {
		for _, path := range []string{"/health", "/api/runs"} {
			s.with("Host", host).do("GET "+path, nil).is(status)
		}
	}
	rebound := s.with("Host", "rebound.example").with("Origin", "http://rebound.example")
	rebound.do("GET /", nil).is(403)
	_, status := rebound.handshake("")
	equal(t, "the handshake", status, 403)
}

func TestOnlyKnownOriginsAreServed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\npublic_url = 'https://agents.example'\nallowed_origins = ['https://app.example']")
	for _, origin := range []string{s.url, "https://agents.example", "https://app.example"} {
		s.with("Origin", origin).start("Hi.")
		s.with("Origin", origin).dial("").next().has("type", "run.queued")
	}
	for _, origin := range []string{
		"null", "", "http://127.0.0.1:1", "http://127.0.0.1", strings.Replace(s.url, "http", "https", 1),
		"http://app.example", "https://app.example:8443", "https://app.example.elsewhere.example", "http://agents.example",
	} {
		page := s.with("Origin", origin)
		for _, line := range []string{"POST /api/tickets", "GET /api/runs", "OPTIONS /api/runs"} {
			equal(t, origin+" may read", page.do(line, nil).is(403).header.Get("Access-Control-Allow-Origin"), "")
		}
		_, status := page.handshake("")
		equal(t, "the handshake from "+origin, status, 403)
	}
	s.with("Host", "agents.example").with("Origin", "http://agents.example").do("GET /api/runs", nil).is(403)
}

func TestAnAllowedOriginGetsItsPreflightAndCanReadErrors(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nallowed_origins = ['https://app.example']")
	page := s.as("").with("Origin", "https://app.example")
	header := page.with("Access-Control-Request-Method", "PATCH").do("OPTIONS /api/conversations/x", nil).is(204).header
	contains(t, header.Get("Access-Control-Allow-Methods"), "PATCH")
	contains(t, header.Get("Access-Control-Allow-Headers"), "Authorization")
	equal(t, "cookies", header.Get("Access-Control-Allow-Credentials"), "")
	equal(t, "the origin", page.do("GET /api/runs", nil).is(401).header.Get("Access-Control-Allow-Origin"), "https://app.example")
}

func TestABodyMustBeDeclaredAsJSON(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for contentType, status := range map[string]int{
		"application/json; charset=utf-8": 202, "Application/JSON": 202,
		"": 415, "text/plain": 415, "text/plain; application/json": 415, "application/x-www-form-urlencoded": 415, "multipart/form-data": 415,
	} {
		s.with("Content-Type", contentType).post("/api/runs", `{"message":"Hi."}`).is(status)
	}
}

func TestEverythingIsServedUnderTheBasePath(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nbase_path = '/team/foundry'")
	under := s.client
	under.url += "/team/foundry"
	under.say("Hi.").has("output", "Heard: Hi.")
	under.dial("").next().has("type", "run.queued")
	under.get("/api/openapi.json").has("servers.0.url", "/team/foundry")
	under.as("").get("/")
	under.as("").get("/health")
	under.as("").do("GET /api/runs", nil).is(401)
	s.as("").get("/health")
	for _, path := range []string{"/", "/api/runs", "/team/foundryx/api/runs"} {
		s.do("GET "+path, nil).is(404)
	}
}

func TestAPluginCannotReachTheServerItself(t *testing.T) {
	t.Parallel()
	neighbour := httptest.NewServer(http.NotFoundHandler())
	defer neighbour.Close()
	s := newSite(t, withDesk+fmt.Sprintf(`net = ["$addr", %q]`, neighbour.Listener.Addr()))
	post := func(url string) string {
		return s.say(fmt.Sprintf(`call post {"url":%q}`, url), "agent", "clerk").at("output")
	}
	contains(t, post(neighbour.URL), "404")
	lacks(t, post(s.url+"/api/runs"), "unauthorized")
	equal(t, "denials", s.get("/api/events?category=grant").each("events", "type"), []string{"grant.denied"})
}

func TestInspectReportsGrantsAndNoSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk+`
net = ["api.example.com"]
secrets = { DESK_TOKEN = ["api.example.com"] }
approve = ["note"]
[models.gateway]
provider = "openai"
model = "fake"
base_url = "http://127.0.0.1:9/path-secret/v1"
headers = { X-Key = "header-secret" }
`)
	s.say("My key is "+deskSecret, "context", object{"key": modelKey})
	report := s.get("/api/inspect").has(
		"plugins.0.granted.net.0", "api.example.com", "store.database", cmp.Or(os.Getenv("FOUNDRY_TEST_STORE"), "sqlite"),
		"credentials.0", `{"name":"DESK_TOKEN","kind":"secret","set":true}`)
	needs := map[string]string{}
	for _, tool := range report.sub("agents.0.tools").items() {
		needs[tool.at("name")] = tool.at("needsApproval")
	}
	equal(t, "approvals", []string{needs["note"], needs["refund"], needs["post"]}, []string{"always", "sometimes", "never"})
	s.stop()
	lacks(t, report.text+s.stored(), deskSecret, modelKey, rootToken, "header-secret", "path-secret")
}
