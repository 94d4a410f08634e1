package rules_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"foundry/internal/rules"
	"foundry/sdk/api"
)

func TestAMistakeTellsTheModelHowToPutItRightAndChangesNothing(t *testing.T) {
	b := newBook(t)
	b.act(api.ActionStart, "name", "Ada")
	b.must(api.ByModel, api.OpFactsRecord, `{"text":"Old."}`)
	b.must(api.ByModel, api.OpFactsRecord, `{"id":"f1","revision":1,"text":"New."}`)
	b.must(api.ByAPI, api.OpFactsRecord, `{"text":"Agreed.","value":100,"attestation":{"kind":"approval","success":true,"actor":"boss"}}`)
	b.must(api.ByAPI, api.OpFactsRecord, `{"text":"Agreed.","attestation":{"kind":"approval","success":true,"actor":"clerk"}}`)
	b.must(api.ByAPI, api.OpFactsRecord, `{"text":"Bounced.","attestation":{"kind":"action","subject":"mail","success":false}}`)
	b.must(api.ByAPI, api.OpFactsRecord, `{"text":"Paid.","attestation":{"kind":"action","subject":"payment","success":true}}`)
	answer := func(answers string) string {
		return `{"form":"trip","version":1,"action":"answer","answers":[{"field":"age","value":30},` + answers + `]}`
	}
	item := func(update string) string {
		return `{"version":1,"items":[{"key":"a","status":"done"},` + update + `]}`
	}
	for _, tc := range []struct{ tool, input, want string }{
		{"form_update", answer(`{"field":"city","value":3}`), `city: wrong type; it must fit {"type":"string"}`},
		{"form_update", answer(`{"field":"citty","value":"Oslo"}`), `the nearest is "city"`},
		{"form_update", answer(`{"field":"city","value":null}`), "clear the field with the action retract"},
		{"form_update", answer(`{"field":"age","value":31}`), "list it once"},
		{"form_update", answer(`{"field":"city","value":"` + strings.Repeat("x", 17<<10) + `"}`), "at most 16 KiB"},
		{"form_update", answer(`{"field":"city","value":"Oslo","fact":{"id":"f1","revision":1}}`), "name revision 2"},
		{"form_update", answer(`{"field":"budget","value":900}`), "attests the approval by boss"},
		{"form_update", answer(`{"field":"budget","value":900,"fact":{"id":"f2","revision":1}}`), "answer with that: 100"},
		{"form_update", `{"form":"trip","version":7,"action":"undo"}`, "repeat it with version 1"},
		{"form_update", `{"form":"trip","version":1,"action":"redo"}`, "nothing to redo"},
		{"form_update", `{"form":"trip","version":1,"action":"start"}`, "use the action answer"},
		{"form_update", `{"form":"trip","version":1,"action":"undo","answers":[{"field":"age","value":3}]}`, "send them with the action answer"},
		{"form_update", `{"form":"trips","version":1,"action":"undo"}`, `the nearest is "trip"`},
		{"goals_update", item(`{"key":"snet","status":"done"}`), `the nearest is "sent"`},
		{"goals_update", item(`{"key":"b","status":"over"}`), "pending, done, deferred or declined"},
		{"goals_update", item(`{"key":"sent","status":"done"}`), "cite such a fact"},
		{"goals_update", item(`{"key":"sent","status":"done","fact":{"id":"f4","revision":1}}`), "which f4 is not"},
		{"goals_update", item(`{"key":"sent","status":"done","fact":{"id":"f5","revision":1}}`), "which f5 is not"},
		{"goals_update", item(`{"key":"agreed","status":"done","fact":{"id":"f3","revision":1}}`), "which f3 is not"},
		{"goals_update", item(`{"key":"b","status":"done","fact":{"id":"f9","revision":1}}`), "from f1 to f5"},
		{"goals_update", `{"version":0,"items":[{"key":"a","status":"done"}]}`, "repeat it with version 1"},
		{"goals_revise", `{"version":1,"reason":" ","goals":[]}`, "needs a reason"},
		{"goals_revise", `{"version":1,"reason":"Less.","goals":[{"key":"first","title":"First","items":[{"key":"a","title":"A"}]}]}`, `the item "b" is locked`},
		{"goals_revise", `{"version":1,"reason":"Less.","goals":[{"key":"first","title":"First","items":[{"key":"b","title":"B"}]}]}`, `the goal "last" is locked`},
		{"facts_record", `{"id":"f1","revision":1,"text":"Newer."}`, "name revision 2"},
		{"facts_record", `{"revision":2,"text":"Newer."}`, "or for a new fact neither"},
		{"facts_record", `{"text":"So it is.","verified":true}`, "only plugin code or an API caller"},
	} {
		before := b.picture()
		if _, err := b.Use(b.as(api.ByModel), tc.tool, "call", json.RawMessage(tc.input)); err == nil {
			t.Fatalf("%s took %.200s", tc.tool, tc.input)
		} else {
			holds(t, err.Error(), tc.want)
		}
		same(t, "the state after "+tc.want, b.picture(), before)
	}
}

