package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"foundry/sdk"
	"foundry/sdk/api"
	"foundry/sdk/guide"
)

var claimsURL = sdk.Setting{Name: "claims_url", Description: "Where a finished claim is posted. Without it, claims are only kept in the plugin's state."}

var (
	verified = &guide.Evidence{Kind: guide.Information}
	asTold   = &guide.Evidence{Kind: guide.Information, AllowUnverified: true}

	policyField = guide.Field[string]{ID: "policy", Question: "What is your policy number?", Schema: `{"type":"string","pattern":"^HP-[0-9]{4}$"}`, Evidence: verified}
	emailField  = guide.Field[string]{ID: "email", Question: "Where may we write to you?", Schema: `{"type":"string","pattern":"^[^@ ]+@[^@ ]+$"}`, OnFilled: lowerCase}

	causeField  = guide.Field[string]{ID: "cause", Question: "What caused the damage?", Choices: []string{"water", "fire", "storm", "theft"}, Evidence: asTold}
	dateField   = guide.Field[string]{ID: "date", Question: "On which day did it happen?", Schema: `{"type":"string","pattern":"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"}`, Evidence: asTold}
	reportField = guide.Field[string]{ID: "police_report", Question: "What is the number of the police report?", When: causeField.Is("theft")}

	estimateField = guide.Field[uint]{ID: "estimate", Question: "What do you think the loss comes to, in euros?"}
	remarksField  = guide.Field[string]{ID: "remarks", Question: "Is there anything else that we should know?", Optional: true}

	claimForm = guide.Form{
		Name: "claim", Title: "Home claim", Description: "Start it when the customer wants to claim for damage or theft.", Version: 1,
		Steps: []guide.Step{
			{ID: "customer", Title: "The customer", Fields: []guide.AnyField{policyField, emailField}},
			{ID: "incident", Title: "What happened", Fields: []guide.AnyField{causeField, dateField, reportField}},
			{ID: "loss", Title: "The loss", Fields: []guide.AnyField{estimateField, remarksField}},
		},
		Checkpoints: []guide.Checkpoint{
			{Name: "cover", Fields: []guide.AnyField{policyField, causeField}, Blocking: true, Check: checkCover},
			{Name: "large", Fields: []guide.AnyField{estimateField}, When: estimateField.Above(largeClaim), Check: requireReview},
		},
		OnComplete: fileClaim,
	}
)

// lowerCase goes by the event's target, since a field's hook cannot refer to its own variable.
func lowerCase(_ context.Context, e guide.FormEvent) (guide.Verdict, error) {
	field := guide.Field[string]{ID: e.Target}
	if text, _ := field.In(e.Answers); text != strings.ToLower(text) {
		return guide.Verdict{Patch: []api.Answer{field.Set(strings.ToLower(text))}}, nil
	}
	return guide.Verdict{}, nil
}

func checkCover(_ context.Context, e guide.FormEvent) (guide.Verdict, error) {
	number, _ := policyField.In(e.Answers)
	cause, _ := causeField.In(e.Answers)
	switch p, ok := policies[number]; {
	case !ok:
		return guide.Verdict{Fail: "There is no such policy. Ask the customer to check the number.", Jump: "customer"}, nil
	case p.Lapsed:
		return guide.Verdict{End: "The policy has lapsed, so no claim can be made on it."}, nil
	case !slices.Contains(p.Covers, cause):
		return guide.Verdict{Fail: fmt.Sprintf("The policy covers only %s.", strings.Join(p.Covers, ", "))}, nil
	}
	return guide.Verdict{}, nil
}

// fileClaim may be called again after a crash, with the same key. It is also called, with a
// new key, if a finished form is reopened and finished again, and then amends the same claim.
func fileClaim(ctx context.Context, e guide.FormEvent) (guide.Verdict, error) {
	reference := fmt.Sprintf("%s/%d", sdk.RunOf(ctx).ConversationID, e.Round)
	claim := map[string]any{"reference": reference, "answers": e.Answers}
	if err := post(ctx, e.Key, claim); err != nil {
		return guide.Verdict{}, err
	}
	if err := sdk.ConversationState.Set(ctx, "claim/"+reference, claim); err != nil {
		return guide.Verdict{}, err
	}
	if err := sdk.InstanceState.Set(ctx, unsurveyed+reference, true); err != nil {
		return guide.Verdict{}, err
	}
	fact, err := guide.Record(ctx, guide.Finding{
		Text: "The claim has been filed as " + reference + ".", Source: "the claims system", OperationID: e.Key,
		Attestation: &guide.Attestation{Kind: guide.Action, Subject: "filing", Success: true},
	})
	if err != nil {
		return guide.Verdict{}, err
	}
	return guide.Verdict{}, settle(ctx, claimFiled, fact)
}

func post(ctx context.Context, key string, claim any) error {
	url := claimsURL.Get(ctx)
	body, err := json.Marshal(claim)
	if url == "" || err != nil {
		return err
	}
	resp, err := sdk.Fetch(ctx, sdk.Request{Method: "POST", URL: url, Body: body, Headers: map[string][]string{"Content-Type": {"application/json"}, "Idempotency-Key": {key}}})
	if err == nil && resp.Status >= 300 {
		err = fmt.Errorf("the claims system answered with status %d", resp.Status)
	}
	return err
}
