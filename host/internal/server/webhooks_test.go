package server_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/app"
	"foundry/host/internal/testenv"
	"foundry/host/internal/webhook"
)

// hook posts an event as a sender of the standard scheme does.
func (s *site) hook(name, id, body string) reply {
	c := s.as("").with("Content-Type", "text/plain")
	for header, values := range webhook.Sign([]byte(deskSecret), id, []byte(body), time.Now()) {
		c = c.with(header, values[0])
	}
	return c.post("/api/webhooks/"+name, body)
}

// hooked returns the run of an event that must be accepted, once it has completed.
func (s *site) hooked(name, id, body string) doc {
	s.t.Helper()
	return s.await(s.get("/api/runs/"+s.hook(name, id, body).is(202).at("runId")), "completed")
}

const plainHook = `
[webhooks.plain]
scheme = "standard"
secret = "DESK_TOKEN"
agent = "other"
message = "Look:"
owner = "team"
`

func TestAWebhookStartsOneRunForEachEvent(t *testing.T) {
	t.Parallel()
	s := newSite(t, plainHook)
	s.post("/api/webhooks/plain", "{}").is(401) // an admin's token is no proof
	s.as("").with("Webhook-Id", "1").with("Webhook-Timestamp", fmt.Sprint(time.Now().Unix())).with("Webhook-Signature", "v1,AAAA").post("/api/webhooks/plain", "{}").is(401)
	s.hook("plain", "1", "\xff").is(422)
	s.hook("plain", strings.Repeat("1", 300), "Hi.").is(422)

	ids := make([]string, 8)
	var sending sync.WaitGroup
	for i := range ids {
		sending.Go(func() { ids[i] = s.hook("plain", "1", "a=b").at("runId") })
	}
	sending.Wait()
	s.hooked("plain", "1", "a=b").has("id", ids[0], "output", "Heard: Look:\n\na=b", "agent", "other", "owner", "team")
	equal(t, "the runs that senders were told of", len(slices.Compact(ids)), 1)
	s.get("/api/events?category=webhook").has("events.0.data.eventId", "1", "events.0.runId", ids[0])

	s.serve(plainHook)
	first := s.hooked("plain", "1", "another body").has("id", ids[0])
	second := s.hooked("plain", "2", "a=b")
	equal(t, "runs", len(s.get("/api/runs").each("runs", "id")), 2)
	s.get("/api/webhooks").has("webhooks.0.runs", "2", "webhooks.0.lastRunId", second.at("id"), "webhooks.0.path", "/api/webhooks/plain")
	s.do("DELETE /api/conversations/"+first.at("conversationId"), nil).is(204)
	s.get("/api/webhooks").has("webhooks.0.runs", "1")
	lacks(t, s.stored(), deskSecret)
}

