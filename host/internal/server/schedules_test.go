package server_test

import (
	"regexp"
	"testing"

	"foundry/host/internal/testenv"
)

// fired waits for a schedule to have fired once, and returns its run once that has a status.
func (c client) fired(id, status string) doc {
	c.t.Helper()
	eventually(c.t, "a firing of "+id, func() bool { return c.get("/api/schedules/"+id).at("fired") == "1" })
	return c.await(c.get("/api/runs/"+c.get("/api/schedules/"+id).at("lastRunId")), status)
}

func (c client) schedule(body object) string {
	c.t.Helper()
	return c.post("/api/schedules", body).is(201).at("id")
}

func TestSchedulesOfTheAPIAndWhoMayUseThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[schedules.nightly]\ncron = '@yearly'\nmessage = 'Hi.'\nowner = 'first'")
	runner := s.named("runner", "run")
	owner := s.as(s.post("/api/owner-tokens", object{"owner": "first", "agents": []string{"default"}, "context": object{"plan": "free"}}).is(201).at("token"))

	own := owner.schedule(object{"after": "1ms", "message": "call whoami"})
	owner.fired(own, "completed").has("output", `owner=first instance= run={"plan":"free"}`)
	owner.get("/api/schedules").has("schedules.0.id", own, "schedules.0.nextAt", "", "schedules.0.lastStatus", "completed", "schedules.0.context", "", "schedules.1", "")
	owner.post("/api/schedules/nightly/run", nil).is(404)
	owner.post("/api/schedules", object{"after": "1d", "message": "Hi.", "agent": "other"}).is(404)
	owner.post("/api/schedules", object{"after": "1d", "message": "Hi.", "context": object{"plan": "pro"}}).is(403)
	owner.post("/api/schedules", object{"cron": "0,1 9 * * *", "message": "Hi."}).is(422)
	for range 20 {
		owner.schedule(object{"every": "1d", "message": "Hi."})
	}
	owner.post("/api/schedules", object{"every": "1d", "message": "Hi."}).is(409)

	runner.post("/api/schedules", object{"after": "1d", "tool": "tally"}).is(403)
	tool := s.schedule(object{"after": "1ms", "tool": "tally"})
	s.fired(tool, "completed").has("output", "tally 1")
	equal(t, "model requests", len(s.model.Requests()), 2)
	s.fired(s.schedule(object{"after": "1ms", "tool": "pay"}), "waiting")
	for _, id := range []string{tool, "nightly"} {
		runner.post("/api/schedules/"+id+"/run", nil).is(403)
		runner.do("PATCH /api/schedules/"+id, object{"paused": true}).is(403)
	}
	s.do("DELETE /api/schedules/nightly", nil).is(409)
	next := s.do("PATCH /api/schedules/nightly", object{"paused": true}).is(200).at("nextAt")
	s.await(s.post("/api/schedules/nightly/run", nil).is(202).doc, "completed")
	s.get("/api/schedules/nightly").has("nextAt", next, "paused", "true", "fired", "1")

	for _, body := range []object{{}, {"at": "2001-01-01 00:00"}, {"every": "1h", "cron": "@daily"}, {"after": "soon"}, {"after": "1d", "conversationId": "none"}} {
		body["message"] = "Hi."
		s.post("/api/schedules", body).is(422)
	}
}

func TestSchedulesGoWithTheirConversationOrInstance(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	instance := s.post("/api/instances", object{"agent": "default"}).is(201).at("id")
	s.say("Hi.", "conversationId", "kept", "instanceId", instance)
	bound := s.schedule(object{"after": "1d", "message": "The marker 5e1f.", "conversationId": "kept"})
	free := s.schedule(object{"after": "1d", "message": "Hi.", "instanceId": instance})
	s.say("Hi.", "conversationId", "idle")

	s.serve("[retention]\nmax_age = '1ms'")
	eventually(t, "retention", func() bool { return s.do("GET /api/conversations/idle", nil).status == 404 })
	s.get("/api/schedules/"+bound).has("instanceId", instance)
	s.do("DELETE /api/conversations/kept", nil).is(204)
	s.do("GET /api/schedules/"+bound, nil).is(404)
	lacks(t, s.stored(), "marker 5e1f")
	s.get("/api/schedules/" + free)
	s.do("DELETE /api/instances/"+instance, nil).is(204)
	s.do("GET /api/schedules/"+free, nil).is(404)
}

var scheduleID = regexp.MustCompile(`sch_\w+`)

