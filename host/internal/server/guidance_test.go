package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

// intake is a site with examples/intake, and the claims system that it posts to.
type intake struct {
	*site
	mu sync.Mutex
	// proposals is the preparer's reply, and refusals how many posts are yet to fail.
	proposals string
	refusals  int
	keys      []string
}

func newIntake(t *testing.T, config string) *intake {
	t.Helper()
	s := &intake{proposals: `{"claims":[]}`}
	claims := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.keys, s.refusals = append(s.keys, r.Header.Get("Idempotency-Key")), s.refusals-1; s.refusals >= 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(claims.Close)
	s.site = newSiteOn(t, modeltest.Func(t, s.reply), "")
	testenv.WriteFile(t, s.dir, "intake.wasm", testenv.GoPlugin(t, "foundry/examples/intake"))
	s.serve(fmt.Sprintf("%s\n[plugins.intake]\nsource = \"intake.wasm\"\nnet = [%q]\nconfig = { claims_url = %q }", config, claims.Listener.Addr(), claims.URL))
	return s
}

func isPreparer(req modeltest.Request) bool {
	return strings.HasPrefix(req.Messages[0].Text, "You match")
}

// reply is the puppet, which takes no notice of the status lines, or else the preparer.
func (s *intake) reply(req modeltest.Request) modeltest.Turn {
	if isPreparer(req) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return modeltest.Turn{Text: s.proposals, Usage: &modeltest.Usage{Input: 1000, Output: 1}}
	}
	req.Messages = slices.Clone(req.Messages)
	last := &req.Messages[len(req.Messages)-1]
	if last.Text, _, _ = strings.Cut(last.Text, "<context"); last.Text == "" {
		last.Role = ""
	}
	return puppet(req)
}

func (s *intake) set(proposals string, refusals int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proposals, s.refusals = proposals, refusals
}

// tell sends lines to the conversation "c".
func (s *intake) tell(lines ...string) doc {
	s.t.Helper()
	return s.say(strings.Join(lines, "\n"), "agent", "intake", "conversationId", "c")
}

const guidancePath = "/api/conversations/c/guidance"

func (s *intake) settled() doc {
	s.t.Helper()
	eventually(s.t, "no pending effects", func() bool { return s.get(guidancePath).at("pendingEffects") == "[]" })
	return s.get(guidancePath)
}

func wholeClaim(remarks string) string {
	return `call form_update {"form":"claim","version":0,"action":"start","answers":[{"field":"policy","value":"HP-1001"},{"field":"email","value":"A@B.c"},` +
		`{"field":"cause","value":"water"},{"field":"date","value":"2026-03-01"},{"field":"estimate","value":9000},{"field":"remarks","value":"` + remarks + `"}]}`
}

