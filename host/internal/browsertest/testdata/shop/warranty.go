package main

import (
	"context"
	"errors"

	"foundry/sdk"
	"foundry/sdk/guide"
)

var (
	bought = guide.Item{Key: "bought", Title: "They bought it here"}
	fault  = guide.Field[string]{ID: "fault", Question: "What is wrong with it?"}
)

// warranty is a guided agent. Its first goal settles itself, and its checkpoint never gets through.
var warranty = sdk.Agent{
	Name: "warranty", Description: "Takes claims under the warranty.", Prompt: "Take the claim.",
	Guidance: guide.Guidance{
		Facts: true,
		Programs: []guide.Program{{Name: "claim", OnEnter: findPurchase, Goals: []guide.Goal{
			{Key: "purchase", Title: "Find the purchase", Items: []guide.Item{bought}},
			{Key: "remedy", Title: "Agree on a remedy", Items: []guide.Item{{Key: "offer", Title: "Make an offer"}, {Key: "date", Title: "Set a date"}}},
		}}},
		Forms: []guide.Form{{
			Name: "repair", Title: "Repair order", Description: "Start it for a fault.",
			Steps: []guide.Step{{ID: "details", Title: "Details", Fields: []guide.AnyField{fault, guide.Field[string]{ID: "address", Question: "Where to?"}}}},
			Checkpoints: []guide.Checkpoint{{Name: "workshop", Fields: []guide.AnyField{fault}, Check: func(context.Context, guide.FormEvent) (guide.Verdict, error) {
				return guide.Verdict{}, errors.New("the workshop does not answer")
			}}},
		}},
	},
}

func findPurchase(ctx context.Context, e *guide.GoalEvent) error {
	if e.Goal != "purchase" {
		return nil
	}
	fact, err := guide.Record(ctx, guide.Finding{Text: "They bought a PRIVATE thing.", Verified: true})
	if err == nil {
		_, err = guide.Update(ctx, e.Progress.Version, bought.DoneBy(fact))
	}
	return err
}