func TestAnAgentPlansFollowUpsWithinItsBounds(t *testing.T) {
	t.Parallel()
	s := newSite(t, "follow_ups = true\n[follow_ups]\nmax = 2\n[agents.boss]\nsubagents = ['other']")
	contains(t, s.say(`call follow_up {"note":"Ask.","after":"1h"}`).at("output"), "no tool named")
	say := func(conversation, call string) string {
		return s.say("call "+call, "agent", "other", "conversationId", conversation, "owner", "first", "context", object{"plan": "pro"}).at("output")
	}
	for when, want := range map[string]string{
		`"after":"1m"`: "from 5m later", `"after":"31d"`: "until", `"at":"2001-01-01T00:00"`: "it is now", `"after":"1h","every":"1m"`: "5m apart", `"timezone":"UTC"`: "say when",
	} {
		contains(t, say("a", `follow_up {"note":"Ask.",`+when+`}`), "nothing was planned", want)
	}
	// The puppet acts on the lines of the note when that comes back.
	chain := scheduleID.FindString(say("a", `follow_up {"note":"call whoami\ncall follow_up {\"note\":\"Again.\",\"after\":\"30d\"}","after":"1h"}`))
	daily := scheduleID.FindString(say("a", `follow_up {"note":"Ask.","every":"1d"}`))
	contains(t, say("a", `follow_up {"note":"Ask.","after":"1h"}`), "has its 2 follow-ups")
	contains(t, say("a", "follow_up_list"), chain, daily, "every 24h")
	lacks(t, say("b", "follow_up_list"), "sch_")
	contains(t, say("b", `follow_up_cancel {"id":"`+daily+`"}`), "has no follow-up")
	for range 2 {
		contains(t, say("a", `follow_up_cancel {"id":"`+daily+`"}`), "Cancelled")
	}
	s.get("/api/schedules?live=true").has("schedules.0.id", chain, "schedules.0.source", "agent", "schedules.1", "")

	run := s.await(s.post("/api/schedules/"+chain+"/run", nil).is(202).doc, "completed").has("conversationId", "a")
	contains(t, run.at("message"), "The user has not written")
	contains(t, run.at("output"), `owner=first instance= run={"plan":"pro"}`, "nothing was planned", s.get("/api/schedules/" + chain).at("until")[:19])
	contains(t, s.say(`call other {"message":"call follow_up {\"note\":\"Ask.\",\"after\":\"1h\"}"}`, "agent", "boss").at("output"), "subagent's conversation")
}

func TestAScheduleRunsAScriptWithItsAgentsGrantsAndNoModel(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	testenv.WriteFile(t, s.dir, "count.js", "[args.n + 1, typeof browser, typeof sandbox].join()")
	s.serve("browser = true\n[schedules.count]\nafter = '1ms'\nagent = 'other'\nscript = 'count.js'\ninput = { n = 6 }")
	s.fired("count", "completed").has("output", `"7,object,undefined"`)
	testenv.WriteFile(t, s.dir, "count.js", "throw new Error('edited')")
	contains(t, s.await(s.post("/api/schedules/count/run", nil).is(202).doc, "failed").at("error"), "edited")
	equal(t, "model requests", len(s.model.Requests()), 0)
}

func TestRunsThatStartByThemselvesReplayWithNoEffect(t *testing.T) {
	t.Parallel()
	r, s := newReceiver(t, 200), newSite(t, "")
	testenv.WriteFile(t, s.dir, "count.js", "args.n + 1")
	s.serve("follow_ups = true\n[schedules.count]\nafter = '1ms'\nagent = 'other'\nscript = 'count.js'\ninput = { n = 6 }" + plainHook + deliveryTable("desk", r.url, ""))
	planning := s.hooked("plain", "1", `call follow_up {"note":"call follow_up_list","after":"1h"}`)
	followUp := scheduleID.FindString(planning.at("output"))
	runs := map[string]doc{
		"webhook":   planning,
		"follow-up": s.await(s.post("/api/schedules/"+followUp+"/run", nil).is(202).doc, "completed"),
		"message":   s.fired(s.schedule(object{"after": "1ms", "message": "call tally"}), "completed"),
		"tool":      s.fired(s.schedule(object{"after": "1ms", "tool": "tally"}), "completed"),
		"script":    s.fired("count", "completed"),
	}
	s.do("DELETE /api/schedules/"+followUp, nil).is(204)
	for name, run := range runs {
		s.delivery("runId="+run.at("id"), "delivered")
		for _, build := range []string{"recorded", "current"} {
			if replayed := s.post("/api/runs/"+run.at("id")+"/replay", object{"build": build}); replayed.at("same") != "true" {
				t.Errorf("the %s's run, on the %s build: %s", name, build, replayed.text)
			}
		}
	}
	s.get("/api/schedules?source=agent").has("schedules.0", "")
	equal(t, "deliveries", len(s.get("/api/deliveries").each("deliveries", "id")), len(runs))
}