func TestAGuidedConversationFromItsFirstLineToItsErasure(t *testing.T) {
	t.Parallel()
	s := newIntake(t, "")
	s.tell("Hello.")
	first := s.lastRequest()
	contains(t, first.Messages[len(first.Messages)-1].Text, "Goals (version 1): 0 of 3", "Facts: 0 recorded", "claim (version 0) is unstarted")
	contains(t, strings.Join(first.Tools, " "), "goals_update", "facts_record", "form_update", "lookup_policy")
	lacks(t, strings.Join(first.Tools, " "), "book_visit")

	const inAnswer, inFact = "marker-of-an-answer", "marker-of-a-fact"
	s.set(`{"claims":[{"item":"safe","fact":{"id":"f2","revision":1}}],"because":"`+inFact+`"}`, 0)
	refused := s.tell(`call form_update {"form":"claim","version":0,"action":"start","answers":[{"field":"date","value":"soon"},{"field":"emial","value":"a@b.c"}]}`)
	contains(t, refused.at("output"), "date: pattern", `the nearest is "email"`)
	done := s.tell(`call lookup_policy {"number":"HP-1001"}`, `call facts_record {"text":"`+inFact+`","value":"`+inFact+`"}`, wholeClaim(inAnswer))
	contains(t, done.at("output"), "Recorded as f2", "is complete")
	contains(t, strings.Join(s.lastRequest().Tools, " "), "book_visit")
	summary := s.settled().has("forms.0.status", "complete", "facts.facts", "3", "facts.verified", "2", "facts.claims", "3", "goals.goals.0.status", "completed", "goals.goals.3.key", "review")
	equal(t, "posts", len(s.keys), 1)

	// What was said is in the transcript and behind the routes for it, and nowhere else.
	contains(t, s.get(guidancePath+"/forms/claim").text, inAnswer, "a@b.c")
	contains(t, s.get(guidancePath+"/facts?search=MARKER").text+s.get(guidancePath+"/history").text, inFact)
	events := s.get("/api/events?category=guidance&limit=1000")
	for _, eventType := range []string{"loaded", "changed", "prepared", "hook.completed"} {
		contains(t, events.text, `"guidance.`+eventType+`"`)
	}
	lacks(t, events.text+summary.text+s.lenses("c"), inAnswer, inFact)
	for _, e := range s.get("/api/events?category=model&limit=1000").sub("events").items() {
		if e.at("data.purpose") == "preparation" {
			lacks(t, e.text, inFact)
		}
	}
	lacks(t, s.get("/api/conversations/c/messages").text, "Goals (version")

	faq := s.say("Hello.", "conversationId", "c", "context", object{"channel": "faq"})
	lacks(t, string(s.lastRequest().Body[strings.Index(string(s.lastRequest().Body), `"tools"`):]), `"name":"form_read"`)
	s.get("/api/events?category=guidance&runId="+faq.at("id")).has("events.0.type", "guidance.loaded", "events.0.data.summary.forms.0.status", "complete")

	s.get("/api/conversations/c/export").has("guidance.goals.program", "claim", "guidance.facts.1.text", inFact, "guidance.forms.0.fields.6.value", inAnswer, "guidance.history.0.op", "goals.start")

	s.do("DELETE /api/conversations/c", nil).is(204)
	lacks(t, s.stored(), inAnswer, inFact)
}

func TestThePreparerIsApartFromTheConversationAndSpendsItsBudget(t *testing.T) {
	t.Parallel()
	s := newIntake(t, "[budget]\ntokens = 1500")
	s.set(`{"claims":[{"form":"claim","field":"cause","value":"fire","fact":{"id":"f1","revision":1}},{"form":"claim","field":"date","value":"2026-01-01","fact":{"id":"f7","revision":1}}]}`, 0)
	run := s.tell("Only the agent hears this.", `call facts_record {"text":"It burnt."}`, `call form_update {"form":"claim","version":0,"action":"start"}`)
	run.has("turns", "2", "usage.inputTokens", "1020")
	asked := slices.DeleteFunc(s.model.Requests(), func(req modeltest.Request) bool { return !isPreparer(req) })
	equal(t, "the preparer's requests, messages and tools", []int{len(asked), len(asked[0].Messages), len(asked[0].Tools)}, []int{1, 2, 0})
	lacks(t, string(asked[0].Body), "Only the agent", "You take claims")
	s.get(guidancePath+"/forms/claim").has("fields.2.value", "fire", "fields.2.claim.status", "valid", "fields.3.value", "")

	s.set("I would rather not.", 0)
	corrected := s.tell(`call facts_record {"id":"f1","revision":1,"text":"It was flooded."}`)
	contains(t, s.get("/api/events?category=model&runId="+corrected.at("id")).text, "preparation was skipped")
	s.get(guidancePath+"/forms/claim").has("fields.2.value", "fire", "fields.2.claim.status", "review")

	// It is asked before each of two turns, and that is more than the run may spend.
	s.set(`{"claims":[]}`, 0)
	over := s.await(s.start(`call facts_record {"text":"More."}`, "conversationId", "c"), "failed")
	contains(t, over.at("error"), "tokens budget of 1500")
}

