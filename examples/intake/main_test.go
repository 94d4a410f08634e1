package main

import (
	"strings"
	"testing"

	"foundry/sdk/api"
	"foundry/sdk/guide"
	"foundry/sdk/sdktest"
)

const wholeClaim = `{"form":"claim","version":0,"action":"start","answers":[{"field":"policy","value":"HP-1001"},{"field":"email","value":"Home@Example.com"},
	{"field":"cause","value":"water"},{"field":"date","value":"2026-03-01"},{"field":"estimate","value":9000}]}`

func expect(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func TestAFinishedClaimIsFiledAndOpensTheWayToAVisit(t *testing.T) {
	h := sdktest.New(t)
	if _, err := h.Call("book_visit", visitInput{"2026-03-09"}); err == nil {
		t.Error("a visit was booked before there was a claim")
	}
	h.MustCall("lookup_policy", lookupInput{"HP-1001"})
	expect(t, h.MustCall("form_update", wholeClaim).Text(), "is complete")

	state, err := claimForm.Get(h.Context())
	if email, _ := emailField.In(state.Answers); err != nil || email != "home@example.com" {
		t.Errorf("the address is %q (error: %v)", email, err)
	}
	progress, err := guide.Goals(h.Context())
	if err != nil || progress.Of(policyFound) != guide.Done || progress.Of(claimFiled) != guide.Done || progress.Of(signedOff) != guide.Pending {
		t.Errorf("the progress is %+v (error: %v)", progress, err)
	}
	h.MustCall("book_visit", visitInput{"2026-03-09"})
}

func TestTheModelCannotSayThatAClaimIsFiled(t *testing.T) {
	h := sdktest.New(t)
	h.MustCall("facts_record", `{"text":"The claim has been filed."}`)
	_, err := h.Call("goals_update", `{"version":1,"items":[{"key":"filed","status":"done","fact":{"id":"f1","revision":1}}]}`)
	if err == nil {
		t.Fatal("the model's word was taken")
	}
	expect(t, err.Error(), `attests the success of the action "filing"`)
}

func TestWhatIsNotCoveredIsNotFiled(t *testing.T) {
	h := sdktest.New(t)
	expect(t, h.MustCall("form_update", strings.Replace(wholeClaim, "HP-1001", "HP-1002", 1)).Text(), "is active", "covers only fire, storm")
	h.Run.ConversationID = "another"
	expect(t, h.MustCall("form_update", strings.Replace(wholeClaim, "HP-1001", "HP-1003", 1)).Text(), "is abandoned", "lapsed")
	if facts := h.Guidance().Facts.Facts; facts != 0 {
		t.Errorf("%d claims were filed", facts)
	}
}

func TestThePreparerFillsInWhatWasSaidBeforeTheFormBegan(t *testing.T) {
	h := sdktest.New(t)
	h.MustCall("facts_record", `{"text":"A pipe burst at the home on policy HP-1001."}`)
	h.MustCall("form_update", `{"form":"claim","version":0,"action":"start"}`)
	err := h.Prepare(`{"claims":[{"form":"claim","field":"cause","value":"water","fact":{"id":"f1","revision":1}},
		{"form":"claim","field":"policy","value":"HP-1001","fact":{"id":"f1","revision":1}}]}`)
	if err == nil {
		t.Fatal("a policy number was taken on the customer's word")
	}
	expect(t, err.Error(), "claim.policy: it needs a verified fact")
	expect(t, h.Status(), "lacks policy, email, date, estimate")
}

func TestAClaimThatCannotBePostedStaysOwed(t *testing.T) {
	h := sdktest.New(t)
	h.Settings["claims_url"] = "https://claims.example.com/claims"
	expect(t, h.MustCall("form_update", wholeClaim).Text(), "will be tried again")
	if owed := h.Guidance().PendingEffects; len(owed) != 1 || owed[0].Hook != api.HookFormCompleted {
		t.Fatalf("the effects are %+v", owed)
	}
	h.Settings["claims_url"] = ""
	if err := h.CallHooks(); err != nil || len(h.Guidance().PendingEffects) > 0 {
		t.Errorf("the effect is still owed (error: %v)", err)
	}
}

func TestTheFormIsKeptFromAChannelThatCannotTakeClaims(t *testing.T) {
	h := sdktest.New(t)
	h.MustCall("form_update", `{"form":"claim","version":0,"action":"start","answers":[{"field":"cause","value":"fire"}]}`)
	h.Run.Context = map[string]any{"channel": "faq"}
	if _, err := h.Assemble("intake"); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Call("form_read", `{"form":"claim"}`); err == nil || strings.Contains(h.Status(), "Forms:") {
		t.Errorf("the model still has the form: %s", h.Status())
	}
	if forms := h.Guidance().Forms; len(forms) != 1 || forms[0].Answered != 1 {
		t.Errorf("the form is now %+v", forms)
	}
}
