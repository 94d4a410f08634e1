package main

import (
	"context"
	"slices"

	"foundry/sdk/guide"
)

// largeClaim is the estimate, in euros, above which an adjuster must agree.
const largeClaim = 5000

var (
	// The model cannot make these done by saying so: each needs a fact that plugin code, or an adjuster, has attested.
	policyFound = guide.Item{Key: "policy", Title: "The policy is found and in force", Locked: true, Evidence: &guide.Evidence{Kind: guide.Outcome, Subject: "lookup"}}
	claimFiled  = guide.Item{Key: "filed", Title: "The claim is filed", Locked: true, Evidence: &guide.Evidence{Kind: guide.Action, Subject: "filing"}}
	signedOff   = guide.Item{Key: "sign_off", Title: "An adjuster has agreed", Locked: true, Evidence: &guide.Evidence{Kind: guide.Approval, Actors: []string{"adjuster"}}}

	everyoneSafe = guide.Item{Key: "safe", Title: "Everyone is safe, and the damage is not spreading", Evidence: &guide.Evidence{Kind: guide.Information, AllowUnverified: true}}
	photosAsked  = guide.Item{Key: "photos", Title: "The customer will keep photos and receipts"}

	identify = guide.Goal{Key: "identify", Title: "Identify the customer", Items: []guide.Item{everyoneSafe, policyFound}}
	take     = guide.Goal{Key: "take", Title: "Take the claim", Items: []guide.Item{claimFiled}}
	followUp = guide.Goal{Key: "follow_up", Title: "Agree what happens next", Items: []guide.Item{photosAsked}}
	review   = guide.Goal{Key: "review", Title: "Have a large claim reviewed", Items: []guide.Item{signedOff}, Locked: true}

	program = guide.Program{Name: "claim", Goals: []guide.Goal{identify, take, followUp}, Revisable: true, OnEnter: chooseTools, OnComplete: chooseTools}
)

// chooseTools offers a visit only once there is a claim to visit about.
func chooseTools(_ context.Context, e *guide.GoalEvent) error {
	if e.Progress.Of(claimFiled) == guide.Done {
		e.Show(visitTool.Name())
	} else {
		e.Hide(visitTool.Name())
	}
	return nil
}

// requireReview adds an obligation to the program, and keeps all progress.
func requireReview(ctx context.Context, _ guide.FormEvent) (guide.Verdict, error) {
	progress, err := guide.Goals(ctx)
	goals := progress.Live()
	if err == nil && !slices.ContainsFunc(goals, func(g guide.Goal) bool { return g.Key == review.Key }) {
		_, err = guide.Revise(ctx, progress.Version, "The estimate is above the limit for claims without review.", append(goals, review)...)
	}
	return guide.Verdict{}, err
}

// settle makes an item done on the strength of a fact.
func settle(ctx context.Context, item guide.Item, fact guide.Fact) error {
	progress, err := guide.Goals(ctx)
	if err == nil {
		_, err = guide.Update(ctx, progress.Version, item.DoneBy(fact))
	}
	return err
}