func TestACallerVerifiesAndRevisesAndTheHooksFollowWithNoModel(t *testing.T) {
	t.Parallel()
	s := newIntake(t, "")
	s.tell(wholeClaim("None."), `call facts_record {"text":"The adjuster agrees."}`)
	clerk, adjuster := s.named("clerk", "approve"), s.named("adjuster", "approve")
	approval := func(revision int, actor string) object {
		return object{"revision": revision, "attestation": object{"kind": "approval", "success": true, "actor": actor}}
	}
	signOff := func(revision int) string {
		return s.tell(fmt.Sprintf(`call goals_update {"version":%s,"items":[{"key":"sign_off","status":"done","fact":{"id":"f2","revision":%d}}]}`,
			s.get(guidancePath+"/goals").at("version"), revision)).at("output")
	}
	clerk.post(guidancePath+"/facts/f2/verify", approval(1, "adjuster")).is(403)
	clerk.post(guidancePath+"/facts/f2/verify", approval(1, "")).is(200).has("attestation.actor", "clerk", "by.kind", "api")
	contains(t, signOff(2), "approval by adjuster")
	adjuster.post(guidancePath+"/facts/f2/verify", approval(1, "")).is(409)
	adjuster.post(guidancePath+"/facts/f2/verify", approval(2, "")).is(200)
	contains(t, signOff(3), "Updated.")
	s.get(guidancePath+"/facts/f2?revision=1").has("verified", "false")
	s.do("GET "+guidancePath+"/facts/f9", nil).is(404)
	s.post(guidancePath+"/effects/none/retry", nil).is(404)

	goals, messages, requests := s.get(guidancePath+"/goals"), s.get("/api/conversations/c/messages").text, len(s.model.Requests())
	revision := `{"version":%s,"reason":"New rules.","goals":[{"key":"new","title":"New","items":[{"key":"photos","title":"Photos"}]}]}`
	contains(t, s.do("PUT "+guidancePath+"/goals", fmt.Sprintf(revision, goals.at("version"))).is(422).text, "is locked")
	s.do("PUT "+guidancePath+"/goals", fmt.Sprintf(revision, "1")).is(409)
	s.do("PATCH "+guidancePath+"/goals", fmt.Sprintf(`{"version":%s,"items":[{"key":"filed","status":"pending"},{"key":"safe","status":"done"},{"key":"policy","status":"done"}]}`, goals.at("version"))).is(200)
	s.settled()
	errand := s.await(s.get("/api/runs?conversationId=c").sub("runs.0"), "completed").has("turns", "0")
	contains(t, s.get("/api/events?category=guidance&runId="+errand.at("id")).text, `"hook":"goal.entered","target":"take"`)
	equal(t, "the messages and the model's requests", []any{s.get("/api/conversations/c/messages").text, len(s.model.Requests())}, []any{messages, requests})
	s.tell("Hello.")
	lacks(t, strings.Join(s.lastRequest().Tools, " "), "book_visit")
	equal(t, "the history's pages", len(s.pages(guidancePath+"/history?limit=4", "entries", "position")), len(s.get(guidancePath+"/history").each("entries", "position")))
}

func TestFactsAndAProgramCanBeGivenBeforeTheFirstMessage(t *testing.T) {
	t.Parallel()
	s := newIntake(t, "")
	id := s.post("/api/conversations", object{"agent": "intake", "owner": "first"}).is(201).at("id")
	path := "/api/conversations/" + id + "/guidance"
	fact := object{"text": "The key is " + modelKey, "verified": true, "operationId": "seed"}
	lacks(t, s.post(path+"/facts", fact).is(200).has("id", "f1").text, modelKey)
	s.post(path+"/facts", fact).is(200).has("id", "f1")
	s.do("PUT "+path+"/goals", `{"version":0,"reason":"A short one.","goals":[{"key":"only","title":"Only","items":[{"key":"x","title":"X"}]}]}`).is(200)

	s.owner("first").say("Hello.", "conversationId", id)
	contains(t, string(s.lastRequest().Body), "0 of 1 completed", "1 recorded, 1 verified")
	s.get("/api/conversations/"+id).has("title", "Hello.")
	s.owner("first").get(path+"/facts").has("facts.0.id", "f1")
	lacks(t, s.owner("first").get("/api/conversations/"+id+"/export").has("guidance.facts.0.id", "f1").text, `"history"`)
	s.owner("second").do("GET "+path+"/facts", nil).is(404)
}