func TestAPluginRoutesOnlyWhereTheConfigLetsIt(t *testing.T) {
	t.Parallel()
	const common = "scheme = 'standard'\nsecret = 'DESK_TOKEN'\nagent = 'default'\nplugin = 'desk'\n"
	s := newSite(t, withDesk+"[webhooks.relay]\n"+common+"[webhooks.wide]\nhandler = 'relay'\n"+common+`
instances = ["*"]
owners = ["shop:*"]
conversations = ["open-*"]
context = { plan = "free" }
`)
	instance := func(agent, owner string) string {
		return s.post("/api/instances", object{"agent": agent, "owner": owner}).is(201).at("id")
	}
	mine, foreign, owned := instance("default", ""), instance("other", ""), instance("default", "boss")
	for id, owner := range map[string]string{"open-1": "shop:1", "open-2": "boss", "closed": ""} {
		s.say("Hi.", "conversationId", id, "owner", owner)
	}
	s.say("Hi.", "conversationId", "open-3", "agent", "other")

	for name, choices := range map[string][]string{
		"relay": {`"owner":"shop:1"`, `"instanceId":"` + mine + `"`, `"conversationId":"closed"`},
		"wide": {
			`"owner":"boss"`, `"instanceId":"other"`, `"instanceId":"` + foreign + `"`, `"instanceId":"` + owned + `"`, `"instanceId":"` + owned + `","owner":"shop:1"`,
			`"conversationId":"closed"`, `"conversationId":"open-2"`, `"conversationId":"open-2","owner":"shop:1"`, `"conversationId":"open-3"`,
			`"conversationId":"open-3","instanceId":"default"`, `"conversationId":"open-4"`, `"thread":7`,
		},
	} {
		for _, choice := range choices {
			lacks(t, s.hook(name, "refused", `{"message":"Hi.",`+choice+`}`).is(500).text, "boss", "other")
		}
	}
	s.hook("relay", "ignored", "{}").is(200).has("ignored", "true")
	equal(t, "runs", len(s.get("/api/runs").each("runs", "id")), 4)

	s.hooked("wide", "1", `{"message":"Hi.","conversationId":"open-1"}`).has("conversationId", "open-1", "owner", "shop:1")
	thread := s.hooked("wide", "2", `{"message":"call whoami","thread":"closed","owner":"shop:2","instanceId":"`+mine+`","data":{"plan":"pro"}}`).
		has("instanceId", mine, "output", `owner=shop:2 instance= run={"plan":"free","webhook":{"plan":"pro"}}`).at("conversationId")
	s.hooked("wide", "3", `{"message":"Hi.","thread":"closed","owner":"shop:2","instanceId":"`+mine+`"}`).has("conversationId", thread)
	lacks(t, s.hooked("relay", "4", `{"message":"Hi.","thread":"closed"}`).at("conversationId"), thread, "closed")
	s.hooked("relay", "5", `{"message":"Hi.","eventId":"e"}`).has("id", s.hooked("relay", "6", `{"message":"Hi.","eventId":"e"}`).at("id"))

	headers := s.hooked("relay", "7", "headers").at("message")
	contains(t, headers, "webhook-id:7")
	lacks(t, headers, "signature")
	contains(t, s.hooked("relay", "8", "write").at("message"), "read-only")
}

func TestARequestOfGitHubsIsARepeatUnderAnyID(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[webhooks.hub]\nscheme = 'github'\nsecret = 'DESK_TOKEN'\nagent = 'other'")
	send := func(id, body string) string {
		mac := hmac.New(sha256.New, []byte(deskSecret))
		mac.Write([]byte(body))
		return s.as("").with("X-GitHub-Delivery", id).with("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil))).post("/api/webhooks/hub", body).is(202).at("runId")
	}
	first := send("1", `{"n":1}`)
	equal(t, "the run under another id", send("2", `{"n":1}`), first)
	equal(t, "the run under no id", send("", `{"n":1}`), first)
	equal(t, "the run of the same id", send("1", `{"n":2}`), first)
	lacks(t, send("2", `{"n":2}`), first)
}

func TestWhatAPluginLogsWhileItRoutesGoesToTheServersLog(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk+"[webhooks.relay]\nscheme = 'standard'\nsecret = 'DESK_TOKEN'\nagent = 'default'\nplugin = 'desk'")
	s.stop()
	env := map[string]string{"FOUNDRY_CACHE": testenv.CacheDir(), "MODEL_KEY": modelKey, "DESK_TOKEN": deskSecret}
	project, err := app.OpenProject(app.Launch{Dir: s.dir}, app.System{Getenv: func(name string) string { return env[name] }})
	check(t, err)
	loading.Lock()
	service, err := app.OpenService(t.Context(), project)
	loading.Unlock()
	check(t, err)
	defer service.Close()
	hook, err := service.Webhook("relay")
	check(t, err)

	header := webhook.Sign([]byte(deskSecret), "7", []byte("log"), time.Now())
	header.Set("X-Note", "\x1b[2J "+modelKey)
	var log strings.Builder
	_, err = hook.Receive(t.Context(), header, []byte("log"), slog.New(slog.NewTextHandler(&log, nil)))
	check(t, err)
	contains(t, log.String(), `level=WARN msg="routing `, "plugin=desk webhook=relay id=7")
	lacks(t, log.String(), "\x1b", modelKey)
}
