// Intake is an example agent, which takes a claim for a home insurer.
package main

import (
	"context"

	"foundry/sdk"
	"foundry/sdk/guide"
)

const prompt = `You take claims for a home insurer. Be brief and kind, and ask one thing at a time.
Record what the customer tells you as facts, even if you have not asked for it yet.
Look their policy up, fill in the form "claim" as you talk, and keep the goals up to date.
If the customer must look something up, plan a follow-up for the next day, and cancel it once they have answered.
Never promise that a claim will be paid.`

func init() {
	sdk.Register(
		sdk.Info{Name: "intake", Description: "An example agent that takes an insurance claim, guided by goals, facts and a form."},
		claimsURL, surveyorHook, surveyLog, deskDelivery,
		sdk.Agent{
			Name:        "intake",
			Description: "Takes a claim for damage to a home.",
			Prompt:      prompt,
			Tools:       []sdk.Tool{lookupTool, visitTool, digestTool},
			Guidance: guide.Guidance{
				Programs: []guide.Program{program},
				Facts:    true,
				Forms:    []guide.Form{claimForm},
				Preparer: &guide.Preparer{Model: "small", Prompt: "The facts are about an insurance claim. Write dates as YYYY-MM-DD, and amounts in whole euros."},
			},
			Assemble: assemble,
		},
	)
}

// assemble keeps the digest from the model, and the form from a run that only answers
// questions. What has been filled in stays.
func assemble(_ context.Context, run *sdk.Assembly) error {
	run.Drop(digestTool)
	if run.Context["channel"] == "faq" {
		guide.Drop(run, claimForm, guide.Preparation)
		run.Prompt += "\nClaims cannot be made or changed on this channel."
	}
	return nil
}

func main() {}