func TestAHookThatFailsIsCalledAgainWithTheSameKey(t *testing.T) {
	t.Parallel()
	s := newIntake(t, "")
	s.set(`{"claims":[]}`, 1)
	contains(t, s.tell(wholeClaim("None.")).at("output"), "will be tried again")
	s.settled().has("facts.facts", "1")
	equal(t, "the keys", s.keys, []string{s.keys[0], s.keys[0]})
	contains(t, s.get("/api/events?category=guidance&limit=1000").text, "guidance.hook.failed", s.keys[0])
	contains(t, s.get("/api/events?category=log").text, "the hook form.completed of claim failed", "status 502")
	lacks(t, s.get("/api/events?category=guidance&limit=1000").text, "status 502")
}

func TestAnEffectThatWasGivenUpIsRetriedWithItsKey(t *testing.T) {
	t.Parallel()
	s := newIntake(t, "")
	s.set(`{"claims":[]}`, 1000)
	s.tell(wholeClaim("None."))
	// Each run tries once, which is quicker than the server's pauses.
	eventually(t, "the effect to be given up", func() bool {
		s.tell("Hello.")
		return s.get(guidancePath).at("failedEffects") != "[]"
	})
	key := s.get(guidancePath).has("pendingEffects", "[]", "facts.facts", "0", "forms.0.problems", "1").at("failedEffects.0.key")

	s.set(`{"claims":[]}`, 0)
	retry := guidancePath + "/effects/" + key + "/retry"
	s.named("clerk", "approve").post(retry, nil).is(403)
	s.post(retry, nil).is(204)
	s.settled().has("failedEffects", "[]", "facts.facts", "1", "forms.0.problems", "0")
	equal(t, "the keys", s.keys, slices.Repeat([]string{key}, 21))
	s.post(retry, nil).is(404)
}

// declaring returns a module that has nothing but a manifest.
func declaring(t *testing.T, manifest string) []byte {
	return testenv.WAT(t, fmt.Sprintf(`(module
		(import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
		(import "extism:host/env" "store_u8" (func $store (param i64 i32)))
		(import "extism:host/env" "output_set" (func $output (param i64 i64)))
		(memory (export "memory") 1)
		(data (i32.const 0) %q)
		(func (export "foundry_call") (result i32) (i32.const 0))
		(func (export "foundry_manifest") (result i32) (local $block i64) (local $i i64)
			(local.set $block (call $alloc (i64.const %d)))
			(loop $next
				(call $store (i64.add (local.get $block) (local.get $i)) (i32.load8_u (i32.wrap_i64 (local.get $i))))
				(br_if $next (i64.lt_u (local.tee $i (i64.add (local.get $i) (i64.const 1))) (i64.const %[2]d))))
			(call $output (local.get $block) (i64.const %[2]d))
			(i32.const 0)))`, manifest, len(manifest)))
}

func TestAnOwnerReadsGuidanceThatIsSharedOnlyOnAnInstanceOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	testenv.WriteFile(t, s.dir, "team.wasm", declaring(t, `{"abi":1,"agents":[{"name":"team","guidance":{"scope":"instance","facts":true}}]}`))
	s.serve("[plugins.team]\nsource = \"team.wasm\"")
	pathOf := func(instance, owner string) string {
		return "/api/conversations/" + s.post("/api/conversations", object{"instanceId": instance, "owner": owner}).is(201).at("id") + "/guidance"
	}
	first, theirs := s.owner("first"), pathOf("team", "first")
	s.post(pathOf("team", "second")+"/facts", object{"text": "Of the second."}).is(200)
	contains(t, s.get(theirs+"/facts").text, "Of the second.")
	first.get(theirs).has("scope", "instance", "facts.facts", "1")
	lacks(t, first.get(strings.TrimSuffix(theirs, "guidance")+"export").text, "Of the second.")
	first.do("GET "+theirs+"/facts", nil).is(403)
	first.do("GET "+theirs+"/facts/f1", nil).is(403)

	own := s.post("/api/instances", object{"agent": "team", "owner": "first"}).is(201).at("id")
	first.get(pathOf(own, "first")+"/facts").has("facts", "[]")
}