func TestHooksComeInOrderAndOnlyWhenTheirConditionBecomesTrue(t *testing.T) {
	b := newBook(t)
	same(t, "at the start", b.callHooks(nil), "goal.entered first")
	b.must(api.ByModel, api.OpGoalsUpdate, `{"version":1,"items":[{"key":"a","status":"declined"},{"key":"b","status":"deferred"}]}`)
	same(t, "after the first goal", b.callHooks(nil), "goal.completed first; goal.entered second")
	holds(t, b.Status(b.as("").Parts), "1 of 3 completed", "Deferred: b.")

	same(t, "the status", b.act(api.ActionStart, "city", "Oslo", "age", 30, "name", "Ada").Status, api.FormAwaiting)
	_, err := b.Use(b.as(api.ByModel), "form_update", "call", json.RawMessage(`{"form":"trip","version":1,"action":"undo"}`))
	holds(t, text(err), "awaits a check")
	same(t, "the hooks", b.callHooks(nil), "field.filled name; step.completed who; checkpoint visa; form.completed")
	b.act(api.ActionAnswer, "name", "Grace")
	same(t, "after a change", b.callHooks(nil), "")
	b.act(api.ActionAnswer, "city", "Rome")
	same(t, "after a change of what was checked", b.callHooks(nil), "checkpoint visa; form.completed")
}

func TestAnAnswerThatDoesNotApplyIsHeld(t *testing.T) {
	b := newBook(t)
	b.callHooks(nil)
	b.act(api.ActionStart, "guardian", "Byron", "age", 30, "name", "Ada")
	same(t, "what a hook sees", b.Due()[0].Input.Answers, map[string]any{"age": 30, "name": "Ada"})
	same(t, "held", b.Summary().Forms[0].Held, 1)
	same(t, "the field", b.act(api.ActionAnswer, "age", 9).Fields[2], api.FieldState{ID: "guardian", Step: "who", Applies: true, Value: json.RawMessage(`"Byron"`)})
}

func TestWhatAHookMayDecide(t *testing.T) {
	for name, tc := range map[string]struct {
		visa, called, told string
	}{
		"fail":     {`{"fail":"No visa."}`, "checkpoint visa", `is active. Problem: "No visa."`},
		"jump":     {`{"fail":"Too young.","jump":"who"}`, "checkpoint visa", "at step who"},
		"end":      {`{"end":"Closed."}`, "checkpoint visa", `is abandoned: "Closed."`},
		"patch":    {`{"patch":[{"field":"city","value":"OSLO"}]}`, "checkpoint visa; form.completed", "(version 3) is complete"},
		"retract":  {`{"patch":[{"field":"city"}]}`, "checkpoint visa", "lacks city"},
		"complete": {`{"patch":[{"field":"age"}],"complete":true}`, "checkpoint visa; form.completed", "is complete"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBook(t)
			b.act(api.ActionStart, "name", "Ada", "age", 30)
			b.callHooks(nil)
			b.act(api.ActionAnswer, "city", "Oslo")
			same(t, "the hooks", b.callHooks(map[string]string{"visa": tc.visa}), tc.called)
			holds(t, b.Status(b.as("").Parts), tc.told)
		})
	}
}

func TestAFailedCheckpointLooksAgainAtTheSameAnswer(t *testing.T) {
	b := newBook(t)
	b.act(api.ActionStart, "name", "Ada", "age", 30, "city", "Oslo")
	b.callHooks(map[string]string{"visa": `{"fail":"Not yet."}`})
	b.act(api.ActionAnswer, "city", "Oslo")
	same(t, "the hooks", b.callHooks(nil), "checkpoint visa; form.completed")
	same(t, "the problems", b.form().Problems, nil)
}

func TestAPatchPassesOverAnAnswerThatIsNewerThanItsInput(t *testing.T) {
	b := newBook(t)
	b.callHooks(nil)
	b.act(api.ActionStart, "name", "ada")
	b.act(api.ActionAnswer, "name", "Grace")
	b.callHooks(map[string]string{"name": `{"patch":[{"field":"name","value":"Ada"},{"field":"age","value":36}]}`})
	same(t, "the answers", b.answers(), map[string]string{"name": `"Grace"`, "age": "36"})
}

