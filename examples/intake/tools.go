package main

import (
	"context"
	"fmt"
	"strings"

	"foundry/sdk"
	"foundry/sdk/guide"
)

type policy struct {
	Covers []string
	Lapsed bool
}

// policies stands in for the insurer's records.
var policies = map[string]policy{
	"HP-1001": {Covers: []string{"water", "fire", "storm", "theft"}},
	"HP-1002": {Covers: []string{"fire", "storm"}},
	"HP-1003": {Lapsed: true},
}

type lookupInput struct {
	Number string `json:"number" jsonschema:"the policy number, such as HP-1001"`
}

var lookupTool = sdk.NewTool("lookup_policy", "Find a policy, and what it covers.", lookup, sdk.Idempotent())

// lookup records what it finds as a verified fact, which the model could not.
func lookup(ctx context.Context, in lookupInput) (string, error) {
	p, ok := policies[in.Number]
	switch {
	case !ok:
		return "", fmt.Errorf("there is no policy %q; ask the customer to check the number", in.Number)
	case p.Lapsed:
		return "The policy has lapsed.", nil
	}
	fact, err := guide.Record(ctx, guide.Finding{
		Text:  fmt.Sprintf("The policy %s is in force, and covers %s.", in.Number, strings.Join(p.Covers, ", ")),
		Value: in.Number, Source: "the policy records", OperationID: sdk.RunOf(ctx).CallID,
		Attestation: &guide.Attestation{Kind: guide.Outcome, Subject: "lookup", Success: true},
	})
	if err != nil {
		return "", err
	}
	return fact.Text, settle(ctx, policyFound, fact)
}

type visitInput struct {
	Day string `json:"day" jsonschema:"the day of the visit, as YYYY-MM-DD"`
}

var visitTool = sdk.NewTool("book_visit", "Book a surveyor's visit for the claim.", bookVisit, sdk.Idempotent())

func bookVisit(ctx context.Context, in visitInput) (string, error) {
	return "A surveyor will come on " + in.Day + ".", sdk.ConversationState.Set(ctx, "visit", in.Day)
}
