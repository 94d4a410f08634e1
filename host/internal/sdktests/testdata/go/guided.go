package main

import (
	"context"
	"errors"

	"foundry/sdk"
	"foundry/sdk/api"
	"foundry/sdk/guide"
)

var (
	greet = guide.Item{Key: "greet", Title: "Greet", Locked: true}
	pay   = guide.Item{Key: "pay", Title: "Pay", Evidence: &guide.Evidence{Kind: guide.Action, Subject: "payment"}}

	kind   = guide.Field[string]{ID: "kind", Question: "Which kind?", OnFilled: tell}
	amount = guide.Field[float64]{ID: "amount", Question: "How much?"}
	reason = guide.Field[string]{
		ID: "reason", Question: "Why?", Optional: true, Evidence: &guide.Evidence{Kind: guide.Information, AllowUnverified: true},
		When: guide.All(kind.Is("theft"), guide.Any(amount.Above(100), guide.Not(amount.Below(0)))),
	}

	claim = guide.Form{
		Name: "claim", Version: 2, Title: "Claim", Description: "For a loss.", OnComplete: tell,
		Steps:       []guide.Step{{ID: "loss", Title: "The loss", Fields: []guide.AnyField{kind, amount, reason}, OnComplete: tell}},
		Checkpoints: []guide.Checkpoint{{Name: "cover", Fields: []guide.AnyField{amount}, When: kind.Is(), Blocking: true, Check: cover}},
	}
)

func tell(ctx context.Context, e guide.FormEvent) (guide.Verdict, error) {
	return guide.Verdict{}, sdk.Emit(ctx, "hook", "form "+e.Target)
}

func cover(_ context.Context, e guide.FormEvent) (guide.Verdict, error) {
	if value, _ := amount.In(e.Answers); value > 1000 {
		return guide.Verdict{Fail: "over the cover", Patch: []api.Answer{reason.Clear()}}, nil
	}
	return guide.Verdict{Patch: []api.Answer{reason.Set("covered")}}, nil
}

// settle takes a fact through its life, and the goals to their end.
func settle(ctx context.Context, _ none) (object, error) {
	first, err1 := guide.Record(ctx, guide.Finding{Text: "Paid 5.", Source: "the till"})
	second, err2 := guide.Correct(ctx, first, guide.Finding{Text: "Paid 6.", Value: 6})
	paid, err3 := guide.Verify(ctx, second, &guide.Attestation{Kind: guide.Action, Subject: "payment", Success: true})
	old, err4 := guide.GetFact(ctx, paid.ID, 1)
	var found []string
	for fact, err := range guide.Facts(ctx, "paid") {
		if err != nil {
			return nil, err
		}
		found = append(found, fact.Text)
	}
	before, err5 := guide.Goals(ctx)
	revised, err6 := guide.Revise(ctx, before.Version, "one more", append(before.Live(), guide.Goal{Key: "end", Title: "End", Items: []guide.Item{{Key: "bye", Title: "Bye"}}})...)
	_, stale := guide.Update(ctx, before.Version, greet.Set(guide.Done, ""))
	after, err7 := guide.Update(ctx, revised.Version, greet.Set(guide.Declined, "no time"), pay.DoneBy(paid))
	return object{
		"old": old.Text, "found": found, "value": paid.Value, "by": paid.By.Kind, "goals": len(after.Goals),
		"conflict": errors.Is(stale, sdk.ErrConflict), "items": []api.ItemStatus{after.Of(greet), after.Of(pay)},
	}, errors.Join(err1, err2, err3, err4, err5, err6, err7)
}

// file makes every kind of write to the form, and leaves it answered.
func file(ctx context.Context, in addInput) (string, error) {
	state, err0 := claim.Get(ctx)
	state, err1 := claim.Start(ctx, state.Version)
	state, err2 := claim.Abandon(ctx, state.Version, "a false start")
	state, err3 := claim.Start(ctx, state.Version, amount.Set(in.A), reason.Set("held"))
	state, err4 := claim.Retract(ctx, state.Version, amount)
	state, err5 := claim.Undo(ctx, state.Version)
	state, err6 := claim.Redo(ctx, state.Version)
	_, err7 := claim.Answer(ctx, state.Version, kind.Set("theft"), amount.Set(in.B))
	return "filed", errors.Join(err0, err1, err2, err3, err4, err5, err6, err7)
}

func review(ctx context.Context, _ none) (object, error) {
	state, err := claim.Get(ctx)
	why, _ := reason.In(state.Answers)
	return object{"complete": state.Status == api.FormComplete, "round": state.Round, "reason": why, "problems": len(state.Problems)}, err
}

var guided = sdk.Agent{
	Name:  "guided_go",
	Tools: []sdk.Tool{sdk.NewTool("settle", "", settle), sdk.NewTool("file", "", file), sdk.NewTool("review", "", review, sdk.ReadOnly())},
	Guidance: guide.Guidance{
		Facts: true, Sharing: guide.ShareRead, Preparer: &guide.Preparer{Prompt: "Be careful."}, Forms: []guide.Form{claim},
		Programs: []guide.Program{{
			Name: "intake", Revisable: true,
			Goals: []guide.Goal{{Key: "open", Title: "Open", Items: []guide.Item{greet, pay}, Locked: true}},
			OnEnter: func(_ context.Context, e *guide.GoalEvent) error {
				if e.Goal == "open" {
					e.Hide("file")
				}
				return nil
			},
			OnComplete: func(ctx context.Context, e *guide.GoalEvent) error {
				e.Show("file")
				return sdk.Emit(ctx, "hook", "goal "+e.Goal+" of "+e.Progress.Program)
			},
		}},
	},
	Assemble: func(_ context.Context, run *sdk.Assembly) error {
		guide.Drop(run, guide.Preparation)
		if run.Context["plan"] == "free" {
			guide.Drop(run, claim)
		}
		return nil
	},
}