func TestAHookThatKeepsFailingIsGivenUpAndCanBeRetried(t *testing.T) {
	b := newBook(t)
	b.act(api.ActionStart, "name", "Ada", "age", 30)
	b.callHooks(nil)
	b.act(api.ActionAnswer, "city", "Oslo")
	key, attempts := b.Due()[0].Input.Key, 0
	for ; len(b.Due()) > 0; attempts++ {
		_ = b.Settle(b.as(api.ByPlugin), key, nil, errors.New("down"))
	}
	same(t, "the end", []any{attempts, b.form().Status, b.Summary().FailedEffects[0].Key}, []any{20, api.FormActive, key})
	same(t, "a retry", b.Retry(b.as(api.ByAPI), key), nil)
	same(t, "the key", b.reread(b.declared).Due()[0].Input.Key, key)
	same(t, "the hooks", b.callHooks(nil), "checkpoint visa; form.completed")
}

func TestHooksThatSetEachOtherOffAreStopped(t *testing.T) {
	b := newBook(t)
	b.callHooks(nil)
	b.act(api.ActionStart, "name", "Ada", "age", 30, "city", "Oslo")
	b.callHooks(map[string]string{"visa": `{"patch":[{"field":"name","value":"Ada"}]}`, "": `{"patch":[{"field":"name"},{"field":"city","value":"Rome"}]}`, "name": `{"patch":[{"field":"city","value":"Oslo"}]}`})
	if len(b.Summary().FailedEffects) == 0 {
		t.Errorf("after %d changes no hook was given up", len(b.History()))
	}
}

func TestANewVersionMakesAFormStaleAndKeepsTheAnswersThatFit(t *testing.T) {
	old := newBook(t)
	old.act(api.ActionStart, "name", "Ada", "age", 30)
	old.callHooks(nil)
	next := declaration()
	next.Forms[0].Version, next.Forms[0].Steps[0].Fields[1].Schema = 2, json.RawMessage(`{"type":"string"}`)
	next.Programs[0].Goals = next.Programs[0].Goals[:1]

	b := old.reread(next)
	b.Start(b.as(api.ByHost))
	same(t, "the saved program", b.Goals(), old.Goals())
	_, err := b.Use(b.as(api.ByModel), "form_update", "call", json.RawMessage(`{"form":"trip","version":1,"action":"undo"}`))
	holds(t, text(b.form().Status)+text(err), "stale", "the action start")
	b.act(api.ActionStart)
	same(t, "what is carried over", []any{b.answers(), b.callHooks(nil)}, []any{map[string]string{"name": `"Ada"`}, ""})

	old.act(api.ActionAnswer, "city", "Oslo")
	old.callHooks(nil)
	same(t, "a form that was complete", old.reread(next).form().Status, api.FormComplete)
}

func TestAFormThatIsOvertakenBeforeItsLastHookStillGetsIt(t *testing.T) {
	old := newBook(t)
	old.act(api.ActionStart, "city", "Oslo")
	old.callHooks(nil)
	same(t, "the status", old.act(api.ActionAnswer, "name", "Ada", "age", 30).Status, api.FormComplete)
	next := declaration()
	next.Forms[0].Version = 2
	b := old.reread(next)
	same(t, "the old version's hooks", []any{b.callHooks(nil), b.form().Status}, []any{"field.filled name; step.completed who", api.FormStale})
	b.act(api.ActionStart)
	holds(t, b.callHooks(nil), "form.completed")
}

func TestVerifyingLeavesAClaimAndCorrectingSendsItToReview(t *testing.T) {
	b := newBook(t)
	first := b.must(api.ByModel, api.OpFactsRecord, `{"text":"Ada.","operationId":"once"}`)
	b.must(api.ByModel, api.OpFormsUpdate, `{"form":"trip","action":"start","answers":[{"field":"name","value":"Ada","fact":{"id":"f1","revision":1}}]}`)
	b.must(api.ByAPI, api.OpFactsVerify, `{"id":"f1","revision":1}`)
	same(t, "verified", b.Summary().Facts, api.FactsSummary{Facts: 1, Verified: 1, Claims: 1})
	b.must(api.ByModel, api.OpFactsRecord, `{"id":"f1","revision":2,"text":"Grace."}`)
	same(t, "corrected", b.Summary().Facts, api.FactsSummary{Facts: 1, Claims: 1, Review: 1})
	holds(t, b.Status(b.as("").Parts), "set them again: trip.name.")

	same(t, "a repeat", b.must(api.ByModel, api.OpFactsRecord, `{"operationId":"once", "text":"Ada."}`), first)
	_, err := b.Do(b.as(api.ByModel), api.OpFactsRecord, json.RawMessage(`{"text":"Other.","operationId":"once"}`))
	holds(t, text(err), "a different request")

	// Nor does the corrected fact come back by way of the preparer.
	b.must(api.ByModel, api.OpFormsUpdate, `{"form":"trip","version":1,"action":"retract","fields":["name"]}`)
	same(t, "the openings", len(b.Preparation(b.as("").Parts).Openings), 1)
	same(t, "settled", b.Summary().Facts.Review, 0)
}

func TestThePreparerIsHeldToEachRule(t *testing.T) {
	b := newBook(t)
	b.must(api.ByModel, api.OpFactsRecord, `{"text":"Told."}`)
	b.must(api.ByPlugin, api.OpFactsRecord, `{"text":"Checked.","verified":true}`)
	b.must(api.ByPlugin, api.OpFactsRecord, `{"text":"Sent.","attestation":{"kind":"action","subject":"mail","success":true}}`)
	p := b.Preparation(b.as("").Parts)
	b.must(api.ByModel, api.OpFactsRecord, `{"id":"f1","revision":1,"text":"Retold."}`)
	proposals, err := rules.ReadProposals("```json\n" + `{"claims":[
		{"item":"a","fact":{"id":"f1","revision":1}}, {"item":"a","fact":{"id":"f8","revision":1}}, {"item":"b","fact":{"id":"f2","revision":1}},
		{"item":"c","fact":{"id":"f1","revision":2}}, {"item":"sent","fact":{"id":"f2","revision":1}}, {"item":"agreed","fact":{"id":"f3","revision":1}},
		{"form":"trip","field":"name","value":"Ada","fact":{"id":"f2","revision":1}},
		{"item":"c","fact":{"id":"f2","revision":1}}, {"item":"sent","fact":{"id":"f3","revision":1}}]}` + "\n```")
	same(t, "the error", err, nil)
	b.Propose(b.as(api.ByPreparer), p, proposals)
	report := b.History()[len(b.History())-1].Prepared
	same(t, "accepted and refused", []int{report.Accepted, len(report.Refused)}, []int{2, 7})
	same(t, "the goal", b.Goals().Goals[1].Status, api.GoalCompleted)
	same(t, "the revision that it has not seen", b.Preparation(b.as("").Parts).Facts[0].Text, "Retold.")
}

func TestAModelsRevisionCannotShedARuleOfEvidence(t *testing.T) {
	b := newBook(t)
	goals := declaration().Programs[0].Goals
	b.must(api.ByModel, api.OpGoalsRevise, `{"version":1,"reason":"Less.","goals":%s}`, text([]api.Goal{goals[0], goals[2]}))
	goals[1].Items[1].Evidence = nil
	b.must(api.ByModel, api.OpGoalsRevise, `{"version":2,"reason":"More.","goals":%s}`, text(goals))
	same(t, "the rule", b.Goals().Goals[1].Items[1].Evidence, api.EvidenceRule{Kind: api.EvidenceAction, Subject: "mail"})
}

func TestAHistoryGrowsInStepWithItsOperationsUpToALimit(t *testing.T) {
	b := newBook(t)
	b.act(api.ActionStart)
	var err error
	for version := 1; err == nil; version++ {
		_, err = b.Do(b.as(api.ByModel), api.OpFormsUpdate, json.RawMessage(`{"form":"trip","version":`+text(version)+`,"action":"answer","answers":[{"field":"age","value":30}]}`))
	}
	holds(t, err.Error(), "full, at 20000 changes")
	if early, late := len(text(b.History()[5])), len(text(b.History()[19_999])); late > early+4 {
		t.Errorf("an entry has grown from %d to %d bytes", early, late)
	}
	same(t, "what is owed is still settled", b.callHooks(nil), "goal.entered first")
}

func TestADeclarationThatCannotWorkIsRefused(t *testing.T) {
	valid := func(json.RawMessage) error { return nil }
	same(t, "the fixture", rules.Check(declaration(), valid), nil)
	for want, spoil := range map[string]func(*api.Guidance){
		"conversation or instance":  func(g *api.Guidance) { g.Scope = api.ScopePlugin },
		"turn facts on":             func(g *api.Guidance) { g.Facts = false },
		`"a" is there twice`:        func(g *api.Guidance) { g.Programs[0].Goals[1].Items[0].Key = "a" },
		"has no items":              func(g *api.Guidance) { g.Programs[0].Goals[1].Items = nil },
		"must name actors":          func(g *api.Guidance) { g.Programs[0].Goals[2].Items[0].Evidence.Actors = nil },
		"only information may be":   func(g *api.Guidance) { g.Programs[0].Goals[1].Items[1].Evidence.AllowUnverified = true },
		"not an earlier field":      func(g *api.Guidance) { g.Forms[0].Steps[0].Fields[2].When.Field = "city" },
		"needs a JSON Schema":       func(g *api.Guidance) { g.Forms[0].Steps[0].Fields[0].Schema = nil },
		`the nearest is "guardian"`: func(g *api.Guidance) { g.Forms[0].Checkpoints[0].Fields[0] = "gardian" },
	} {
		g := declaration()
		spoil(g)
		if err := rules.Check(g, valid); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
